"""Streams the rows of JSON Lines files, and of JSON files with a list of rows."""

import json
import re
from collections.abc import Iterator
from itertools import chain, islice
from typing import Any

from ...errors import InputError
from .. import field_aliases
from ..record import Format, ParsedFile
from ..source import MAX_ROW_LENGTH, Source
from ..tables.text_column import resolve_text_column
from ..values import parse_float
from .fields import Rows, build_text_record
from .label_studio import is_task
from .layouts import read_rows

_SUFFIXES = (".json", ".jsonl", ".ndjson")
_JSON_START = re.compile(r'\s*(\{\s*"|\[\s*(\{\s*"|\[\s*"|".*",\s*\{|\]\s*$))')
_SEPARATORS = re.compile(r"[\s,]*")
# The pair ["text", {...}] is a single row, not a list of rows.
_PAIR_START = re.compile(r'\[\s*"')
_MAX_DEPTH = 100
# Annotated rows have a higher length limit, because spaCy 2's format may store an
# entire corpus in one row.
_MAX_ANNOTATED_ROW_LENGTH = 10 * MAX_ROW_LENGTH

# Each item is a line number and a decoded value, or a syntax error.
type JsonValues = Iterator[tuple[int, Any] | InputError]


def is_json(source: Source) -> bool:
    """Return whether `source` has the suffix or the start of a JSON file."""
    start = "\n".join(line[:200] for line in source.nonblank_lines[:20])
    return bool(start) and bool(source.suffix in _SUFFIXES or _JSON_START.match(start))


def _is_json_lines(source: Source) -> bool:
    first_lines = source.nonblank_lines[:3]
    return any(map(_is_row, first_lines)) and not re.match(
        r"\[\s*([\[{]|$)|\{$", first_lines[0]
    )


def iter_json_values(source: Source) -> JsonValues:
    """Stream the values of JSON Lines, of a JSON array or of concatenated JSON."""
    # Tagging copies all fields to the output, so its decoder preserves float precision
    # and duplicate keys.
    decoder = (
        json.JSONDecoder()
        if source.options.annotated
        else json.JSONDecoder(parse_float=parse_float, object_pairs_hook=_build_object)
    )
    iter_values = _iter_line_values if _is_json_lines(source) else _iter_stream_values
    return iter_values(source, decoder)


def _read_json(source: Source) -> ParsedFile:
    rows = _iter_rows(source, _unwrap_rows(source, iter_json_values(source)))
    rows = resolve_text_column(source, rows, by_row=True)
    return read_rows(source, rows, "JSON Lines" if _is_json_lines(source) else "JSON")


