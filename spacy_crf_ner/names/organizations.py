"""Joins the mentions of each organization and of each place in a text.

Unlike a person's name, these are never matched by a subset of their words, because
"New York" is not "New York Times", and "Sudan" is not "South Sudan".
"""

from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from ..tokens.name_types import NameType
from .acronyms import (
    WELL_KNOWN_KEYS,
    WELL_KNOWN_NAMES,
    get_acronym_letters,
    is_acronym,
    is_definition,
    is_parenthesis,
    list_acronyms,
)
from .languages import list_nominatives
from .mentions import Mention, get_mention_type
from .organization_names import (
    OrganizationName,
    follows_article,
    parse_organization_name,
    strip_capitalized_article,
)
from .spelling import select_spelling


class _Key(NamedTuple):
    """The type of a mention and its `OrganizationName.key`."""

    type: NameType | None
    name: str


# A short form, and a fuller form that it can refer to.
type _Link = tuple[_Key, _Key]


def resolve_organizations(
    text: str, spellings: dict[Mention, str], language: str
) -> dict[Mention, str]:
    """Return the canonical name of each mention in `spellings`, given in text order."""
    index = _NameIndex(text, spellings, language)
    # In order of precedence. A form is resolved by the first rule that links it.
    for links in (
        index.iter_defined_acronyms(),
        index.iter_well_known_names(),
        index.iter_articles(),
        index.iter_inflections(),
        index.iter_legal_forms(),
        index.iter_acronyms(),
    ):
        index.add_links(links)
    return index.get_canonical_names()


class _NameIndex:
    """The distinct names of a text, as a forest whose roots are the fullest forms."""

    def __init__(self, text: str, spellings: dict[Mention, str], language: str) -> None:
        self._text, self._language = text, language
        self._mentions: list[tuple[Mention, _Key, OrganizationName]] = []
        counts: defaultdict[_Key, Counter[str]] = defaultdict(Counter)
        by_spelling = {}
        for mention, spelling in spellings.items():
            name = parse_organization_name(spelling, language)
            key = _Key(get_mention_type(mention.label), name.key)
            self._mentions.append((mention, key, name))
            counts[key][name.spelling] += 1
            by_spelling[name.spelling] = name
        self._names = {k: by_spelling[select_spelling(c)] for k, c in counts.items()}
        self._parents: dict[_Key, _Key] = {}
        self._ambiguous_keys: set[_Key] = set()

    def get_canonical_names(self) -> dict[Mention, str]:
        names = {key: self._names[self._find_root(key)].spelling for key in self._names}
        return {mention: names[key] for mention, key, _ in self._mentions}

    def add_links(self, links: Iterator[_Link]) -> None:
        """Link each unresolved short form that has exactly one fuller form."""
        targets: defaultdict[_Key, set[_Key]] = defaultdict(set)
        for short, full in links:
            if short in self._names and full in self._names:
                targets[short].add(full)
        for short, keys in targets.items():
            if short in self._parents or short in self._ambiguous_keys:
                continue
            roots = set(map(self._find_root, keys)) - {short}
            if len(roots) == 1:
                self._parents[short] = roots.pop()
            elif roots:
                self._ambiguous_keys.add(short)

    def _find_root(self, key: _Key) -> _Key:
        path = []
        while key in self._parents:
            path.append(key)
            key = self._parents[key]
        self._parents |= dict.fromkeys(path, key)
        return key

    def iter_defined_acronyms(self) -> Iterator[_Link]:
        """Link "Name (ACRONYM)" and "ACRONYM (Name)", as one mention or two."""
        for _, key, name in self._mentions:
            if name.acronym:
                acronym = parse_organization_name(name.acronym, self._language)
                if is_definition(name, acronym):
                    yield _Key(key.type, acronym.key), key
        for pair in pairwise(self._mentions):
            if not is_parenthesis(self._text, pair[0][0].end, pair[1][0].start):
                continue
            for (_, key, name), (_, short, acronym) in pair, pair[::-1]:
                if is_acronym(name) or not is_acronym(acronym):
                    continue
                # A place is often followed by an unrelated code: "Atlanta (AP)".
                is_organization = key.type == short.type == NameType.organization
                if get_acronym_letters(acronym) in list_acronyms(name) or (
                    is_organization and is_definition(name, acronym)
                ):
                    yield short, key

    def iter_well_known_names(self) -> Iterator[_Link]:
        """Link the names in each row of `WELL_KNOWN_NAMES`, whatever their types."""
        keys = [key for key in self._names if key.name in WELL_KNOWN_KEYS]
        for row in WELL_KNOWN_NAMES if len(keys) > 1 else ():
            present = [key for name in row for key in keys if key.name == name]
            yield from ((key, present[0]) for key in present[1:])

    def iter_articles(self) -> Iterator[_Link]:
        """Link "La France" at the start of a sentence to "la France"."""
        links = [
            (key, _Key(key.type, parse_organization_name(rest, self._language).key))
            for key, name in self._names.items()
            if (rest := strip_capitalized_article(name.spelling))
        ]
        if links:
            keys_with_article = {
                key
                for mention, key, name in self._mentions
                if name.has_article or follows_article(self._text, mention.start)
            }
            yield from (link for link in links if link[1] in keys_with_article)

    def iter_inflections(self) -> Iterator[_Link]:
        """Link "Deutschlands" to "Deutschland"."""
        for key, name in self._names.items():
            if nominatives := list_nominatives(name.words, self._language):
                for words in () if is_acronym(name) else nominatives:
                    yield key, _Key(key.type, "".join(words))

    def iter_legal_forms(self) -> Iterator[_Link]:
        """Link "Apple" to "Apple Inc."."""
        for key, name in self._names.items():
            if key.type == NameType.organization and name.base_words != name.words:
                yield _Key(key.type, "".join(name.base_words)), key

    def iter_acronyms(self) -> Iterator[_Link]:
        """Link "WHO" to "World Health Organization"."""
        acronym_keys = {
            (key.type, get_acronym_letters(name)): key
            for key, name in self._names.items()
            if key.name not in WELL_KNOWN_KEYS and is_acronym(name)
        }
        for key, name in self._names.items() if acronym_keys else ():
            for letters in () if is_acronym(name) else list_acronyms(name):
                if short := acronym_keys.get((key.type, letters)):
                    yield short, key
