"""Writes a workbook with an entity or text sheet, and the sheets that count them."""

import datetime
import math
import pickle
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from decimal import Decimal
from functools import cache
from itertools import chain, count, islice
from tempfile import TemporaryDirectory
from typing import Any, BinaryIO

from ...errors import CrfNerError
from ..record import RowUnit
from ..values import escape_surrogates, format_value
from .json import build_output_rows
from .name_counts import COUNT_SHEETS, NameCounter, list_counted_mentions
from .table import TableWriter
from .tagged import TaggedRecord, merge_fields

# Excel's limits on rows, columns, cell length and significant digits.
MAX_ROWS = 2**20
_MAX_COLUMNS = 2**14
_MAX_CELL_LENGTH = 2**15 - 1
_MAX_DIGITS = 15

_DATE_FORMATS = {datetime.date: "yyyy-mm-dd", datetime.datetime: "yyyy-mm-dd hh:mm:ss"}
# Number of rows sampled to estimate the column widths.
_WIDTH_SAMPLE_ROWS = 1000
_MAX_WIDTH = 60
_MAX_WIDTHS_BY_COLUMN = {"context": 130, "spellings": 100}
# The indents separate these columns from the right-aligned numbers before them.
_STYLES_BY_COLUMN: dict[str, dict[str, Any]] = {
    "confidence": {"num_format": "0.00"},
    "context": {"align": "left", "indent": 1},
    "spellings": {"align": "left", "indent": 1},
}
# Characters that XML cannot store, and underscores that would start an _xHHHH_ escape.
_CONTROL = r"\x00-\x08\x0b-\x1f\ufffe\uffff"
_ESCAPED_CHARACTER = re.compile(rf"[{_CONTROL}]|_(?=x[0-9a-fA-F]{{4}}[_{_CONTROL}])")


class ExcelWriter(TableWriter):
    def __init__(self, file: BinaryIO, each: RowUnit) -> None:
        super().__init__(file, each)
        self._counter = NameCounter()

    @staticmethod
    def render(tagged: TaggedRecord) -> bytes:
        rows = list(map(_convert_row, build_output_rows(tagged)))
        return pickle.dumps((rows, list_counted_mentions(tagged)))

    def write(self, rendered: list[bytes]) -> None:
        records = list(map(pickle.loads, rendered))
        self._add_rows([row for rows, _ in records for row in rows])
        for _, mentions in records:
            self._counter.add_text(mentions)

    def close(self) -> None:
        from xlsxwriter import Workbook

        header = self._build_header("entities")
        if len(header) > _MAX_COLUMNS:
            raise CrfNerError(
                f"The output has {len(header):,} columns, but Excel supports "
                f"{_MAX_COLUMNS:,}. Write JSON instead."
            )
        title = "Entities" if self.each == RowUnit.entity else "Texts"
        rows = ([row.get(name) for name in header] for row in self._iter_rows())
        with TemporaryDirectory() as directory, closing(self._counter) as counter:
            workbook = Workbook(
                self.file, {"constant_memory": True, "tmpdir": directory}
            )
            workbook.use_zip64()
            _write_sheets(workbook, title, list(map(escape_surrogates, header)), rows)
            for sheet in COUNT_SHEETS:
                _write_sheets(
                    workbook, sheet.title, sheet.header, counter.iter_rows(sheet)
                )
            workbook.close()


def _convert_row(row: dict[str, Any]) -> dict[str, Any]:
    """Convert the values of `row`, and split long strings over extra columns."""
    cells = {name: _convert_value(value) for name, value in row.items()}
    overflow: dict[str, str] = {}
    for name, cell in cells.items():
        if type(cell) is str and len(cell) > _MAX_CELL_LENGTH // 2:
            cells[name], *rest = _split_cell_text(cell)
            overflow |= {f"{name} (part {n})": part for n, part in enumerate(rest, 2)}
    return merge_fields(cells, overflow) if overflow else cells


