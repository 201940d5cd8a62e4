"""Detects the role of each column in a file with one token per row."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import compress, islice, pairwise
from math import ceil
from operator import itemgetter

from .. import field_aliases
from ..record import Row
from ..tables.grid import Grid, is_blank
from ..tags import OUTSIDE_TAGS, UNKNOWN_TAG, has_prefixes, is_tag, split_tag
from .nesting import order_nested_columns

DOCUMENT_MARK = "-DOCSTART-"
# The phrase types of CoNLL-2000 and CoNLL-2003, whose tags resemble entity tags.
_CHUNK_LABELS = {
    *("NP", "VP", "PP", "ADJP", "ADVP", "SBAR"),
    *("PRT", "CONJP", "INTJ", "LST", "UCP"),
}
# Matches IDs such as "7", "1-2", "0-4" and "tok_12".
_ID = re.compile(r"([A-Za-z]{1,10}[-_:]?)?\d+([-._:]\d+)*")
# WikiANN prefixes each token with a language code, as in "en:Oslo".
_LANGUAGE_PREFIX = re.compile(r"[a-z]{2,6}(-[a-z]+)*:")
CONLLU_WIDTH = 10
_CONLLU_ID = re.compile(r"\d+([-.]\d+)?")
_CONLLU_TAG = re.compile(
    r"(?:^|\|)(?:ner|ne|name|entity|ent|tag)=([^|]*)", re.IGNORECASE
)


class Column(list[str]):
    """The cells of one column."""

    @cached_property
    def counts(self) -> Counter[str]:
        """The frequency of each distinct cell."""
        return Counter(self)


@dataclass
class ColumnLayout:
    """The roles of a file's columns, which are 0-based indices.

    Attributes:
        width: The number of columns.
        is_prefixed: False if the tags are bare labels.
        nested_tag_columns: The tag columns after `tag_column`, one per nesting layer.
        token_prefix: A prefix to remove from every token.
        has_sentence_flags: Whether a flag marks the last row of each sentence.
        sentence_id_columns: Columns whose value changes at a sentence start.
        counter_column: A column of token numbers that restart at a sentence start.
        document_id_column: A column whose value changes at a document start.
        blank_ends_sentence: Whether a blank row is a sentence boundary.
    """

    width: int
    token_column: int
    tag_column: int | None = None
    is_prefixed: bool = True
    is_conllu: bool = False
    nested_tag_columns: tuple[int, ...] = ()
    token_prefix: str = ""
    has_sentence_flags: bool = False
    sentence_id_columns: tuple[int, ...] = ()
    counter_column: int | None = None
    document_id_column: int | None = None
    blank_ends_sentence: bool = True

    def get_tag(self, cells: list[str]) -> str:
        """Return the tag in a row's `cells`, or "" if the row has none."""
        index = self.tag_column
        cell = cells[index] if index is not None and index < len(cells) else ""
        if self.is_conllu and cell:
            return match[1] if (match := _CONLLU_TAG.search(cell)) else "O"
        return cell

    def list_tags(self, rows: Sequence[Row]) -> list[str]:
        """Return the `get_tag` of each of `rows`."""
        if (index := self.tag_column) is not None and not self.is_conllu:
            with suppress(IndexError):
                return [row.cells[index] for row in rows]
        return [self.get_tag(row.cells) for row in rows]


