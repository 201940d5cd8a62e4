"""Reads plain text as one document, or as one record per line or paragraph."""

from itertools import groupby

from ...errors import MissingAnnotationError
from ..record import Format, ParsedFile, Record, Records
from ..source import Source
from .document import build_document


def _is_line_file(source: Source) -> bool:
    """Return whether `source` is a single unannotated file or an empty gold file."""
    options = source.options
    return not source.head.strip() if options.annotated else not options.in_directory


def _wrap_records(source: Source, records: Records, unit: str) -> ParsedFile:
    if not source.options.annotated:
        return ParsedFile(records, lambda: f"plain text, a row for each {unit}")
    if source.head.strip():
        reason = f"`format` {unit}s has no annotation to read."
        raise MissingAnnotationError(source.name, None, reason)
    return ParsedFile(iter(()), lambda: "empty")


def _read_lines(source: Source) -> ParsedFile:
    records = (Record(n, line.rstrip("\r\n")) for n, line in source.iter_lines())
    return _wrap_records(source, records, "line")


def _iter_paragraphs(source: Source) -> Records:
    for is_blank, group in groupby(source.iter_lines(), lambda pair: pair[1].isspace()):
        if not is_blank:
            line_numbers, lines = zip(*group, strict=True)
            yield Record(line_numbers[0], "".join(lines).rstrip("\r\n"))


def _read_paragraphs(source: Source) -> ParsedFile:
    return _wrap_records(source, _iter_paragraphs(source), "paragraph")


def _read_document(source: Source) -> ParsedFile:
    return build_document(source, source.read_text(), "plain text")


DOCUMENTS = Format(
    "documents", lambda source: source.options.in_directory, _read_document
)
LINES = Format("lines", _is_line_file, _read_lines)
PARAGRAPHS = Format("paragraphs", lambda source: False, _read_paragraphs)
