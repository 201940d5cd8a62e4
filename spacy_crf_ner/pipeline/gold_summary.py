"""Collects the labels, nesting depth and name hashes of the training examples."""

from collections.abc import Sequence
from typing import NamedTuple

from spacy.training import Example

from ..tokens.entities import EntityStore
from .seen_names import hash_name_text
from .skipped_entities import validate_gold


class GoldSummary(NamedTuple):
    """The sorted labels, nesting depth and sorted name hashes of a training set."""

    labels: list[str]
    levels: int
    name_hashes: list[int]


def summarize_gold(
    examples: Sequence[Example], name: str, store: EntityStore
) -> GoldSummary:
    """Validate `examples` with `validate_gold`, and return their summary."""
    levels = validate_gold(examples, name, store)
    labels, names = set(), set()
    for example in examples:
        for entity in store.read(example.reference):
            labels.add(entity.label_)
            names.add(entity.text)
    return GoldSummary(sorted(labels), levels, sorted(set(map(hash_name_text, names))))
