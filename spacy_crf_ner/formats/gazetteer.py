"""Reads gazetteers: one name per line, a labelled table, or `entity_ruler` patterns."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from ..errors import InputError
from .field_aliases import normalize_name
from .record import ReaderOptions
from .repairs import Repairs
from .rows.json import is_json, iter_json_values
from .source import Source, has_surrogates, open_source
from .tables.dialect import detect_dialect
from .tables.grid import SPREADSHEET_SUFFIXES, is_blank
from .tags import normalize_label

_LABEL_HEADERS = {"label", "type", "tag", "class", "category", "entity_type"}
_NAME_HEADERS = {"name", "names", "text", "pattern", "entity", "term", "phrase"}
_LITERAL_ATTRIBUTES = {"orth", "text", "lower", "norm"}
_PATTERN_EXAMPLE = '{"label": "CITY", "pattern": [{"LOWER": "oslo"}]}'

# A phrase, or the attributes of each token as for spaCy's `Matcher`.
type Pattern = str | list[dict[str, Any]]
# Each entry is (line number, label, pattern). The label is None if the file stem is the
# label.
type GazetteerEntries = Iterator[tuple[int, str | None, Pattern]]


def read_gazetteers(paths: Iterable[Path], repairs: Repairs) -> dict[str, list[str]]:
    """Read gazetteer files, and skip the patterns that are not literal names.

    Returns:
        The names of all files in `paths`, keyed by label.

    Raises:
        InputError: If a file is empty, binary or malformed.
    """
    names_by_label = defaultdict(list)
    for path in paths:
        name_count = 0
        with open_source(path, ReaderOptions(annotated=False), repairs) as source:
            for line_number, label, pattern in iter_patterns(source):
                if name := _get_pattern_text(pattern):
                    names_by_label[label].append(name)
                    name_count += 1
                else:
                    source.record_repair("non-literal patterns skipped", line_number)
            if not name_count:
                raise source.make_error(None, "the file contains no names.")
    return dict(names_by_label)


def is_pattern_file(source: Source) -> bool:
    """Return whether `source` has `entity_ruler` patterns, and not a list of names."""
    return is_json(source) or source.head.lstrip().startswith("{")


def iter_patterns(source: Source) -> Iterator[tuple[int, str, Pattern]]:
    """Yield (line number, label, pattern). Without labels, the file stem is the label.

    Raises:
        InputError: If `source` is binary or malformed.
    """
    stem = source.path.name.partition(".")[0]
    for line_number, label, pattern in _iter_entries(source):
        label = label or stem
        text = label + (_get_pattern_text(pattern) or "")
        if "\0" in text or has_surrogates(text):
            message = "the file is not text. Save it as UTF-8 CSV."
            raise source.make_error(line_number, message)
        if pattern := pattern.strip() if isinstance(pattern, str) else pattern:
            yield line_number, normalize_label(label), pattern


def _iter_entries(source: Source) -> GazetteerEntries:
    if is_pattern_file(source):
        return _iter_pattern_entries(source)
    for delimiter in "\t;," if source.suffix in SPREADSHEET_SUFFIXES else "\t":
        if source.nonblank_lines and all(
            delimiter in line for line in source.nonblank_lines[:5]
        ):
            return _iter_table_entries(source, delimiter)
    if source.suffix in SPREADSHEET_SUFFIXES:
        return _iter_table_entries(source, SPREADSHEET_SUFFIXES[source.suffix])
    return ((line_number, None, line) for line_number, line in source.iter_lines())


def _iter_pattern_entries(source: Source) -> GazetteerEntries:
    for item in iter_json_values(source):
        if isinstance(item, InputError):
            raise item
        line_number, row = item
        match row:
            case {"label": str() | int() as label, "pattern": pattern} if (
                label := str(label).strip()
            ) and _is_pattern(pattern):
                yield line_number, label, pattern
            case _:
                raise source.make_error(
                    line_number,
                    'expected an object with a "label", and a "pattern" that is a '
                    f"string or a list of objects, as in {_PATTERN_EXAMPLE}, but found "
                    f"{row!r:.100}",
                )


def _is_pattern(value: Any) -> bool:
    if type(value) is list:
        return all(type(token) is dict for token in value)
    return type(value) is str


def _get_pattern_text(pattern: Pattern) -> str | None:
    """Return the phrase that `pattern` matches, or None if it isn't a literal."""
    if isinstance(pattern, str):
        return pattern
    words = []
    for token in pattern:
        texts = [token[key] for key in token if key.lower() in _LITERAL_ATTRIBUTES]
        if "op" in map(str.lower, token) or not texts or type(texts[0]) is not str:
            return None
        words.append(texts[0])
    return " ".join(words).strip()


def _iter_table_entries(source: Source, delimiter: str) -> GazetteerEntries:
    dialect, rows = detect_dialect(source, delimiter), []
    for row in dialect.parse_rows(source, source.iter_lines()):
        if isinstance(row, InputError):
            raise row
        if not is_blank(row):
            rows.append((row.line, row.cells))
    if not rows:
        return
    name_index, label_index, has_header = _find_columns(
        source, [row[1] for row in rows]
    )
    column_count = len(rows[0][1])
    for line_number, cells in rows[has_header:]:
        if label_index is None:
            # In a single-column file, an unquoted delimiter is part of the name.
            yield line_number, None, delimiter.join(cells)
        elif len(cells) != column_count or not cells[label_index].strip():
            message = f"expected {column_count} cells with a label in one of them."
            raise source.make_error(line_number, message)
        else:
            yield line_number, cells[label_index].strip(), cells[name_index]


def _find_columns(
    source: Source, rows: list[list[str]]
) -> tuple[int, int | None, bool]:
    """Return the name and label column indices, and whether `rows[0]` is a header."""
    headers = list(map(normalize_name, rows[0]))
    name_indices, label_indices = (
        [index for index, header in enumerate(headers) if header in aliases]
        for aliases in (_NAME_HEADERS, _LABEL_HEADERS)
    )
    if len(headers) == 1:
        return 0, None, bool(name_indices)
    if len(label_indices) == 1 and (len(name_indices) == 1 or len(headers) == 2):
        (label_index,) = label_indices
        return name_indices[0] if name_indices else 1 - label_index, label_index, True
    if len(headers) == 2 and not name_indices:
        # The label column has at most half as many distinct values as the name column.
        left_count, right_count = (len({row[i] for row in rows}) for i in (0, -1))
        if min(left_count, right_count) <= max(left_count, right_count) / 2:
            return int(left_count < right_count), int(left_count > right_count), False
    message = 'the columns are ambiguous. Add a header row with "name" and "label".'
    raise source.make_error(1, message)
