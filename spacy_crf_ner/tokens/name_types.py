"""Recognizes the labels that any scheme uses for people, organizations and places."""

import re
from enum import StrEnum
from functools import lru_cache


class NameType(StrEnum):
    """A type of name that nearly every labeling scheme has."""

    person = "person"
    organization = "organization"
    location = "location"


_LABELS_BY_TYPE = {
    NameType.person: "per pers person persons people persname",
    NameType.organization: "org organization organisation orgname company corporation",
    NameType.location: "loc location gpe place placename geogname city country",
}
_TYPES_BY_LABEL = {
    label: name_type
    for name_type, labels in _LABELS_BY_TYPE.items()
    for label in labels.split()
}
# An underscore starts a subtype only after Few-NERD's coarse types, because other
# labels use it between words, as in "company_size".
_SUBTYPE = re.compile(
    r"(?:[-./:]|(?:(?<=^person)|(?<=^organization)|(?<=^location))_).*"
)


@lru_cache(maxsize=4096)
def get_name_type(label: str) -> NameType | None:
    """Return the type of `label`, ignoring case and a subtype, as in "person_actor"."""
    return _TYPES_BY_LABEL.get(_SUBTYPE.sub("", label.lower()))
