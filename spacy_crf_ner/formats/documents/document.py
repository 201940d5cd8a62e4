"""Helpers shared by the document readers."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import IO, Any

from ...errors import CrfNerError, InputError, MissingAnnotationError, summarize_error
from ...extras import import_extra
from ..record import DocumentInfo, ParsedFile, Record
from ..source import MAX_ROW_LENGTH, Source

# Block separator. A single newline is ambiguous, because it may be a line wrap inside
# an entity.
PARAGRAPH_BREAK = "\n\n"
_MAX_DECOMPRESSED_BYTES = 2**30


def build_document(
    source: Source, text: str, description: str, page_starts: Sequence[int] = ()
) -> ParsedFile:
    """Wrap `text` as the only record of `source`.

    Args:
        source: The file that `text` was extracted from.
        text: The extracted text.
        description: The file type for messages, such as "a Word document".
        page_starts: The character offset of each page, if the file has pages.

    Raises:
        InputError: If annotations were requested, or `text` is too long.
    """
    if source.options.annotated:
        reason = f"{description} has no annotation to read."
        raise MissingAnnotationError(source.name, None, reason)
    if len(text) > MAX_ROW_LENGTH:
        raise source.make_length_error(None, "the text")
    record = Record(1, text, document=DocumentInfo(source.name, page_starts))
    return ParsedFile(iter([record]), lambda: description, is_document=True)


def import_library(source: Source, module: str) -> Any:
    """Import `module`, or raise `InputError` for `source` if it is not installed."""
    try:
        return import_extra(module, "documents")
    except CrfNerError as error:
        raise source.make_error(None, str(error)) from None


@contextmanager
def open_document(source: Source, description: str) -> Iterator[IO[bytes]]:
    """Open `source` as a seekable file, and convert parser errors to `InputError`."""
    try:
        with source.open_binary(_MAX_DECOMPRESSED_BYTES) as file:
            yield file
    except InputError:
        raise
    # Third-party parsers raise arbitrary exception types on corrupt input.
    except Exception as error:
        reason = f"it can't be read as {description} ({summarize_error(error)})."
        raise source.make_error(None, reason) from None


def join_blocks(blocks: Iterable[str]) -> str:
    """Join the non-empty `blocks` with blank lines."""
    return PARAGRAPH_BREAK.join(filter(None, blocks))


def require_text(source: Source, text: str, has_images: bool) -> None:
    """Raise `InputError` for a scan, which has images but an empty `text`."""
    if has_images and not text:
        raise source.make_error(
            None, "it holds only pictures. Extract their text with OCR."
        )
