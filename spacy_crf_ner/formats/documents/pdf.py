"""The PDF format. Its reader is imported on first use, because it imports NumPy."""

from ..record import Format, ParsedFile
from ..source import Source


def _is_pdf(source: Source) -> bool:
    is_pdf = source.suffix == ".pdf" or source.start.startswith(b"%PDF-")
    return is_pdf and not source.options.annotated


def _read_pdf(source: Source) -> ParsedFile:
    from .pdf_reader import read_pdf

    return read_pdf(source)


PDF = Format("pdf", _is_pdf, _read_pdf)