def _convert_value(value: Any) -> Any:
    """Return `value` if Excel can store it losslessly, and otherwise its text."""
    match value:
        case None | bool():
            return value
        case int() if abs(value) < 10**_MAX_DIGITS:
            return value
        case float() if math.isfinite(value):
            return value
        case Decimal() if Decimal(f"{value:.{_MAX_DIGITS}g}") == value:
            return float(value)
        case datetime.date() if type(value) in _DATE_FORMATS and value.year > 1900:
            if not getattr(value, "tzinfo", None):
                return value
    return escape_surrogates(format_value(value))


def _split_cell_text(text: str) -> Iterator[str]:
    # `_MAX_CELL_LENGTH` counts UTF-16 code units, and an astral character has two.
    size = _MAX_CELL_LENGTH // (2 if max(text) > "\uffff" else 1)
    return (text[start : start + size] for start in range(0, len(text), size))


def _write_sheets(
    workbook: Any, title: str, header: Sequence[str], rows: Iterable[Sequence[Any]]
) -> None:
    """Write `rows` to a sheet, and continue in numbered sheets past `MAX_ROWS`."""
    rows = iter(rows)
    bold = workbook.add_format({"bold": True, "bottom": 1})
    date_formats = {
        t: workbook.add_format({"num_format": f, "valign": "top"})
        for t, f in _DATE_FORMATS.items()
    }
    for sheet_number in count(1):
        body = islice(rows, MAX_ROWS - 1)
        sample = list(islice(body, _WIDTH_SAMPLE_ROWS))
        if sheet_number > 1 and not sample:
            return
        sheet_name = title if sheet_number == 1 else f"{title} {sheet_number}"
        sheet = workbook.add_worksheet(sheet_name, _get_worksheet_class())
        for column_index, (name, *cells) in enumerate(
            zip(header, *sample, strict=True)
        ):
            # With the default alignment, a multi-line cell shows only its last line.
            style = {"valign": "top", **_STYLES_BY_COLUMN.get(name, {})}
            width = _estimate_width(name, [] if "num_format" in style else cells)
            sheet.set_column(
                column_index, column_index, width, workbook.add_format(style)
            )
            sheet.write_string(0, column_index, name, bold)
        row_index = 0
        for row_index, row in enumerate(chain(sample, body), 1):
            for column_index, cell in enumerate(row):
                if type(cell) is str:
                    sheet.write_string(row_index, column_index, cell)
                elif cell is not None:
                    sheet.write(
                        row_index, column_index, cell, date_formats.get(type(cell))
                    )
        sheet.freeze_panes(1, 0)
        sheet.autofilter(0, 0, row_index, len(header) - 1)


def _estimate_width(name: str, cells: Sequence[Any]) -> int:
    """Return a width that fits 98% of `cells`, and `name` with its filter button."""
    lengths = sorted(len(str(cell)) for cell in cells if cell is not None) or [0]
    max_width = _MAX_WIDTHS_BY_COLUMN.get(name, _MAX_WIDTH)
    width = lengths[len(lengths) * 98 // 100] + 2
    if name == "label":
        # Labels are short, and their upper-case letters are wider than the average.
        width = lengths[-1] + 5
    return min(max(len(name) + 4, width), max_width)


@cache
def _get_worksheet_class() -> type:
    from xlsxwriter.worksheet import Worksheet

    class EscapingWorksheet(Worksheet):
        """A worksheet that also escapes overlapping _xHHHH_ patterns.

        XlsxWriter misses these: in "_x0041_x0042_", both patterns share an underscore.
        """

        @staticmethod
        def _escape_control_characters(value: Any) -> Any:
            if not isinstance(value, str):
                return value
            return _ESCAPED_CHARACTER.sub(lambda m: f"_x{ord(m[0]):04X}_", value)

    return EscapingWorksheet
