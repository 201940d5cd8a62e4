"""Holds the rows of a file with one token per row, storing equal rows only once."""

from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, repeat
from operator import attrgetter
from typing import Any, Self

from ...errors import InputError
from ..record import Row, create_row
from ..tables.grid import Grid
from .layout import trim_cells


def trim_row(row: Row | InputError) -> Row | InputError:
    """Apply `trim_cells` to a row, and return an error unchanged."""
    if isinstance(row, InputError):
        return row
    return create_row((row.line, trim_cells(row.cells), row.raw, (), ()))


@dataclass
class RowBuffer:
    """A sequence of rows and errors that can be iterated repeatedly.

    A separate `Row` for each line of a large corpus would take gigabytes.

    Attributes:
        shared_rows: The rows without the errors. Equal rows are one object, whose
            `line` is that of the first.
        line_numbers: The line number of each of `shared_rows`.
        errors: The errors that precede each index of `shared_rows`.
        max_width: The largest number of cells in a row.
    """

    shared_rows: list[Row]
    line_numbers: Sequence[int]
    errors: dict[int, list[InputError]]
    max_width: int

    @classmethod
    def from_rows(cls, rows: Iterable[Row | InputError], *, trim: bool = True) -> Self:
        """Store `rows`, after applying `trim_row` if `trim` is set."""
        shared_rows: list[Any] = []
        line_numbers, errors = array("q"), defaultdict(list)
        distinct: dict[tuple[str, ...], Any] = {}
        for row in rows:
            if isinstance(row, InputError):
                errors[len(shared_rows)].append(row)
                continue
            if (shared := distinct.get(key := (row.raw, *row.cells))) is None:
                shared = distinct[key] = trim_row(row) if trim else row
            shared_rows.append(shared)
            line_numbers.append(row.line)
        return cls(shared_rows, line_numbers, errors, _get_max_width(distinct.values()))

    @classmethod
    def from_lines(cls, grid: Grid) -> Self:
        """Store the trimmed body of a line-based grid, parsing equal lines once."""
        start = grid.header.line if grid.header else 0
        lines = grid.source.all_lines[start:]
        line_numbers = range(start + 1, start + len(lines) + 1)
        first_numbers = dict(zip(reversed(lines), reversed(line_numbers), strict=True))
        numbered_lines = zip(first_numbers.values(), first_numbers, strict=True)
        rows = map(trim_row, grid.dialect.parse_rows(grid.source, numbered_lines))
        distinct: dict[str, Any] = dict(zip(first_numbers, rows, strict=True))
        shared_rows = list(map(distinct.__getitem__, lines))
        return cls(shared_rows, line_numbers, {}, _get_max_width(distinct.values()))

    def __iter__(self) -> Iterator[Row | InputError]:
        cells, raws = (map(attrgetter(n), self.shared_rows) for n in ("cells", "raw"))
        fields = zip(self.line_numbers, cells, raws, repeat(()), repeat(()))
        rows, start = map(create_row, fields), 0
        for end, errors in *self.errors.items(), (len(self.shared_rows), []):
            yield from islice(rows, end - start)
            yield from errors
            start = end


def _get_max_width(rows: Iterable[Row]) -> int:
    return max((len(row.cells) for row in rows), default=0)
