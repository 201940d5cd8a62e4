"""Joins the mentions of each person in a text."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field

from .languages import list_nominatives
from .mentions import Mention
from .person_names import (
    NameKey,
    PersonName,
    is_initial,
    list_short_forms,
    parse_person_name,
)
from .spelling import select_spelling
from .titles import Gender, Title, attach_title, find_adjacent_title

# A form that more people share is ambiguous without comparing their genders, which
# keeps the time linear.
_MAX_CANDIDATES = 20
# The last letters of feminine given names in the Slavic languages.
_FEMININE_ENDINGS = "a", "а", "я"


@dataclass(slots=True, eq=False)
class _Person:
    name: str
    key: NameKey
    gender: Gender | None


@dataclass(slots=True)
class _Form:
    """The mentions that have the same `NameKey`.

    Attributes:
        name: The first mention.
        titles: The first title of each gender.
        canonical_names: The result for each gender, with None for untitled mentions.
    """

    name: PersonName
    spellings: Counter[str] = field(default_factory=Counter)
    titles: dict[Gender, Title] = field(default_factory=dict)
    canonical_names: dict[Gender | None, str] = field(default_factory=dict)


def resolve_people(
    text: str, spellings: dict[Mention, str], language: str
) -> dict[Mention, str]:
    """Return the canonical name of each mention in `spellings`."""
    forms: dict[NameKey, _Form] = {}
    parsed = []
    for mention, spelling in spellings.items():
        name = parse_person_name(spelling, language)
        if not (form := forms.get(name.key)):
            form = forms[name.key] = _Form(name)
        form.spellings[name.spelling] += 1
        title = name.title or find_adjacent_title(text, *mention[:2], language)
        if title:
            form.titles.setdefault(title.gender, title)
        parsed.append((mention, form, title.gender if title else None))

    def rank_form(key: NameKey) -> tuple:
        """Order each form after all forms that it can be short for."""
        spelled_words = [word for word in key.words if not is_initial(word)]
        return (
            -len(spelled_words),
            -len(key.words),
            not key.generation,
            any(other in forms for other in _list_nominative_keys(key, language)),
            is_initial(key.words[-1]),
            -sum(map(len, spelled_words)),
        )

    index = _PersonIndex(language)
    for key in sorted(forms, key=rank_form):
        index.resolve_form(forms[key])
    return {mention: form.canonical_names[gender] for mention, form, gender in parsed}


def _list_nominative_keys(key: NameKey, language: str) -> list[NameKey]:
    # Only a woman's surname is left uninflected: "Ivana Horvat" is not "Ivan Horvat".
    return [
        NameKey(words, key.generation)
        for words in list_nominatives(key.words, language)
        if words[-1] != key.words[-1] or words[0].endswith(_FEMININE_ENDINGS)
    ]


class _PersonIndex:
    """The people found so far, indexed by every form that can refer to them."""

    def __init__(self, language: str) -> None:
        self._language = language
        self._people: defaultdict[NameKey, list[_Person]] = defaultdict(list)

    def resolve_form(self, form: _Form) -> None:
        """Set `form.canonical_names`, and add any person that only `form` names."""
        spelling = select_spelling(form.spellings)
        candidates = self._find_candidates(form.name.key, spelling)
        if candidates is None:
            form.canonical_names = dict.fromkeys([None, *form.titles], spelling)
            return
        # With "Mr Smith" and "Mrs Smith", either could be a person of unknown gender.
        is_shared = len(form.titles) > 1 or Gender.both in form.titles
        new_people = []
        for gender, title in form.titles.items():
            matches = [p for p in candidates if p.gender in (None, gender)]
            if len(matches) == 1 and (matches[0].gender or not is_shared):
                matches[0].gender = gender
                form.canonical_names[gender] = matches[0].name
                continue
            keeps_title = is_shared or (candidates and title.is_in_mention)
            name = attach_title(spelling, title) if keeps_title else spelling
            form.canonical_names[gender] = name
            if is_shared or not matches:
                new_people.append(self._add_person(name, form, gender))
        candidates += new_people
        if not candidates:
            self._add_person(spelling, form, None)
        is_unique = len(candidates) == 1 and not is_shared
        form.canonical_names[None] = candidates[0].name if is_unique else spelling

    def _find_candidates(self, key: NameKey, spelling: str) -> list[_Person] | None:
        """Return the people that `key` can refer to, or None if there are too many."""
        keys = [key]
        if len(key.words) == 1 and spelling.isupper():
            # Initials without periods, as in "JFK".
            keys.append(NameKey(tuple(key.words[0])))
        keys += _list_nominative_keys(key, self._language)
        groups = {other: self._people.get(other, ()) for other in keys}
        if any(len(people) > _MAX_CANDIDATES for people in groups.values()):
            return None
        candidates = (
            person
            for other, people in groups.items()
            for person in people
            # An inflected given name is often another name: Ivan and Ivana.
            if len(other.words) > 1 or other == key or _has_surname(person, other)
        )
        return list(dict.fromkeys(candidates))

    def _add_person(self, name: str, form: _Form, gender: Gender | None) -> _Person:
        person = _Person(name, form.name.key, gender)
        for key in list_short_forms(form.name):
            self._people[key].append(person)
        return person


def _has_surname(person: _Person, surname: NameKey) -> bool:
    return len(person.key.words) > 1 and person.key.words[-1:] == surname.words
