"""Converts tables with one span per row, which repeat a text for each of its spans."""

from collections.abc import Iterator
from typing import Any

from .. import field_aliases
from ..source import Source
from .fields import NumberedRow
from .span_fields import contains_spans

# ID fields that distinguish identical texts. "id" is excluded, because it may be a span
# ID.
_TEXT_ID_ALIASES = (
    *(*field_aliases.DOCUMENT_ID, *field_aliases.SENTENCE_ID),
    *("text_id", "source_file", "source_line"),
)


def is_match(rows: list[dict[str, Any]]) -> bool:
    """Return whether `rows` have start, end and label fields, and no list of spans."""
    has_span_fields = any(
        all(
            field_aliases.find_matching_keys(row, aliases)
            for aliases in (field_aliases.START, field_aliases.END, field_aliases.LABEL)
        )
        for row in rows
    )
    return has_span_fields and not any(
        contains_spans(row[key])
        for row in rows[:100]
        for key in field_aliases.find_matching_keys(row, field_aliases.ANNOTATION)
    )


def convert_rows(source: Source, rows: list[NumberedRow]) -> Iterator[NumberedRow]:
    """Group `rows` by text, into one row with "text" and "spans" for each."""
    grouped_rows: dict[tuple, NumberedRow] = {}
    for line_number, row in rows:
        text_key = _find_text_key(source, line_number, row)
        text = row[text_key]
        id_keys = field_aliases.find_matching_keys(row, _TEXT_ID_ALIASES)
        _, grouped_row = grouped_rows.setdefault(
            (text, repr([row[key] for key in id_keys])),
            (line_number, {"text": text, "spans": []}),
        )
        span = {k: v for k, v in row.items() if k != text_key and v not in (None, "")}
        if tag_column := source.options.tag_column:
            span["label"] = row.get(tag_column)
        # A row without offsets represents a text without entities.
        if field_aliases.find_matching_keys(
            span, field_aliases.START + field_aliases.END
        ):
            grouped_row["spans"].append(span)
    return iter(grouped_rows.values())


def _find_text_key(source: Source, line_number: int, row: dict[str, Any]) -> str:
    """Return the key of the longest text field. Shorter fields may be span text."""
    aliases = field_aliases.select_aliases(
        source.options.text_column, field_aliases.TEXT
    )
    keys = field_aliases.find_matching_keys(row, aliases)
    if not (keys := [key for key in keys if type(row[key]) is str]):
        message = "the row lacks the span's full text. Select it with `text_column`."
        raise source.make_error(line_number, message)
    return max(keys, key=lambda key: len(row[key]))
