"""Detects the delimiter conventions of a file, and splits its lines into cells."""

import csv
import re
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial

from ...errors import InputError
from ..record import Row, create_row
from ..source import MAX_ROW_LENGTH, Source

type Lines = Iterable[tuple[int, str]]

_DELIMITER_NAMES = {"\t": "tab", ",": "comma", ";": "semicolon", " ": "space"}
# Only ASCII whitespace separates cells, since an ideographic space can be a token.
_BLANKS = re.compile(r"[ \t]+")
_LONE_QUOTE = re.compile(r'(^|\t) *" *(\t|\r?$)', re.MULTILINE)
# Matches a quoted cell that contains a doubled quote, a comma, a tab or a line break.
_REQUIRED_QUOTES = re.compile(
    r'(^|\t)"((?=[^\t\n]*(""|,))[^\t\n]*"(\t|\r?$)|[^\t"\n]*(""[^\t"\n]*)*(\t|$))',
    re.MULTILINE,
)
_QUOTING_ERROR = 'a quote is not closed, or one inside a cell is not doubled ("").'
_ALL_QUOTED = re.compile(r'("[^\t"]*"\t)*"[^\t"]*"\s*')


@dataclass(frozen=True)
class Dialect:
    """The delimiter and quoting rules of a table.

    Attributes:
        quoted: Whether double quotes follow the CSV rules, or are ordinary text.
        tab_count: The number of tabs in a complete TSV row. If it is set, parsing
            falls back to unquoted when CSV quoting would merge complete rows.
        is_padded: Whether a space follows each delimiter.
    """

    delimiter: str
    quoted: bool = False
    tab_count: int = 0
    is_padded: bool = False

    def __str__(self) -> str:
        return f"{_DELIMITER_NAMES[self.delimiter]}-separated"

    def parse_rows(self, source: Source, lines: Lines) -> Iterator[Row | InputError]:
        """Parse numbered `lines` into rows, with an error for each malformed row."""
        if self.quoted:
            return self._parse_quoted(source, iter(lines))
        return self._parse_unquoted(lines)

    def _parse_unquoted(self, lines: Lines) -> Iterator[Row]:
        for line_number, line in lines:
            raw = line.rstrip("\r\n")
            is_ragged = self.delimiter == " " and ("  " in raw or "\t" in raw)
            cells = _BLANKS.split(raw) if is_ragged else raw.split(self.delimiter)
            yield create_row((line_number, cells, raw, (), ()))

    def _parse_quoted(
        self, source: Source, lines: Iterator[tuple[int, str]]
    ) -> Iterator[Row | InputError]:
        csv.field_size_limit(max(csv.field_size_limit(), MAX_ROW_LENGTH))
        retry_lines: deque[tuple[int, str]] = deque()
        row_lines: list[tuple[int, str]] = []

        def iter_lines() -> Iterator[str]:
            while entry := (
                retry_lines.popleft() if retry_lines else next(lines, None)
            ):
                row_lines.append(entry)
                yield entry[1]

        while True:
            try:
                for cells in csv.reader(
                    iter_lines(),
                    delimiter=self.delimiter,
                    skipinitialspace=self.is_padded,
                    strict=True,
                ):
                    if len(row_lines) == 1:
                        raw = row_lines[0][1]
                    elif self._are_complete_rows(row_lines):
                        break
                    else:
                        raw = "".join(line for _, line in row_lines)
                    yield Row(row_lines[0][0], cells, raw.rstrip("\r\n"))
                    row_lines.clear()
                else:
                    return
            except csv.Error:
                if not self._are_complete_rows(row_lines[:1]):
                    yield source.make_error(row_lines[0][0], _QUOTING_ERROR)
                    # An unclosed quote consumed `row_lines[1:]`, so queue those lines
                    # for reparsing.
                    retry_lines.extendleft(reversed(row_lines[1:]))
                    row_lines.clear()
                    continue
            for remaining_lines in row_lines, retry_lines, lines:
                yield from self._parse_unquoted(remaining_lines)
            return

    def _are_complete_rows(self, lines: Lines) -> bool:
        return self.tab_count > 0 and all(
            line.count("\t") == self.tab_count or line.isspace() for _, line in lines
        )


def detect_dialect(source: Source, delimiter: str) -> Dialect:
    """Detect the quoting and padding of `source`, given its `delimiter`."""
    if delimiter in " \t":
        return Dialect(" ") if delimiter == " " else _detect_tsv_dialect(source)
    first_line = "".join(source.nonblank_lines[:1])
    is_padded = first_line.count(delimiter) == first_line.count(f"{delimiter} ") > 0
    return Dialect(delimiter, quoted=True, is_padded=is_padded)


def _detect_tsv_dialect(source: Source) -> Dialect:
    """Detect CSV-style quoting, which only spreadsheets and pandas use in TSV."""
    counts = [line.count("\t") for line in source.sample if not line.isspace()] or [0]
    tab_count = max(counts[0], max(set(counts), key=counts.count))
    quoted, unquoted = Dialect("\t", True, tab_count), Dialect("\t")
    is_gold = source.options.annotated
    iter_lines = source.iter_lines if is_gold else partial(enumerate, source.sample, 1)
    text = "".join(line for _, line in iter_lines() if '"' in line)
    if not text:
        return unquoted if is_gold else quoted
    if not (_REQUIRED_QUOTES.search(text) or _ALL_QUOTED.fullmatch(source.sample[0])):
        return unquoted
    is_ragged = False
    for row in quoted.parse_rows(source, iter_lines()):
        if not isinstance(row, Row):
            continue
        # CSV quoting encloses every cell that contains a quote character, so a literal
        # quote implies an unquoted dialect.
        has_literal_quote = '"' in row.raw and row.cells == row.raw.split("\t")
        if has_literal_quote and not row.raw.startswith("#"):
            return unquoted
        is_ragged |= len(row.cells) not in (0, tab_count + 1)
    return unquoted if is_ragged and _LONE_QUOTE.search(text) else quoted