def _build_object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Build a dict from `pairs`, renaming duplicate keys instead of dropping them."""
    if len(fields := dict(pairs)) == len(pairs):
        return fields
    keys, values = zip(*pairs, strict=True)
    return dict(zip(field_aliases.deduplicate_names(keys), values, strict=True))


def _is_row(line: str) -> bool:
    try:
        return _convert_to_row(json.loads(line)) is not None
    except ValueError, RecursionError:
        return False


def _convert_to_row(value: Any) -> dict[str, Any] | None:
    match value:
        case dict():
            return value
        case [str(text), dict(annotation)]:
            return {"text": text, **annotation}  # spaCy 2's training format.
    return None


def _exceeds_max_depth(value: Any) -> bool:
    level = [value]
    for _ in range(_MAX_DEPTH + 1):
        children = [
            v.values() if type(v) is dict else v
            for v in level
            if type(v) in (dict, list)
        ]
        if not children:
            return False
        level = list(chain.from_iterable(children))
    return True


def _unwrap_rows(source: Source, values: JsonValues) -> JsonValues:
    """If `values` is one object without a text field, return the rows that it wraps."""
    first_values = list(islice(values, 2))
    match first_values:
        case [(int(line_number), dict(wrapper))] if not _has_text(source, wrapper):
            row_lists = dict(_iter_row_lists(source, wrapper))
            if len(row_lists) > 1:
                keys = " and ".join(map(repr, row_lists))
                message = (
                    f"both {keys} contain rows. Save each list as a separate file."
                )
                raise source.make_error(line_number, message)
            for key, rows in row_lists.items():
                source.record_repair(
                    f"files of which only {key!r} was read", line_number
                )
                return ((line_number, row) for row in rows if row is not None)
    return chain(first_values, values)


def _has_text(source: Source, row: dict[str, Any]) -> bool:
    if "paragraphs" in row or is_task(row):
        return True
    try:
        return bool(build_text_record(0, row, source.options))
    except ValueError:
        return False


def _iter_row_lists(
    source: Source, wrapper: dict[str, Any], depth: int = 2
) -> Iterator[tuple[str, list]]:
    for key, value in wrapper.items():
        if type(value) is dict and depth > 1:
            yield from _iter_row_lists(source, value, depth - 1)
        elif type(value) is list:
            first_row = _convert_to_row(next(filter(None, value), None))
            if first_row and _has_text(source, first_row):
                yield key, value


def _iter_rows(source: Source, values: JsonValues) -> Rows:
    for item in values:
        if isinstance(item, InputError):
            yield item
            continue
        line_number, value = item
        if not source.options.annotated and _exceeds_max_depth(value):
            # Limit the depth, because tagging copies all fields to the output with a
            # recursive JSON encoder.
            yield source.make_error(
                line_number, f"the JSON is nested over {_MAX_DEPTH} deep."
            )
        elif (row := _convert_to_row(value)) is not None:
            yield line_number, row
        else:
            yield source.make_error(
                line_number, f"expected an object, found {value!r:.60}"
            )


def _create_syntax_error(
    source: Source, line_number: int, error: Exception
) -> InputError:
    if isinstance(error, json.JSONDecodeError):
        context = error.doc[max(error.pos - 30, 0) : error.pos + 1]
        message = f"invalid JSON near {context!r}: {error.msg.removesuffix(' at')}."
        return source.make_error(line_number, message)
    return source.make_error(
        line_number, "the JSON is nested too deeply, or a number has too many digits."
    )


def _iter_line_values(source: Source, decoder: json.JSONDecoder) -> JsonValues:
    for line_number, line in source.iter_lines():
        if line := line.strip():
            try:
                yield line_number, decoder.decode(line.removesuffix(","))
            except (ValueError, RecursionError) as error:
                yield _create_syntax_error(source, line_number, error)


def _iter_stream_values(source: Source, decoder: json.JSONDecoder) -> JsonValues:
    """Stream the items of a JSON array, or concatenated JSON values, from `source`."""
    blocks, text, position, line_number = source.iter_blocks(), "", 0, 1

    def advance_position(index: int) -> None:
        nonlocal position, line_number
        position, line_number = index, line_number + text.count("\n", position, index)

    def extend_buffer(max_length: int = MAX_ROW_LENGTH) -> bool:
        """Double the buffer, so that retries take linear time. Return False at EOF."""
        nonlocal text, position
        parts, buffered_length, added_length = (
            [text[position:]],
            len(text) - position,
            0,
        )
        if buffered_length > max_length:
            raise source.make_length_error(line_number, "the row", max_length)
        while added_length <= min(buffered_length, max_length - buffered_length):
            if (block := next(blocks, None)) is None:
                break
            parts.append(block)
            added_length += len(block)
        if added_length:
            text, position = "".join(parts), 0
        return added_length > 0

    def peek_character() -> str:
        while True:
            advance_position(_SEPARATORS.match(text, position).end())  # type: ignore[union-attr]
            if position < len(text) or not extend_buffer():
                return text[position : position + 1]

    max_length = (
        _MAX_ANNOTATED_ROW_LENGTH if source.options.annotated else MAX_ROW_LENGTH
    )
    in_list = False
    while (character := peek_character()) or in_list:
        if character == "[]"[in_list] and (
            in_list or not _PAIR_START.match(text, position)
        ):
            in_list = not in_list
            advance_position(position + 1)
            continue
        try:
            value, end = decoder.raw_decode(text, position)
        except json.JSONDecodeError as error:
            in_string = error.msg.startswith("Unterminated")
            if in_string and len(text) - error.pos > MAX_ROW_LENGTH:
                raise source.make_length_error(line_number, "a string") from None
            is_truncated = in_string or error.pos > len(text) - 16
            if is_truncated and extend_buffer(max_length):
                continue
            advance_position(max(error.pos, position))
            raise _create_syntax_error(source, line_number, error) from None
        except (ValueError, RecursionError) as error:
            raise _create_syntax_error(source, line_number, error) from None
        yield line_number, value
        advance_position(end)


JSON = Format("json", is_json, _read_json)
