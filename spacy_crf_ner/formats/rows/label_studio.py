"""Converts Label Studio's exports: nested JSON, and the flat JSON-MIN and CSV."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

from ...errors import format_names
from .. import field_aliases
from ..source import Source
from ..spans import is_same_text
from .fields import NumberedRow

_METADATA_KEYS = ("annotation_id", "annotator", "created_at", "updated_at", "lead_time")
# Regions of these controls have offsets relative to an HTML node or a paragraph.
_UNSUPPORTED_CONTROLS = ("hypertextlabels", "paragraphlabels")


class _Task(NamedTuple):
    line_number: int
    texts: dict[str, str]
    # Regions keyed by target name ("to_name") in nested exports, and by control name in
    # flat exports.
    regions: dict[str, list[dict[str, Any]]]
    id: object


def is_task(row: dict[str, Any]) -> bool:
    """Return whether `row` is a nested task: its "data" object has a string value."""
    data = row.get("data")
    return type(data) is dict and str in map(type, data.values())


def _get_string_fields(fields: dict[str, Any]) -> dict[str, str]:
    return {key: value for key, value in fields.items() if type(value) is str}


def extract_texts(task: dict[str, Any]) -> dict[str, str]:
    """Return the string fields of `task["data"]`.

    A single field whose name is not a text alias is renamed to "text".
    """
    texts = _get_string_fields(task["data"])
    if len(texts) == 1 and not field_aliases.find_matching_keys(
        texts, field_aliases.TEXT
    ):
        return {"text": texts.popitem()[1]}
    return texts


def is_match(rows: list[dict[str, Any]]) -> bool:
    """Return whether `rows` are a nested or flat Label Studio export."""
    text_aliases = field_aliases.TEXT + field_aliases.TOKEN
    return any(
        (is_task(row) and not field_aliases.find_matching_keys(row, text_aliases))
        or {"annotation_id", "annotator"} <= row.keys()
        for row in rows
    ) and not field_aliases.find_matching_keys(rows[0], field_aliases.START)


def convert_rows(source: Source, rows: list[NumberedRow]) -> Iterator[NumberedRow]:
    """Yield a row with "text" and "spans" per annotated text, ignoring predictions."""
    is_nested = any(is_task(row) for _, row in rows)
    tasks = list((_iter_nested_tasks if is_nested else _iter_flat_tasks)(source, rows))
    if tag_column := source.options.tag_column:
        controls = {
            region["from_name"]
            for task in tasks
            for regions in task.regions.values()
            for region in regions
        }
        if tag_column not in controls:
            raise source.make_error(
                None,
                f"`tag_column` {tag_column!r} is not one of the controls "
                f"{sorted(controls)}.",
            )
    text_keys = _match_text_keys(source, tasks)
    annotated_keys = list(dict.fromkeys(text_keys.values()))
    for line_number, texts, regions_by_name, task_id in tasks:
        for key in annotated_keys or [_select_text_key(source, line_number, texts)]:
            spans = [
                _convert_region(region)
                for name, regions in regions_by_name.items()
                for region in regions
                if text_keys[name] == key and tag_column in (None, region["from_name"])
            ]
            if key in texts or spans:
                row = {"id": task_id, "text": texts.get(key), "spans": spans}
                yield line_number, row


def _iter_nested_tasks(source: Source, rows: list[NumberedRow]) -> Iterator[_Task]:
    for line_number, row in rows:
        try:
            annotations = row.get("annotations") or row.get("completions") or []
            submitted = [item for item in annotations if not item.get("was_cancelled")]
            if annotation := _select_annotation(source, line_number, submitted):
                regions = defaultdict(list)
                for result in annotation["result"]:
                    value = result.get("value", {})
                    if _is_region(source, line_number, value):
                        control = {"from_name": str(result.get("from_name"))}
                        regions[str(result.get("to_name"))].append(value | control)
                texts = _get_string_fields(row["data"])
                yield _Task(line_number, texts, regions, row.get("id"))
        except (AttributeError, KeyError, TypeError) as error:
            message = f"the Label Studio task is malformed ({error!r})."
            raise source.make_error(line_number, message) from None


def _iter_flat_tasks(source: Source, rows: list[NumberedRow]) -> Iterator[_Task]:
    """Group `rows` by task. There is one row per annotation or unannotated task."""
    controls = {key for _, row in rows for key in row if type(row[key]) is list}
    rows_by_task = defaultdict(list)
    for line_number, row in rows:
        for key, value in row.items():
            is_unparsed_list = type(value) is str and value.lstrip()[:1] == "["
            if is_unparsed_list and (key in controls or '"start"' in value):
                raise source.make_error(line_number, f"{key!r} is not valid JSON.")
        texts = {
            k: v for k, v in _get_string_fields(row).items() if k not in _METADATA_KEYS
        }
        text_keys = field_aliases.find_matching_keys(texts, field_aliases.TEXT)
        task_key = repr((row.get("id", line_number), [texts[k] for k in text_keys]))
        task = _Task(line_number, texts, {}, row.get("id"))
        rows_by_task[task_key].append((row, task))
    for entries in rows_by_task.values():
        submitted = [
            row
            for row, _ in entries
            if row.get("annotation_id") not in (None, "")
            and row.get("was_cancelled") not in (True, "True")
        ]
        first_line = entries[0][1].line_number
        if annotation := _select_annotation(source, first_line, submitted):
            task = next(task for row, task in entries if row is annotation)
            for control, values in annotation.items():
                if regions := [
                    value | {"from_name": control}
                    for value in (values if type(values) is list else ())
                    if _is_region(source, task.line_number, value)
                ]:
                    task.regions[control] = regions
            yield task


def _select_annotation(
    source: Source, line_number: int, annotations: list[dict[str, Any]]
) -> dict | None:
    """Return the last ground-truth annotation, else the last annotation, else None."""
    if not annotations:
        source.record_repair("cancelled or unannotated tasks left out", line_number)
        return None
    if len(annotations) > 1:
        source.record_repair(
            "tasks with several annotations (the ground truth or the last is used)",
            line_number,
        )
    ground_truths = [item for item in annotations if item.get("ground_truth") is True]
    return (ground_truths or annotations)[-1]


def _is_region(source: Source, line_number: int, value: Any) -> bool:
    """Return whether `value` is a labelled span, not a relation or per-span choice."""
    if type(value) is not dict or "start" not in value:
        return False
    if "startOffset" in value or any(key in value for key in _UNSUPPORTED_CONTROLS):
        raise source.make_error(
            line_number,
            "a span was drawn on HTML or paragraphs, so its offsets don't index the "
            "text. Annotate the plain text, with Label Studio's Text tag.",
        )
    return "labels" in value or "taxonomy" in value


def _convert_region(region: dict[str, Any]) -> dict[str, Any]:
    labels = region.get("labels")
    match region:
        case {"taxonomy": [*paths]}:
            labels = ["/".join(map(str, p)) if type(p) is list else p for p in paths]
    span = {key: region.get(key) for key in ("start", "end", "text")}
    return span | {"labels": labels or []}


def _match_text_keys(source: Source, tasks: list[_Task]) -> dict[str, str]:
    """Map each key of `_Task.regions` to the text field that matches most quotes."""
    votes: dict[str, dict[str, int]] = defaultdict(lambda: defaultdict(int))
    for task in tasks:
        for name, regions in task.regions.items():
            for key, text in task.texts.items():
                votes[name][key] += sum(_matches_quote(r, text) for r in regions)
    text_keys: dict[str, str] = {}
    for task in tasks:
        for name in task.regions.keys() - text_keys.keys():
            max_votes = max(votes[name].values(), default=0)
            candidates = {
                key: task.texts.get(key, "")
                for key, count in votes[name].items()
                if count == max_votes
            }
            if name in candidates and not source.options.text_column:
                text_keys[name] = name
            else:
                text_keys[name] = _select_text_key(source, task.line_number, candidates)
    return dict(sorted(text_keys.items()))


def _matches_quote(region: dict[str, Any], text: str) -> bool:
    match region:
        case {"start": int(start), "end": int(end), "text": str(quote)}:
            return is_same_text(quote, text[start:end])
    return False


def _select_text_key(source: Source, line_number: int, texts: dict[str, str]) -> str:
    aliases = field_aliases.select_aliases(
        source.options.text_column, field_aliases.TEXT
    )
    named_keys = field_aliases.find_matching_keys(texts, aliases)
    if not named_keys and len(texts) != 1:
        raise source.make_error(
            line_number,
            f"the text could be in any of {format_names(texts)}. "
            "Choose with `text_column`.",
        )
    return (named_keys or list(texts))[0]
