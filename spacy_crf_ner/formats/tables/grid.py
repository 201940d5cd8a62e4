"""Detects a table's dialect and header, and whether its rows are tokens or texts."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import zip_longest

from ...errors import InputError
from .. import field_aliases
from ..record import Row
from ..source import Source
from ..tags import is_tag, is_unambiguous_tag
from .cells import CellType, classify_cell, contains_tags, is_sequence
from .dialect import Dialect, detect_dialect
from .header import find_header_by_name
from .text_column import find_column_index

type _Column = tuple[str, ...]

SPREADSHEET_SUFFIXES = {".csv": ",", ".tsv": "\t"}
SAMPLE_ROWS = 500
# A table counts as annotated if at least this fraction of its lines contain tags.
_MIN_TAGGED_FRACTION = 0.2


@dataclass
class Grid:
    """A sample of a table's rows, with its dialect, header and a full row iterator.

    Attributes:
        sample: The first `SAMPLE_ROWS` rows, with errors for malformed ones.
        iter_all_rows: Iterates over every row of the file. Call it only once.
        is_line_based: Whether each row is parsed from one line of `source`, regardless
            of the other lines.
        header: The header row, if one was detected.
        rows: The non-blank rows of `sample` after the header.
    """

    source: Source
    dialect: Dialect
    sample: list[Row | InputError]
    iter_all_rows: Callable[[], Iterator[Row | InputError]]
    is_line_based: bool = False

    def __post_init__(self) -> None:
        self.rows = [r for r in self.sample if isinstance(r, Row) and not is_blank(r)]
        self.header: Row | None = None
        is_space_delimited = self.dialect.delimiter == " "
        self.set_header(
            find_header_by_name(self.rows, self.source.options, is_space_delimited)
        )

    def set_header(self, header: Row | None) -> None:
        """Set `header`, and remove it and the rows before it from `rows`."""
        if header:
            self.header = header
            self.rows = self.rows[self.rows.index(header) + 1 :]

    def iter_body_rows(self) -> Iterator[Row | InputError]:
        """Iterate over all rows after the header."""
        rows = self.iter_all_rows()
        for row in rows if self.header else ():
            if self.header and row.line == self.header.line:
                break
            if isinstance(row, InputError) or not is_blank(row):
                self.source.record_repair(
                    "rows above the header skipped", row.line or 1
                )
        return rows

    def get_column_index(self, name_or_number: str) -> int:
        """Return the index of a column. Raises `InputError` if it does not exist."""
        names = self.header.cells if self.header else []
        column_count = max((len(row.cells) for row in self.rows), default=len(names))
        return find_column_index(self.source, name_or_number, names, column_count)

    def find_columns(self, aliases: tuple[str, ...]) -> list[int]:
        """Return the indices of the columns whose names match `aliases`."""
        names = self.header.cells if self.header else []
        return list(map(names.index, field_aliases.find_matching_keys(names, aliases)))

    @property
    def data_rows(self) -> list[Row]:
        """The non-comment `rows`, or all `rows` if every row starts with "#"."""
        rows = [row for row in self.rows if not row.cells[0].startswith("#")]
        return rows or self.rows

    @property
    def columns(self) -> list[_Column]:
        return list(zip_longest(*(row.cells for row in self.data_rows), fillvalue=""))

    @cached_property
    def tagged_fraction(self) -> float:
        """The fraction of sampled lines that have a tag cell and another cell."""
        rows = self.data_rows
        tagged_count = sum(
            len(row.cells) > 1 and any(is_tag(c) or contains_tags(c) for c in row.cells)
            for row in rows
        )
        # Divide by the line count rather than the row count, so that a dialect that
        # merges lines does not score higher.
        line_count = sum(len(list(filter(None, r.raw.split("\n")))) or 1 for r in rows)
        error_count = sum(isinstance(row, InputError) for row in self.sample)
        return tagged_count / max(line_count + error_count, 1)

    @property
    def is_rectangular(self) -> bool:
        """Whether most rows have the same number of cells, and more than one."""
        rows = [self.header, *self.rows] if self.header else self.rows
        widths = Counter(len(row.cells) for row in rows)
        width = (
            len(self.header.cells)
            if self.header
            else max(widths, key=widths.__getitem__, default=0)
        )
        return width > 1 and widths[width] > max(len(rows) / 2, bool(self.header))

    @cached_property
    def has_sequences(self) -> bool:
        """Whether over a fifth of the rows contain a tag sequence or a list."""
        rows = self.data_rows
        sequence_count = sum(any(map(is_sequence, row.cells)) for row in rows)
        return self.dialect.delimiter != " " and sequence_count > len(rows) / 5

    @cached_property
    def is_token_per_row(self) -> bool:
        """Whether each row is one token, as in CoNLL, rather than a whole text."""
        options = self.source.options
        if not options.annotated:
            return self._is_unannotated_token_table()
        if self.has_sequences:
            return False
        has_offsets = self.find_columns(field_aliases.START) and self.find_columns(
            field_aliases.END
        )
        if self.header and self.tagged_fraction < 0.5:
            return bool(self.find_columns(field_aliases.TOKEN)) and not (
                has_offsets and self.find_columns(field_aliases.TEXT)
            )
        has_tag_options = bool(options.tag_column or options.tag_names)
        return self.tagged_fraction >= _MIN_TAGGED_FRACTION or has_tag_options

    def _is_unannotated_token_table(self) -> bool:
        """Return whether unannotated input has one token per row.

        The test is stricter than for annotated input, because a false positive merges
        independent rows into one sentence.
        """
        if not (columns := self.columns):
            return False

        def has_token_column(aliases: tuple[str, ...]) -> bool:
            return any(map(_is_token_column, self._select_columns(columns, aliases)))

        tag_columns = list(filter(_is_tag_column, columns))
        has_prefixes = any(set(column) - {"O", "-", ""} for column in tag_columns)
        has_tokens = has_token_column(field_aliases.TOKEN)
        if has_prefixes and has_tokens:
            return True
        if any(map(_is_sentence_column, columns)):
            return False
        if self.header and (tag_columns or self._has_sentence_ids(columns)):
            has_tokens = has_tokens or has_token_column(("text",))
            return has_tokens or (
                has_prefixes and not self.find_columns(field_aliases.TEXT)
            )
        if self.header:
            return (
                has_tokens
                and bool(self.find_columns(field_aliases.ANNOTATION))
                and self.tagged_fraction > 0.5
            )
        # A column of mostly O may have labels without prefixes, such as PERSON.
        is_mostly_outside = any(
            len(column) > 2 and _get_matching_fraction(column, "O".__eq__) > 0.6
            for column in columns
        )
        return len(columns) > 1 and bool(tag_columns or is_mostly_outside)

    def _has_sentence_ids(self, columns: list[_Column]) -> bool:
        id_columns = self._select_columns(columns, field_aliases.SENTENCE_ID)
        return any(len(set(column)) <= len(column) / 2 for column in id_columns)

    def _select_columns(
        self, columns: list[_Column], aliases: tuple[str, ...]
    ) -> list[_Column]:
        return [
            columns[index]
            for index in self.find_columns(aliases)
            if index < len(columns)
        ]


def is_blank(row: Row) -> bool:
    """Whether `row` has neither a non-whitespace cell nor an uncached formula."""
    return not ("".join(row.cells).strip() or row.uncached_formulas)


def find_grid(source: Source) -> Grid:
    """Parse a sample of `source` with each delimiter, and return the best grid."""
    lines = list(enumerate(source.sample[:SAMPLE_ROWS], 1))
    text = "".join(line for _, line in lines)
    suffix_delimiter = SPREADSHEET_SUFFIXES.get(source.suffix)

    def build_grid(delimiter: str) -> Grid:
        dialect = detect_dialect(source, delimiter)
        sample = list(dialect.parse_rows(source, lines))
        return Grid(
            source,
            dialect,
            sample,
            lambda: dialect.parse_rows(source, source.iter_lines()),
            is_line_based=not dialect.quoted,
        )

    delimiters = [d for d in "\t,; " if d in text or d in (suffix_delimiter, " ")]
    grids = map(build_grid, delimiters)
    return max(grids, key=lambda grid: _score_grid(grid, suffix_delimiter))


def _score_grid(
    grid: Grid, suffix_delimiter: str | None
) -> tuple[bool, float, bool, bool]:
    """Rank `grid` by its header, tag fraction, regularity and file suffix, in order."""
    delimiter, fraction = grid.dialect.delimiter, grid.tagged_fraction
    is_tagged = fraction >= _MIN_TAGGED_FRACTION
    if delimiter == " ":
        # Splitting on spaces yields tag cells in any tagged file, so subtract 1e-9 to
        # rank this delimiter last in a tie.
        is_eligible = is_tagged and (
            grid.source.options.annotated or not suffix_delimiter
        )
        return False, fraction - 1e-9 if is_eligible else 0, False, not suffix_delimiter
    has_header = grid.header is not None and len(grid.header.cells) > 1
    matches_suffix = delimiter == suffix_delimiter
    is_regular = grid.is_rectangular or (grid.header is not None and matches_suffix)
    return has_header, fraction * is_tagged, is_regular, matches_suffix


def _get_matching_fraction(
    column: _Column, predicate: Callable[[str], object]
) -> float:
    return sum(bool(predicate(cell.strip())) for cell in column) / len(column)


def _is_token_column(column: _Column) -> bool:
    word_fraction = _get_matching_fraction(
        column, lambda cell: classify_cell(cell) in (CellType.PHRASE, CellType.TAGS)
    )
    multiword_fraction = _get_matching_fraction(column, lambda cell: " " in cell)
    return word_fraction > 0.4 and multiword_fraction < 0.1


def _is_tag_column(column: _Column) -> bool:
    return (
        len(column) > 1
        and "O" in column
        and _get_matching_fraction(column, lambda c: is_unambiguous_tag(c) or c == "-")
        > 0.9
    )


def _is_sentence_column(column: _Column) -> bool:
    sentence_fraction = _get_matching_fraction(
        column, lambda cell: classify_cell(cell) == CellType.SENTENCE
    )
    return sentence_fraction > 0.2
