"""Reads CoNLL-style files, CoNLL-U, and spreadsheets with one token per row."""

from collections.abc import Callable
from itertools import chain, islice

from ..record import Format, ParsedFile, Row
from ..source import SAMPLE_LINE_COUNT, Source
from ..tables.grid import Grid, find_grid
from ..tags import TagReader
from .layout import CONLLU_WIDTH, ColumnLayout, detect_layout
from .prose import is_prose
from .ragged_rows import RaggedRowMerger
from .row_buffer import RowBuffer, trim_row
from .sentences import SentenceReader

_SUFFIXES = (".conll", ".conllu", ".iob", ".iob2", ".bio", ".bmes")


def _is_column_file(source: Source) -> bool:
    grid, options = source.get_cached(find_grid), source.options
    if grid.header or (grid.has_sequences and not grid.is_token_per_row):
        return grid.is_token_per_row
    if source.suffix in _SUFFIXES and grid.rows:
        return True
    is_declared = options.tag_column or options.tag_names
    if grid.is_token_per_row and (is_declared or not is_prose(grid)):
        return True
    # CoNLL-U stores the tag among the MISC features, as in "SpaceAfter=No|NER=B-PER".
    return options.annotated and any(
        len(row.cells) == CONLLU_WIDTH and "=" in row.cells[-1] for row in grid.rows
    )


def _read_column_file(source: Source) -> ParsedFile:
    grid = source.get_cached(find_grid)
    return read_columns(source, grid, f"{grid.dialect} columns")


def read_columns(
    source: Source,
    grid: Grid,
    format_name: str,
    get_layout: Callable[[Grid, list[Row]], ColumnLayout] = detect_layout,
) -> ParsedFile:
    """Read a table with one token per row as sentence records.

    Args:
        source: The file that `grid` was read from.
        grid: The table's dialect, header and rows.
        format_name: The start of the file's description.
        get_layout: Infers the column roles, from all rows of annotated data and from
            the first `SAMPLE_LINE_COUNT` rows otherwise.

    Raises:
        InputError: If the token or tag column is missing or ambiguous.
    """
    is_annotated, rows = source.options.annotated, grid.iter_body_rows()
    if is_annotated and grid.is_line_based:
        sample, rows = RowBuffer.from_lines(grid), iter(())
    else:
        sample_size = None if is_annotated else SAMPLE_LINE_COUNT
        sample = RowBuffer.from_rows(islice(rows, sample_size))
    merger = RaggedRowMerger(grid, sample.shared_rows)
    if 0 < merger.width < sample.max_width:
        sample = RowBuffer.from_rows(merger.iter_merged_rows(sample), trim=False)
    layout = get_layout(grid, sample.shared_rows)
    if is_annotated:
        _validate_tag_column(grid, layout, sample)
    tag_reader = TagReader(source, layout.is_prefixed or bool(source.options.tag_names))

    def describe_file() -> str:
        description = "CoNLL-U" if layout.is_conllu else format_name
        description += f", tokens in column {layout.token_column + 1}"
        if layout.tag_column is None or not is_annotated:
            return description
        indices = layout.tag_column, *layout.nested_tag_columns
        noun = "columns" if len(indices) > 1 else "column"
        column_numbers = ", ".join(str(index + 1) for index in indices)
        return f"{description}, {tag_reader.scheme} tags in {noun} {column_numbers}"

    column_names = [f"column_{index + 1}" for index in range(layout.width)]
    column_names[min(layout.token_column, layout.width - 1)] = "token"
    column_names = grid.header.cells if grid.header else column_names
    all_rows = chain(sample, merger.iter_merged_rows(map(trim_row, rows)))
    records = SentenceReader(grid, layout, tag_reader).iter_records(all_rows)
    return ParsedFile(records, describe_file, column_names, grid.dialect.delimiter)


def _validate_tag_column(grid: Grid, layout: ColumnLayout, rows: RowBuffer) -> None:
    """Raise `InputError` if there is no tag column, or row 1 may be a header."""
    if layout.tag_column is None:
        raise grid.source.make_error(
            grid.rows[0].line if grid.rows else None,
            "no column has tags such as O and B-PER. Select one with `tag_column`.",
        )
    if not (grid.header or layout.is_prefixed):
        tags = layout.list_tags(rows.shared_rows)
        if (
            tags
            and tags[0] not in ("O", "")
            and tags.count(tags[0]) == 1 < len(tags) // 20
        ):
            raise grid.source.make_error(
                next(iter(rows)).line,
                f"{tags[0]!r} occurs only here. If this row is a header, delete it or "
                "name its columns with `text_column` and `tag_column`.",
            )


COLUMNS = Format("columns", _is_column_file, _read_column_file)
