"""Selects the field of a file's rows that contains the entity annotation."""

from typing import Any

from ...errors import MissingAnnotationError
from .. import field_aliases
from ..source import Source
from ..tags import has_prefixes, is_tag, is_unambiguous_tag, split_tags
from .mentions import has_mentions_in_text, is_entity_field_name
from .span_fields import contains_spans, has_labelled_offsets, iter_spans


def extract_tags(value: Any) -> list[str]:
    """Return the strings in `value` if it is a list, or its words if it is a string."""
    if type(value) is list:
        return [tag for tag in value if type(tag) is str]
    return split_tags(value) if type(value) is str else []


def select_annotation_field(source: Source, rows: list[dict[str, Any]]) -> str | None:
    """Select the annotation field by `tag_column`, or else by field names and values.

    Returns:
        The field's key, or None if there are no `rows` or they have only an "answer".

    Raises:
        InputError: If no field, or more than one, could be the annotation.
    """
    keys = list(dict.fromkeys(key for row in rows for key in row))
    if not rows:
        return None
    if tag_column := source.options.tag_column:
        aliases = [field_aliases.normalize_name(tag_column)]
        if not (matching_keys := field_aliases.find_matching_keys(keys, aliases)):
            message = f"`tag_column` {tag_column!r} is not one of the fields {keys}."
            raise source.make_error(None, message)
        return matching_keys[0]
    named_keys = field_aliases.find_matching_keys(keys, field_aliases.ANNOTATION)
    candidates = _find_candidates(keys, named_keys, rows)
    if (
        len(candidates) > 1
        and field_aliases.normalize_name(candidates[0])
        not in field_aliases.UNAMBIGUOUS_ANNOTATION
    ):
        choices = " or ".join(map(repr, candidates))
        message = f"the entities could be in {choices}. Choose with `tag_column`."
        raise source.make_error(None, message)
    if not (candidates or named_keys or any("answer" in row for row in rows)):
        raise MissingAnnotationError(
            source.name,
            1,
            f"none of the fields {keys} contains tags or spans. Select one with "
            '`tag_column`, or add spans, as in "entities": [[0, 3, "PER"]].',
        )
    if named_keys and not candidates:
        # A document class, such as "positive", must not be read as a bare label.
        for row in rows:
            if type(value := row.get(named_keys[0])) is not list and value:
                raise source.make_error(
                    None,
                    f"the field {named_keys[0]!r} contains {value!r:.60}, which is not "
                    "tags or spans.",
                )
    if named_keys and not candidates and _has_unlabelled_mentions(named_keys[0], rows):
        raise source.make_error(
            None,
            f"the field {named_keys[0]!r} lists entity strings without labels. Group "
            'them by label, as in {"PER": ["Ann"]}.',
        )
    return next(iter(candidates or named_keys), None)


def _find_candidates(
    keys: list[str], named_keys: list[str], rows: list[dict[str, Any]]
) -> list[str]:
    """Return the `keys` whose values are tags or spans, preferring `named_keys`."""
    candidates = [
        key
        for key in named_keys
        if any(_is_possible_annotation(row.get(key)) for row in rows)
    ]
    candidates = candidates or [
        key
        for key in keys
        if not field_aliases.find_matching_keys([key], field_aliases.NON_ANNOTATION)
        and any(_is_definite_annotation(row.get(key)) for row in rows)
    ]
    candidates = candidates or [
        key
        for key in filter(is_entity_field_name, keys)
        if any(has_mentions_in_text(iter_spans(row.get(key)), row) for row in rows)
    ]
    # If both spans and tags are present, the tags are redundant.
    span_keys = [
        k for k in candidates if any(contains_spans(row.get(k)) for row in rows)
    ]
    return span_keys or candidates


def _has_unlabelled_mentions(key: str, rows: list[dict[str, Any]]) -> bool:
    """Return whether the first non-empty `key` value has only substrings of its row."""
    row = next((row for row in rows if row.get(key)), {})
    texts = [value for value in row.values() if type(value) is str]
    strings = extract_tags(row.get(key))
    return bool(strings) and all(any(s in text for text in texts) for s in strings)


def _is_possible_annotation(value: Any) -> bool:
    """Return whether `value` contains spans, tag IDs, an O tag or a prefixed tag."""
    has_tag_ids = type(value) is list and any(type(tag) is int for tag in value)
    tags = extract_tags(value)
    return contains_spans(value) or has_tag_ids or "O" in tags or has_prefixes(tags)


def _is_definite_annotation(value: Any) -> bool:
    """Return whether `value` has labelled offsets, or consists only of valid tags."""
    if contains_spans(value):
        return has_labelled_offsets(value)
    tags = extract_tags(value)
    return any(map(is_unambiguous_tag, tags)) and all(map(is_tag, tags))
