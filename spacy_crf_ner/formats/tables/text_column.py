"""Selects the column that contains the text, and rejects ambiguous choices."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any

from ...errors import InputError, format_names
from .. import field_aliases
from ..source import Source
from .cells import CellType, classify_cell, is_prose

type _NumberedRow = tuple[int, dict[str, Any]]

_SAMPLE_ROWS, _SAMPLE_CHARACTERS = 500, 2**20
_WORD_TYPES = {CellType.PHRASE, CellType.SENTENCE}
# Minimum total length of a competing column, relative to the selected column. Shorter
# columns are metadata, such as titles.
_MIN_LENGTH_RATIO = 0.25
# Minimum fraction of prose cells in a text column. Columns below this fraction contain
# names or categories.
_MIN_PROSE_FRACTION = 0.2
# Matches "text" and its deduplicated forms, such as "text_2".
_TEXT_NAME = re.compile(r"text(_\d+)?")


def infer_text_column(
    source: Source, line: int, cell_types: Mapping[str, set[CellType]]
) -> str | None:
    """Select the text column by name, falling back to the sampled `cell_types`.

    Args:
        line: The line number to report in an error.
        cell_types: The types of the sampled cells, for each column in order.

    Returns:
        The column name, or None if the aliases identify the column in each row.

    Raises:
        InputError: If there is not exactly one candidate.
    """
    names = list(cell_types)
    with_words = [name for name in names if cell_types[name] & _WORD_TYPES]
    with_sentences = [name for name in names if CellType.SENTENCE in cell_types[name]]
    text_names = field_aliases.find_matching_keys(names, field_aliases.TEXT)
    token_names = field_aliases.find_matching_keys(names, field_aliases.TOKEN)
    if text_names and (text_names[0] in with_words or _is_named_text(text_names[0])):
        return None
    with_lists = [n for n in text_names + token_names if CellType.LIST in cell_types[n]]
    if with_lists and (source.options.annotated or not with_sentences):
        return None
    candidates = (
        [name for name in text_names if name in with_words][:1]
        or list(dict.fromkeys(with_lists + with_sentences))
        or [name for name in token_names if name in with_words][:1]
        # Prefer a column with a text alias that is blank in the sample over a column of
        # short phrases.
        or [name for name in text_names if cell_types[name] <= {CellType.BLANK}][:1]
        or with_words
        or (text_names + token_names)[:1]
    )
    if len(candidates) != 1:
        raise _make_ambiguity_error(source.name, line, candidates or names)
    return candidates[0]


def find_column_index(
    source: Source, column: str, names: Sequence[str], column_count: int
) -> int:
    """Return the index of `column`, which is a name or a 1-based number.

    Raises:
        InputError: If there is no such column.
    """
    if column in names:
        return names.index(column)
    if matches := field_aliases.find_matching_keys(
        names, [field_aliases.normalize_name(column)]
    ):
        return names.index(matches[0])
    if column.isdecimal() and 1 <= int(column) <= column_count:
        return int(column) - 1
    choices = ", ".join(names) or f"1 to {column_count}"
    reason = f"there is no column {column!r}. The columns are {choices}."
    raise source.make_error(None, reason)


def resolve_text_column(
    source: Source, rows: Iterator[_NumberedRow | InputError], *, by_row: bool = False
) -> Iterator[_NumberedRow | InputError]:
    """Set `source.options.text_column` from a sample of `rows`, and yield all rows.

    Annotated data is passed through unchanged.

    Args:
        by_row: Whether rows may name their text field differently, as in JSON. The
            option is then set only if no sampled row has a known or nested text field.
    """
    sample: list[_NumberedRow | InputError] = []
    character_count = 0
    try:
        for row in () if source.options.annotated else rows:
            sample.append(row)
            if not isinstance(row, InputError):
                character_count += _count_characters(row[1].values())
            if len(sample) >= _SAMPLE_ROWS or character_count >= _SAMPLE_CHARACTERS:
                break
    except InputError:
        yield from sample  # The rows before a truncation or syntax error are valid.
        raise
    valid_rows = [row for row in sample if not isinstance(row, InputError)]
    if valid_rows and (column := _select_column(source, valid_rows, by_row)):
        source.options = replace(source.options, text_column=column)
    yield from chain(sample, rows)


def validate_text_field(
    file: str,
    name: str,
    rows: Sequence[_NumberedRow],
    min_length_ratio: float = _MIN_LENGTH_RATIO,
) -> None:
    """Raise `InputError` if a field other than `name` could also be the text.

    A field named "text" is ambiguous only if that name is repeated. Any other field
    competes with each field that contains prose or has a known text name.

    Args:
        min_length_ratio: A competing field is ignored below this ratio of its total
            length to the total length of `name`.
    """
    columns: dict[str, list[str]] = defaultdict(list)
    for _, fields in rows:
        # Label Studio tasks nest their fields in "data".
        nested = fields["data"] if type(fields.get("data")) is dict else {}
        for key, value in (nested | fields).items():
            if type(value) is str and value.strip():
                columns[key].append(value)
    texts = columns.pop(name, [])
    if not texts and any(type(fields.get(name)) is list for _, fields in rows):
        return
    min_length = min_length_ratio * _count_characters(texts)
    competitors = [
        key
        for key, values in columns.items()
        if (
            not _is_named_text(name)
            or _TEXT_NAME.fullmatch(field_aliases.normalize_name(key))
        )
        and values != texts
        and _count_characters(values) >= min_length
        and _is_text_candidate(key, values[:_SAMPLE_ROWS])
    ]
    if competitors:
        raise _make_ambiguity_error(file, rows[0][0], [name, *competitors])


def _select_column(
    source: Source, rows: Sequence[_NumberedRow], by_row: bool
) -> str | None:
    """Return the text column of `rows`, or None to select a field in each row."""
    cell_types: dict[str, set[CellType]] = defaultdict(set)
    for _, fields in rows:
        if "paragraphs" in fields or type(fields.get("data")) is dict:
            return None  # spaCy 2 and Label Studio nest the text in these fields.
        for name, value in fields.items():
            cell_types[name].add(_classify_value(value))
    names, column = list(cell_types), source.options.text_column
    text_names = field_aliases.find_matching_keys(names, field_aliases.TEXT)
    token_names = field_aliases.find_matching_keys(names, field_aliases.TOKEN)
    if by_row and (column or text_names or token_names):
        return None
    if column:
        return names[find_column_index(source, column, names, len(names))]
    if inferred := infer_text_column(source, rows[0][0], cell_types):
        return inferred
    is_tokenized = any(CellType.LIST in cell_types[n] for n in text_names + token_names)
    return None if is_tokenized else text_names[0]


def _classify_value(value: Any) -> CellType:
    if isinstance(value, str):
        return classify_cell(value)
    if isinstance(value, list | dict):
        return CellType.LIST
    return CellType.BLANK if value is None else CellType.NUMBER


def _is_named_text(name: str) -> bool:
    return field_aliases.normalize_name(name) == "text"


def _is_text_candidate(name: str, values: Sequence[str]) -> bool:
    if field_aliases.normalize_name(name) in field_aliases.TEXT:
        return any(classify_cell(value) in _WORD_TYPES for value in values)
    return sum(map(is_prose, values)) >= _MIN_PROSE_FRACTION * len(values)


def _count_characters(values: Iterable[Any]) -> int:
    return sum(len(value) for value in values if type(value) is str)


def _make_ambiguity_error(file: str, line: int, names: Sequence[str]) -> InputError:
    reason = (
        f"the text could be in any of {format_names(names)}. Choose with `text_column`."
    )
    return InputError(file, line, reason)
