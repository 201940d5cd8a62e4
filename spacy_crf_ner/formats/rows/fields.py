"""Converts rows of named fields to records: a text or tokens, with spans or tags."""

import math
from collections.abc import Iterator
from itertools import chain
from typing import Any

from ...errors import InputError, format_names
from .. import field_aliases
from ..record import ReaderOptions, Record, Records
from ..source import Source
from ..spans import QuotedSpan
from ..tables.text_column import validate_text_field
from ..tags import UNKNOWN_TAG, TagReader, decode_tag_ids, has_prefixes
from ..values import format_value
from .annotation_field import extract_tags, select_annotation_field
from .offsets import OffsetConvention, find_convention
from .span_fields import contains_spans, parse_spans
from .suggested import is_unchecked

type NumberedRow = tuple[int, dict[str, Any]]
type Rows = Iterator[NumberedRow | InputError]

# Schema converters set this key on each sentence row. The lone surrogate prevents
# collisions with input field names.
STARTS_DOCUMENT = "\ud800starts_document"
_TEXT_OR_TOKEN_ALIASES = field_aliases.TEXT + field_aliases.TOKEN
_UNCHECKED_MESSAGE = (
    "rows left out, since they hold a model's suggestions unchanged (if a person has "
    "checked them all, give `tag_column` {})"
)


def build_text_record(line: int, row: dict[str, Any], options: ReaderOptions) -> Record:
    """Create a record with the text of `row`, its tokens, or both.

    Raises:
        ValueError: If `row` has neither a text nor tokens.
    """
    keys = _find_text_keys(row, options.text_column)
    record, has_text = Record(line), False
    for key in keys:
        value = row[key]
        if type(value) is str and not has_text:
            # Use a string in "token" only if no text field precedes it in `keys`,
            # because it is probably an authentication token otherwise.
            if (
                key == keys[0]
                or field_aliases.normalize_name(key) in field_aliases.TEXT
            ):
                record.text, record.text_field, has_text = value, key, True
        elif type(value) is list and record.tokens is None:
            record.tokens = _parse_tokens(value)
            record.text_field = record.text_field or key
    if has_text or record.tokens is not None:
        return record
    if not keys:
        raise ValueError(
            f"none of the fields {format_names(row)} is the text. "
            "Name it with `text_column`."
        )
    if not options.annotated and _is_text_cell(row, keys[0], options):
        value = row[keys[0]]
        text = "" if _is_null(value) else format_value(value)
        return Record(line, text, text_field=keys[0])
    raise ValueError(f"{keys[0]!r} must be a text or a list of tokens.")


def _find_text_keys(row: dict[str, Any], text_column: str | None) -> list[str]:
    if not text_column:
        return field_aliases.find_matching_keys(row, _TEXT_OR_TOKEN_ALIASES)
    if text_column in row:
        return [text_column]
    return field_aliases.find_matching_keys(
        row, [field_aliases.normalize_name(text_column)]
    )


def _is_null(value: Any) -> bool:
    return value is None or (type(value) is float and math.isnan(value))


def _is_text_cell(row: dict[str, Any], key: str, options: ReaderOptions) -> bool:
    """Whether the non-string `row[key]` is read as text, as a CSV cell would be."""
    value = row[key]
    if options.text_column:
        return not isinstance(value, list | dict | bytes)
    if (
        not _is_null(value)
        or field_aliases.normalize_name(key) not in field_aliases.TEXT
    ):
        return False
    # A null field next to a list or dict, as in {"message": null, "rows": [...]},
    # indicates a wrapper object rather than a row.
    may_be_envelope = any(type(other) in (list, dict) for other in row.values())
    return field_aliases.normalize_name(key) == "text" or not may_be_envelope


def _parse_tokens(values: list[Any]) -> list[str] | None:
    """Flatten `values` into token strings, or return None if they are not tokens."""
    types = set(map(type, values))
    if types == {list}:
        values = list(chain.from_iterable(values))
        types = set(map(type, values))
    if types == {dict}:
        values = [value.get("text") for value in values]
        types = set(map(type, values))
    # A list of only integers contains tokenizer ids, not words.
    if not types <= {str, int, float} or (types == {int} and len(values) > 2):
        return None
    return [str(value) or " " for value in values]


def _is_binary_task(row: dict[str, Any]) -> bool:
    """Whether `row` is a binary Prodigy task, which annotates only its spans."""
    return bool(row.get("_is_binary", row.get("_view_id") == "ner"))


