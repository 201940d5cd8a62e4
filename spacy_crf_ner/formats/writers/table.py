"""The base class of writers whose header must precede the rows."""

import pickle
from collections.abc import Iterator
from itertools import islice
from tempfile import TemporaryFile
from typing import Any, BinaryIO

from ..record import RowUnit
from .entity_rows import ENTITY_COLUMNS
from .tagged import Writer


class TableWriter(Writer):
    """Spools rows to a temporary file, because any row may add a column."""

    def __init__(self, file: BinaryIO, each: RowUnit) -> None:
        super().__init__(file, each)
        self._spool = TemporaryFile()  # noqa: SIM115
        self._column_names: dict[str, Any] = {}
        self._has_pages = False

    def _add_rows(self, rows: list[dict[str, Any]]) -> None:
        for row in rows:
            self._column_names |= row
            # A generated "page" column is the second-to-last key of `row`, unlike an
            # input field named "page".
            self._has_pages |= "page" in islice(reversed(row), 2)
        pickle.dump(rows, self._spool)

    def _build_header(self, tag_column: str) -> list[str]:
        """Return the column names. `tag_column` is used if there are no rows."""
        if self.each == RowUnit.text:
            return list(self._column_names) or ["text", tag_column]
        generated = list(ENTITY_COLUMNS)
        if self._has_pages:
            generated.insert(-1, "page")
        return [
            name for name in self._column_names if name not in generated
        ] + generated

    def _iter_rows(self) -> Iterator[dict[str, Any]]:
        """Yield the spooled rows, and then delete the temporary file."""
        with self._spool as spool:
            size = spool.tell()
            spool.seek(0)
            while spool.tell() < size:
                yield from pickle.load(spool)