def trim_cells(cells: list[str]) -> list[str]:
    """Strip the spaces around each of `cells`, and drop trailing empty cells."""
    cells = [cell.strip(" ") for cell in cells]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def detect_layout(grid: Grid, rows: list[Row]) -> ColumnLayout:
    """Infer the column roles from the options, the header and the cells of `rows`.

    Raises:
        InputError: If there is no token column, or the tag column is ambiguous.
    """
    source, options = grid.source, grid.source.options
    table = [
        cells
        for _, cells, raw, _, _ in rows
        if cells and cells[0][:1] != "#" and DOCUMENT_MARK not in raw
    ] or [row.cells for row in rows if not is_blank(row)]
    if not table:
        return ColumnLayout(1, 0)
    if grid.dialect.delimiter == " ":
        width_counts = Counter(map(len, table))
        # Ties go to the larger width, since malformed rows usually lack cells.
        width = max(width_counts, key=lambda size: (width_counts[size], size))
        table = [cells for cells in table if len(cells) == width]
    columns = _transpose_table(table)
    if len(columns) == CONLLU_WIDTH and not options.tag_column and _is_conllu(columns):
        return ColumnLayout(CONLLU_WIDTH, 1, CONLLU_WIDTH - 1, is_conllu=True)

    layout = ColumnLayout(len(columns), 0)
    tag_indices = [i for i, column in enumerate(columns) if _is_tag_column(column)]
    if options.tag_column:
        layout.tag_column = grid.get_column_index(options.tag_column)
    elif selected := _select_tag_columns(grid, columns, tag_indices):
        layout.tag_column, layout.nested_tag_columns = selected[0], tuple(selected[1:])
    if layout.tag_column is not None and layout.tag_column < len(columns):
        layout.is_prefixed = _is_prefixed(columns[layout.tag_column])
    layout.token_column = _select_token_column(grid, layout, columns, tag_indices)
    tokens = columns[layout.token_column] if layout.token_column < len(columns) else ()
    prefix = len(tokens) > 1 and _LANGUAGE_PREFIX.match(tokens[0])
    if prefix and all(token.startswith(prefix[0]) for token in tokens):
        layout.token_prefix = prefix[0]
        source.record_repair(
            f"files with the prefix {prefix[0]!r} removed from each token", rows[0].line
        )
    _set_boundary_columns(grid, layout, columns)
    return layout


def _transpose_table(table: list[list[str]]) -> list[Column]:
    """Return the padded columns. `zip_longest` would create an iterator per row."""
    widths = set(map(len, table))
    return [
        Column(map(itemgetter(index), table))
        if index < min(widths)
        else Column(cells[index] if index < len(cells) else "" for cells in table)
        for index in range(max(widths))
    ]


def _select_token_column(
    grid: Grid, layout: ColumnLayout, columns: list[Column], tag_indices: list[int]
) -> int:
    if text_column := grid.source.options.text_column:
        return grid.get_column_index(text_column)
    for index in grid.find_columns((*field_aliases.TOKEN, "text")):
        if index != layout.tag_column:
            return index
    metadata_indices = grid.find_columns(
        field_aliases.PART_OF_SPEECH
        + field_aliases.SENTENCE_ID
        + field_aliases.DOCUMENT_ID
    )
    excluded = {layout.tag_column, *layout.nested_tag_columns, *metadata_indices}
    candidates = [
        index
        for index, column in enumerate(columns)
        if index not in excluded and _compute_fraction(column, _ID.fullmatch) <= 0.9
    ]
    if not candidates:
        message = "no token column was detected. Select one with `text_column`."
        raise grid.source.make_error(grid.rows[0].line if grid.rows else None, message)
    for index in candidates:
        if index not in tag_indices and not _has_low_change_rate(columns[index]):
            return index
    return candidates[0]


def _is_conllu(columns: list[Column]) -> bool:
    return _compute_fraction(columns[0], _CONLLU_ID.fullmatch) > 0.9 and any(
        (match := _CONLLU_TAG.search(cell)) and is_tag(match[1]) for cell in columns[-1]
    )


def _compute_fraction(column: Column, predicate: Callable[[str], object]) -> float:
    """Return the fraction of the cells of `column` that satisfy `predicate`."""
    counts = column.counts
    return sum(counts[cell] for cell in counts if predicate(cell)) / len(column)


def _is_tag_column(column: Column) -> bool:
    """Return whether at least 50% of the annotated cells are tags, or 25% are O."""
    counts = column.counts
    annotated_count = len(column) - counts[UNKNOWN_TAG]
    tag_count = sum(count for cell, count in counts.items() if is_tag(cell))
    return annotated_count > 0 and (
        tag_count >= annotated_count / 2 or counts["O"] >= annotated_count / 4
    )


def _is_sparse_tag_column(column: Column) -> bool:
    """Return whether `column` has only tags, apart from empty and placeholder cells."""
    cells = column.counts.keys() - {"", "_", UNKNOWN_TAG}
    return bool(cells) and all(map(is_tag, cells))


