"""Merges the surplus cells of a row into its tag cell, in files that end rows in a tag.

Surplus cells are either nested tags ("Lyon B-ORG B-LOC") or, in space-separated files,
the remaining words of a label ("Mira B-Full Name").
"""

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice

from ...errors import InputError
from ..record import Row
from ..source import SAMPLE_LINE_COUNT
from ..tables.grid import Grid
from ..tags import is_tag, is_unambiguous_tag, normalize_label


class RaggedRowMerger:
    """Infers the regular row width from `sample`, as that of the rows tagged O.

    Attributes:
        width: The regular number of cells, or 0 if rows must not be merged.
    """

    def __init__(self, grid: Grid, sample: list[Row]) -> None:
        self._source = grid.source
        self._is_space_separated = grid.dialect.delimiter == " "
        all_outside_rows = (
            row.cells for row in sample if len(row.cells) > 1 and row.cells[-1] == "O"
        )
        outside_rows = list(islice(all_outside_rows, SAMPLE_LINE_COUNT))
        width_counts = Counter(map(len, outside_rows))
        self.width = max(width_counts, key=width_counts.__getitem__, default=0)
        # Disable merging if the header or `tag_column` can refer to the surplus cells
        # as separate columns.
        if (grid.header and len(grid.header.cells) > self.width) or (
            self._source.options.tag_column and not self._is_space_separated
        ):
            self.width = 0
        self._has_chunk_column = self.width > 2 and all(
            is_tag(cells[-2]) for cells in outside_rows if len(cells) == self.width
        )

    def iter_merged_rows(
        self, rows: Iterable[Row | InputError]
    ) -> Iterator[Row | InputError]:
        """Yield `rows`, merging nested tags or label words into the tag cell."""
        width = self.width
        for row in rows:
            if isinstance(row, Row) and 0 < width < len(row.cells):
                row = self._merge_cells(row)
            yield row

    def _merge_cells(self, row: Row) -> Row:
        width = self.width
        cells, (tag, *surplus) = row.cells[: width - 1], row.cells[width - 1 :]
        # A token that contains a space shifts the other cells to the right.
        is_shifted = (tag == "O" and self._is_space_separated) or (
            self._has_chunk_column and not is_tag(cells[-1])
        )
        if is_shifted or cells[0].startswith("# ") or not is_unambiguous_tag(tag):
            return row
        if all(map(is_unambiguous_tag, surplus)):
            return row._replace(cells=[*cells, "|".join([tag, *surplus])])
        if self._is_space_separated and all(
            normalize_label(word).isalpha() and not is_tag(word) for word in surplus
        ):
            self._source.record_repair("tags whose label contains a space", row.line)
            return row._replace(cells=[*cells, " ".join([tag, *surplus])])
        return row
