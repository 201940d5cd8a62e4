"""Assigns a canonical name to each mention of a text, by the rules of its type."""

from collections.abc import Iterable

from ..tokens.name_types import NameType
from .languages import infer_language
from .mentions import Mention, get_mention_type, is_numeric_label
from .organizations import resolve_organizations
from .people import resolve_people
from .spelling import clean_text

# A mention of over 200 characters is not parsed, which bounds the time for each.
_MAX_NAME_LENGTH = 200


def resolve_names(
    text: str, mentions: Iterable[Mention], default_language: str
) -> dict[Mention, str]:
    """Return the canonical name of each mention, in time linear in their number.

    Args:
        text: The text that the offsets of `mentions` index.
        mentions: They may overlap or repeat.
        default_language: The language code to use if `text` gives no evidence.
    """
    names: dict[Mention, str] = {}
    people: dict[Mention, str] = {}
    organizations: dict[Mention, str] = {}
    for mention in sorted(mentions):
        spelling = clean_text(text[mention.start : mention.end])
        mention_type = get_mention_type(mention.label)
        if mention_type and spelling and len(spelling) <= _MAX_NAME_LENGTH:
            is_person = mention_type == NameType.person
            (people if is_person else organizations)[mention] = spelling
        elif mention.label and not is_numeric_label(mention.label):
            names[mention] = spelling.removeprefix("the ")
        else:
            names[mention] = spelling
    if people or organizations:
        language = infer_language(text, default_language)
        names |= resolve_people(text, people, language)
        names |= resolve_organizations(text, organizations, language)
    return names
