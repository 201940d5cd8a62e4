"""Groups token rows into sentence records."""

import re
from collections.abc import Iterable

from ...errors import InputError
from ..escape import unescape_formula
from ..record import Record, Records, Row
from ..tables.grid import Grid
from ..tags import UNKNOWN_TAG, InvalidTagError, TagReader, decode_tag_ids, is_tag
from .layout import DOCUMENT_MARK, ColumnLayout, trim_cells

_DOCUMENT_COMMENT = re.compile(r"#\s*(newdoc|begin document|(\w+:)?document_id)\b")
_SENTENCE_END_FLAG = re.compile("EndOfSentence|PySBDSegment", re.IGNORECASE)


class SentenceReader:
    """Buffers the rows of one file, and emits a record at each sentence boundary."""

    def __init__(self, grid: Grid, layout: ColumnLayout, tag_reader: TagReader) -> None:
        self._source, self._dialect = grid.source, grid.dialect
        self._layout, self._tag_reader = layout, tag_reader
        self._header = trim_cells(grid.header.cells) if grid.header else None
        # Buffered rows, comment lines, first error and document-start flag of the
        # current sentence.
        self._rows: list[Row] = []
        self._preceding_lines: list[str] = []
        self._error: InputError | None = None
        self._starts_document: bool | None = None
        # The last non-empty value of each ID column, keyed by column index.
        self._previous_ids: dict[int, str] = {}

    def iter_records(self, rows: Iterable[Row | InputError]) -> Records:
        """Yield a record for each sentence in `rows`, or its first error."""
        layout = self._layout
        has_ids = (
            layout.sentence_id_columns
            or layout.counter_column is not None
            or layout.document_id_column is not None
        )
        for row in rows:
            if isinstance(row, InputError):
                self._error = self._error or row
                continue
            cells = row.cells
            if not cells or (
                len(cells) == 1 and (cells[0].isspace() or self._is_index_only_row(row))
            ):
                if layout.blank_ends_sentence:
                    yield from self._flush_sentence()
            elif DOCUMENT_MARK in cells or (
                cells[0][:1] == "#" and self._is_comment(row)
            ):
                if DOCUMENT_MARK in cells or _DOCUMENT_COMMENT.search(row.raw):
                    yield from self._flush_sentence()
                    self._starts_document = True
                self._preceding_lines.append(row.raw)
            elif cells != self._header and (
                not layout.is_conllu or cells[0].isdecimal()
            ):
                if has_ids:
                    yield from self._flush_on_id_change(cells)
                is_regular = len(cells) == layout.width > layout.token_column
                self._rows.append(row if is_regular else self._repair_row(row))
                if layout.has_sentence_flags and _SENTENCE_END_FLAG.search(row.raw):
                    yield from self._flush_sentence()
        yield from self._flush_sentence()
        self._tag_reader.record_scheme_violations()

    def _is_index_only_row(self, row: Row) -> bool:
        """Return whether `row` is a blank row to which pandas added its index."""
        has_cells = self._dialect.quoted and self._dialect.delimiter in row.raw
        return has_cells and self._layout.token_column > 0 and row.cells[0].isdecimal()

    def _is_comment(self, row: Row) -> bool:
        """Return whether `row`, which starts with "#", is a comment and not a token."""
        layout, cells = self._layout, row.cells
        if layout.tag_column is None:
            return cells[0].startswith("# ") or (
                cells[0] == "#" and len(cells) > layout.width
            )
        tag = layout.get_tag(cells)
        if len(cells) > layout.width or layout.is_conllu or layout.counter_column == 0:
            return True
        if is_tag(tag) or tag == UNKNOWN_TAG or (tag and not layout.is_prefixed):
            return False
        if tag:
            return cells[0] == "#" and not self._rows
        return not self._rows or cells[0].startswith("# ")

    def _update_id(self, index: int | None, cells: list[str]) -> bool:
        """Store `cells[index]`, and return whether the ID changed or was reset."""
        if index is None or index >= len(cells) or not cells[index]:
            return False
        previous, current = self._previous_ids.get(index, ""), cells[index]
        self._previous_ids[index] = current
        if index == self._layout.counter_column:
            is_numeric = previous.isdecimal() and current.isdecimal()
            return is_numeric and int(current) <= int(previous)
        return current != previous

    def _flush_on_id_change(self, cells: list[str]) -> Records:
        layout = self._layout
        is_new_document = self._update_id(layout.document_id_column, cells)
        indices = {*layout.sentence_id_columns, layout.counter_column}
        indices.discard(layout.document_id_column)
        # `sum` updates every column, whereas `any` would short-circuit.
        if sum(self._update_id(index, cells) for index in indices) or is_new_document:
            yield from self._flush_sentence()
        self._starts_document = is_new_document or self._starts_document

    def _repair_row(self, row: Row) -> Row:
        """Normalize `row` to `layout.width` cells, or set `_error` if ambiguous."""
        layout, cells = self._layout, row.cells
        surplus = len(cells) - layout.width
        if self._dialect.delimiter != " ":
            if len(cells) > layout.token_column or (
                surplus < 0
                and layout.token_column < layout.width
                and layout.get_tag(cells)
            ):
                return row._replace(cells=cells + [""] * -surplus)
        elif not cells[0] and surplus == 1:
            return row._replace(cells=cells[1:])
        elif surplus > 0:
            start, end = layout.token_column, layout.token_column + surplus + 1
            if not any(map(is_tag, cells[start + 1 : end])):
                self._source.record_repair("tokens that contain a space", row.line)
                token = " ".join(cells[start:end])
                return row._replace(cells=[*cells[:start], token, *cells[end:]])
        width = max(layout.width, layout.token_column + 1)
        message = f"expected {width} columns, found {len(cells)}: {row.raw[:80]!r}"
        self._error = self._error or self._source.make_error(row.line, message)
        return row

    def _flush_sentence(self) -> Records:
        rows, self._rows = self._rows, []
        if self._error:
            yield self._error
            self._error = None
        elif rows:
            yield self._build_record(rows)
            self._preceding_lines = []
            # Reset True to False. None is preserved, and means that no document marker
            # has been read.
            self._starts_document = self._starts_document and False

    def _build_record(self, rows: list[Row]) -> Record | InputError:
        layout, source = self._layout, self._source
        tokens = [row.cells[layout.token_column] for row in rows]
        if self._dialect.quoted:
            for row, token in zip(rows, tokens, strict=True):
                if "\n" in token and self._dialect.delimiter in token:
                    message = 'a token that is a quote must be escaped as """".'
                    return source.make_error(row.line, message)
            tokens = list(map(unescape_formula, tokens))
        if layout.token_prefix:
            tokens = [token.removeprefix(layout.token_prefix) for token in tokens]
        if not all(tokens):
            for row, token in zip(rows, tokens, strict=True):
                if not token:
                    source.record_repair("empty tokens read as a space", row.line)
            tokens = [token or " " for token in tokens]
        record = Record(
            rows[0].line, tokens=tokens, starts_document=self._starts_document
        )
        if not source.options.annotated:
            record.rows, record.lines_before = rows, self._preceding_lines
            return record
        line_numbers = [row.line for row in rows]
        try:
            tags = decode_tag_ids(layout.list_tags(rows), source.options)
            record.spans = self._tag_reader.decode_spans(tags, line_numbers)
            for index in layout.nested_tag_columns:
                # The cell of an unused layer may be missing, empty, "_" or "-".
                cells = ("".join(row.cells[index : index + 1]) for row in rows)
                tags = [cell if cell.strip("_-") else "O" for cell in cells]
                record.spans += self._tag_reader.decode_spans(tags, line_numbers)
        except InvalidTagError as error:
            return source.make_error(rows[error.position].line, str(error))
        return record
