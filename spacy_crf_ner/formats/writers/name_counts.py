"""Counts entities by canonical name, for the summary sheets of a workbook."""

import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby, islice
from operator import itemgetter
from typing import NamedTuple

from ...names.mentions import is_numeric_label
from ..values import escape_surrogates
from .entity_rows import collapse_whitespace
from .tagged import TaggedRecord

_MAX_LISTED_SPELLINGS = 10
_TOTALS = {
    "count": "COUNT()",
    "documents": "COUNT(DISTINCT source_file)",
    "texts": "COUNT(DISTINCT text_index)",
}


class CountedMention(NamedTuple):
    """One entity. `entity` is its canonical name, and `spelling` its text."""

    source_file: str
    entity: str
    label: str
    spelling: str
    is_numeric: bool


class CountSheet(NamedTuple):
    """The definition of a summary sheet.

    Attributes:
        keys: The fields of `CountedMention` that identify a row.
        totals: The keys of `_TOTALS` to include.
        order: The SQL sort order, which `keys` complete.
    """

    title: str
    keys: Sequence[str]
    totals: Sequence[str]
    order: str
    is_numeric: bool = False

    @property
    def header(self) -> list[str]:
        return [*self.keys, *self.totals, *["spellings"] * (not self.is_numeric)]


COUNT_SHEETS = (
    CountSheet(
        "Names by document",
        ["source_file", "entity", "label"],
        ["count"],
        "source_file, count DESC",
    ),
    CountSheet("Names", ["entity", "label"], [*_TOTALS], "count DESC"),
    CountSheet(
        "Numbers and dates", ["entity", "label"], [*_TOTALS], "count DESC", True
    ),
)


def list_counted_mentions(tagged: TaggedRecord) -> list[CountedMention]:
    """Return a picklable mention for each entity of `tagged`."""
    file, text = escape_surrogates(tagged.file), tagged.text
    return [
        CountedMention(
            file,
            name,
            entity.label_,
            collapse_whitespace(text[entity.start_char : entity.end_char]),
            is_numeric_label(entity.label_),
        )
        for entity, name in zip(
            tagged.entities, tagged.get_canonical_names(), strict=True
        )
    ]


class NameCounter:
    """Stores mentions on disk, which bounds memory use, and aggregates them."""

    def __init__(self) -> None:
        # An empty path makes SQLite use a temporary file.
        self._database = sqlite3.connect("")
        columns = ", ".join(CountedMention._fields)
        self._database.execute(f"CREATE TABLE mentions ({columns}, text_index)")
        self._text_count = 0

    def add_text(self, mentions: Iterable[CountedMention]) -> None:
        """Add all mentions of one text."""
        self._database.executemany(
            "INSERT INTO mentions VALUES (?, ?, ?, ?, ?, ?)",
            ((*mention, self._text_count) for mention in mentions),
        )
        self._text_count += 1

    def iter_rows(self, sheet: CountSheet) -> Iterator[tuple]:
        """Yield the rows of `sheet`, with the columns of `sheet.header`."""
        keys = ", ".join(sheet.keys)
        totals = ", ".join(f"{_TOTALS[name]} AS {name}" for name in sheet.totals)
        source = f"FROM mentions WHERE is_numeric = :is_numeric GROUP BY {keys}"
        query = f"""
            SELECT {keys}, {", ".join(sheet.totals)}, spelling, spelling_count
            FROM (SELECT {keys}, {totals} {source})
            JOIN (SELECT {keys}, spelling, COUNT() AS spelling_count {source}, spelling)
            USING ({keys})
            ORDER BY {sheet.order}, {keys}, spelling_count DESC, spelling
        """
        rows = self._database.execute(query, {"is_numeric": sheet.is_numeric})
        for cells, group in groupby(rows, itemgetter(slice(-2))):
            yield cells if sheet.is_numeric else (*cells, _format_spellings(group))

    def close(self) -> None:
        """Delete the temporary file."""
        self._database.close()


def _format_spellings(rows: Iterator[tuple]) -> str:
    """Format the spellings and counts that end `rows`, as in "Biden (4); Joe (1)"."""
    listed = [f"{row[-2]} ({row[-1]})" for row in islice(rows, _MAX_LISTED_SPELLINGS)]
    if remaining_count := sum(1 for _ in rows):
        listed.append(f"{remaining_count} more")
    return "; ".join(listed)