class FieldReader:
    """Reads the annotations of all rows of a file.

    The annotation field, tag scheme and offset convention are inferred from all rows
    together, so the rows cannot be streamed.
    """

    def __init__(self, source: Source, rows: list[NumberedRow]) -> None:
        self.source, self.options, self.rows = source, source.options, rows
        # The annotation formats that were read, as an ordered set of templates.
        self._annotation_formats: dict[str, None] = {}
        self._text_field: str | None = None
        self._annotation_key = select_annotation_field(source, [row for _, row in rows])
        values = [row.get(self._annotation_key or "") for _, row in rows]
        tags = set(chain.from_iterable(map(extract_tags, values)))
        self._has_tags = bool(tags) and not any(map(contains_spans, values))
        self._tag_reader = TagReader(
            source, has_prefixes([*tags, *self.options.tag_names])
        )

    def describe_annotations(self, with_key: bool) -> str:
        """Summarize the annotations, naming their field if `with_key` is set."""
        summary = " and ".join(
            template.format(scheme=self._tag_reader.scheme)
            for template in self._annotation_formats
        )
        if not summary:
            return "texts"
        if with_key:
            summary += f" in {self._annotation_key!r}"
            if self._text_field and self._text_field not in ("text", "tokens"):
                summary += f", text in {self._text_field!r}"
        return summary

    def iter_records(self) -> Records:
        """Yield a record per accepted row. Raises `InputError` for an invalid row."""
        parsed_rows: list[tuple[Record, list[QuotedSpan] | None]] = []
        for line, row in self.rows:
            if row.get("answer") in (
                "reject",
                "ignore",
            ) and not self._is_span_rejection(row):
                self.source.record_repair(
                    f"rows answered {row['answer']!r} left out", line
                )
                continue
            try:
                record, spans = self._parse_row(line, row)
            except ValueError as error:
                raise self.source.make_error(line, str(error)) from None
            if is_unchecked(row, spans or ()) and not self.options.tag_column:
                self.source.record_repair(
                    _UNCHECKED_MESSAGE.format(self._annotation_key), line
                )
            else:
                parsed_rows.append((record, spans))
        with_spans = [(record, spans) for record, spans in parsed_rows if spans]
        convention = OffsetConvention()
        if parsed_rows:
            self._text_field = parsed_rows[0][0].text_field
        if with_spans:
            self._validate_text_field()
            convention = find_convention(self.source, with_spans, self.rows[0][1])
            self._annotation_formats[str(convention)] = None
        for record, spans in parsed_rows:
            yield (
                record
                if spans is None
                else convention.apply_to_record(self.source, record, spans)
            )
        self._tag_reader.record_scheme_violations()

    def _validate_text_field(self) -> None:
        """Raise `InputError` if the offsets could also index a longer prose field."""
        if self._text_field and not self.options.text_column:
            validate_text_field(
                self.source.name, self._text_field, self.rows, min_length_ratio=1.0
            )

    def _parse_row(
        self, line: int, row: dict[str, Any]
    ) -> tuple[Record, list[QuotedSpan] | None]:
        """Return the record and its raw spans. The spans are None for a tagged row."""
        if type(row.get("data")) is str:
            row = {"text": row["data"]} | row  # Old doccano versions use "data".
        record = build_text_record(line, row, self.options)
        record.starts_document = row.get(STARTS_DOCUMENT)
        for key in field_aliases.find_matching_keys(row, ["id"]):
            if type(row[key]) in (int, str):
                record.fields = {"id": row[key]}
        value = row.get(self._annotation_key or "")
        if value is None or value == "":
            if "answer" not in row and (record.tokens or record.text.strip()):
                if self._has_tags:
                    raise ValueError(f"{self._annotation_key!r} is missing or empty.")
                message = (
                    f"rows without {self._annotation_key!r} read as having no entities"
                )
                self.source.record_repair(message, line)
            value = []
        if isinstance(value, str):
            value = extract_tags(value)
        if not isinstance(value, list | dict):
            raise ValueError(
                f"{self._annotation_key!r} must be a list of tags or spans."
            )
        if value and not (type(value) is dict or contains_spans(value)):
            self._read_tags(record, list(value))
            return record, None
        if not value and self._has_tags and record.tokens:
            self._read_tags(record, [])
        record.is_partial = _is_binary_task(row)
        return record, parse_spans(self.source, record, value, row.get("answer"))

    def _is_span_rejection(self, row: dict[str, Any]) -> bool:
        """Whether `row` rejects exactly one span. Other rejections are ambiguous."""
        spans = row.get(self._annotation_key or "")
        is_single = type(spans) is list and len(spans) == 1
        return row["answer"] == "reject" and is_single and _is_binary_task(row)

    def _read_tags(self, record: Record, values: list[Any]) -> None:
        if not set(map(type, values)) <= {str, int, type(None)}:
            raise ValueError(
                f"{self._annotation_key!r} must be a list of tags, or one of spans."
            )
        tags = [UNKNOWN_TAG if tag is None else str(tag).strip() for tag in values]
        unit = "token"
        if record.tokens is None or len(record.tokens) != len(tags) == len(record.text):
            text, record.tokens = record.text, None
            # A spreadsheet may have changed line endings, whitespace or apostrophes.
            variants = [text, text.replace("\r\n", "\n"), text.strip(), f"'{text}"]
            if text[:1] not in "=+-@":
                variants.pop()
            matching_variants = [
                variant for variant in variants if len(variant) == len(tags)
            ]
            if matching_variants:
                record.text, unit = matching_variants[0], "character"
            elif len(text.split()) == len(tags):
                record.tokens = text.split()
            else:
                raise ValueError(
                    f"there are {len(tags)} tags for {len(text)} characters "
                    f"or {len(text.split())} words."
                )
        elif len(record.tokens) != len(tags):
            raise ValueError(
                f"there are {len(tags)} tags for {len(record.tokens)} tokens."
            )
        lines = [record.line] * len(tags)
        record.spans = self._tag_reader.decode_spans(
            decode_tag_ids(tags, self.options), lines
        )
        self._annotation_formats[f"{{scheme}} tags by {unit}"] = None