def _is_prefixed(column: Column) -> bool:
    return has_prefixes(column.counts) or column.counts.keys() <= {
        *OUTSIDE_TAGS,
        UNKNOWN_TAG,
    }


def _get_labels(column: Column) -> set[str]:
    tags = column.counts.keys() - {*OUTSIDE_TAGS, UNKNOWN_TAG, ""}
    return {parts[1] if (parts := split_tag(tag)) else tag for tag in tags}


def _is_chunk_column(column: Column) -> bool:
    fraction = _compute_fraction(
        column, lambda tag: tag[2:] in _CHUNK_LABELS or tag == "O"
    )
    return fraction > 0.9 and "NP" in _get_labels(column)


def _select_tag_columns(
    grid: Grid, columns: list[Column], candidates: list[int]
) -> list[int]:
    """Return the index of the entity tag column, followed by those of nested layers."""
    source = grid.source
    if source.options.tag_names:
        candidates = grid.find_columns(field_aliases.ANNOTATION)[:1] or [
            len(columns) - 1
        ]
    elif not candidates:
        candidates = grid.find_columns(field_aliases.ANNOTATION)[:1]
    candidates = [i for i in candidates if i < len(columns)]
    if not candidates:
        return []
    sparse_indices = [
        index
        for index in range(candidates[-1] + 1, len(columns))
        if _is_sparse_tag_column(columns[index])
    ]
    if len(candidates) > 1:
        candidates = [
            i for i in candidates if not _is_chunk_column(columns[i])
        ] or candidates
    if len(candidates) > 1:
        # IDs such as "s_12" parse as tags, but an ID column has no O.
        candidates = [
            i for i in candidates if not all(map(_ID.fullmatch, columns[i].counts))
        ] or candidates
    prefixed = [i for i in candidates if has_prefixes(columns[i].counts)]
    if prefixed and len(candidates) > 1:
        # Filter out rows without a valid tag, such as titles, whose cells would count
        # as bare labels.
        is_data_row = list(map(is_tag, columns[prefixed[0]]))
        columns = [Column(compress(column, is_data_row)) for column in columns]
    candidates = [i for i in candidates if _get_labels(columns[i])] or candidates[-1:]
    for indices in candidates + sparse_indices, candidates:
        if len(indices) > 1 and (
            layers := order_nested_columns({i: columns[i] for i in indices})
        ):
            # Sort `sparse_indices` last, because the first tag column must have a tag
            # on every row.
            return sorted(layers, key=sparse_indices.__contains__)
    if len(candidates) > 1 and source.options.annotated:
        choices = " or ".join(
            f"{i + 1} ({', '.join(sorted(_get_labels(columns[i]))[:4])})"
            for i in candidates
        )
        message = f"the tags could be in column {choices}. Choose with `tag_column`."
        raise source.make_error(None, message)
    return candidates[:1]


def _has_low_change_rate(column: Column) -> bool:
    """Return whether the value of `column` changes in under 40% of the rows."""
    max_count = 0.4 * (len(column) - 1)
    changes = (new for old, new in pairwise(column) if new != old and new)
    return len(list(islice(changes, ceil(max_count)))) < max_count


def _set_boundary_columns(
    grid: Grid, layout: ColumnLayout, columns: list[Column]
) -> None:
    """Set the attributes of `layout` that mark sentence and document boundaries."""
    layout.document_id_column = next(
        iter(grid.find_columns(field_aliases.DOCUMENT_ID)), None
    )
    named_indices = [
        i
        for i in grid.find_columns(field_aliases.SENTENCE_ID)
        if i != layout.token_column
    ]
    # If a spreadsheet has sentence IDs or token numbers, blank rows are not sentence
    # boundaries.
    layout.blank_ends_sentence = not named_indices
    unnamed_indices = []
    for index, column in enumerate(columns[: layout.token_column]):
        if index == layout.tag_column or _is_tag_column(column):
            continue
        if _has_low_change_rate(column):
            unnamed_indices.append(index)
        elif _compute_fraction(column, str.isdecimal) > 0.9:
            layout.counter_column = index
            layout.blank_ends_sentence &= column.count("1") < 2
    layout.sentence_id_columns = tuple(named_indices or unnamed_indices)
