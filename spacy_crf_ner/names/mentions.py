"""The mention type, and the classification of its label."""

import re
from functools import lru_cache
from typing import NamedTuple

from ..tokens.name_types import NameType, get_name_type

# Buildings are named as places are. Few-NERD's labels append a subtype to "building".
_FACILITY_LABELS = "fac", "facility", "building"
_NUMERIC_LABEL = re.compile(
    "age|amount|cardinal|date|datetime|duration|money|num|number|ordinal|percent|"
    "percentage|price|quantity|time"
)


class Mention(NamedTuple):
    """The character offsets and the label of an entity."""

    start: int
    end: int
    label: str


@lru_cache(maxsize=4096)
def get_mention_type(label: str) -> NameType | None:
    """Return the type whose rules apply to `label`, or None if it is not a name."""
    coarse_label = label.lower().replace("_", "-").partition("-")[0]
    if coarse_label in _FACILITY_LABELS:
        return NameType.location
    return get_name_type(label)


def is_numeric_label(label: str) -> bool:
    """Return whether `label` marks a number, a date or an amount."""
    return bool(_NUMERIC_LABEL.fullmatch(label.lower()))
