"""Builds one output row per entity: the input fields, then `ENTITY_COLUMNS`."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from typing import Any

from .tagged import TaggedRecord, get_entity_fields, merge_fields

# Maps output column names to Arrow type names. Rows of paginated documents also have a
# "page" column, before "canonical_name".
ENTITY_COLUMNS = {
    "source_file": "string",
    "source_line": "int64",
    "entity": "string",
    "label": "string",
    "start": "int64",
    "end": "int64",
    "confidence": "float64",
    "context": "string",
    "canonical_name": "string",
}
_LINE_END = re.compile(r"\r\n?|\n")
_CONTEXT_CHARACTERS = 60
# Maximum length of a field that is repeated in every entity row. Longer fields are
# written only in the record's first row, to avoid quadratic output size.
_MAX_REPEATED_LENGTH = 10_000


def iter_entity_rows(tagged: TaggedRecord) -> Iterator[dict[str, Any]]:
    """Yield one row for each entity of `tagged`, in text order."""
    record, text = tagged.record, tagged.text
    document, fields = record.document, record.fields
    line_starts = [end.end() for end in _LINE_END.finditer(text)] if document else []
    repeated_fields = {
        name: None if len(str(value)) > _MAX_REPEATED_LENGTH else value
        for name, value in fields.items()
    }
    canonical_names = tagged.get_canonical_names()
    for entity, name in zip(get_entity_fields(tagged), canonical_names, strict=True):
        start, end = entity["start"], entity["end"]
        row = {
            "source_file": tagged.file,
            "source_line": record.line + bisect_right(line_starts, start),
            "entity": collapse_whitespace(entity["text"]),
            **{key: entity[key] for key in ("label", "start", "end", "confidence")},
            "context": _extract_context(text, start, end),
        }
        if document and document.page_starts:
            row["page"] = bisect_right(document.page_starts, start)
        row["canonical_name"] = name
        yield merge_fields(fields, row)
        fields = repeated_fields


def collapse_whitespace(text: str) -> str:
    """Replace each run of whitespace in `text` with one space."""
    return " ".join(text.split())


def _extract_context(text: str, start: int, end: int) -> str:
    """Return `text[start:end]` with its context, trimmed to whitespace boundaries."""
    context_start, context_end = (
        max(start - _CONTEXT_CHARACTERS, 0),
        end + _CONTEXT_CHARACTERS,
    )
    before, after = text[context_start:start], text[end:context_end]
    if context_start:
        before = re.sub(r"^\S{0,20}\s", "", before)
    if context_end < len(text):
        after = re.sub(r"\s\S{0,20}\Z", "", after)
    return collapse_whitespace(before + text[start:end] + after)
