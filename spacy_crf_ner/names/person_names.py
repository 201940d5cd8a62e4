"""Parses a person's name, and lists the shorter forms that can refer to it."""

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import product
from typing import NamedTuple

import regex

from .spelling import (
    PARSE_CACHE_SIZE,
    Words,
    fold_spelling,
    strip_possessive,
    strip_punctuation,
)
from .titles import Title, split_title

_WORD = regex.compile(r"[\p{L}\p{N}][\p{L}\p{N}\p{Mark}']*")
_POST_NOMINALS = re.compile(
    r"(?:,? (?:[QK]\.?C|M\.?E?P|Ph\.?D|M\.?D|Esq|[OMCK]BE)\.?)+$"
)
_GENERATION = re.compile(
    r",? ((?i:jn?r|sn?r|junior|senior)|(?=[IVX]{2})X{0,2}(?:IX|IV|V?I{0,3}))\.?$"
)
_GENERATION_ALIASES = {"jnr": "jr", "junior": "jr", "snr": "sr", "senior": "sr"}
_NICKNAME = re.compile(r""" ["“'(](\w+)["”')](?= \w)""")
_PARTICLES = {
    *("af", "al", "av", "bin", "da", "das", "de", "del", "della", "den", "der", "di"),
    *("do", "dos", "du", "el", "ibn", "la", "le", "st", "ten", "ter", "van", "von"),
}
_CHINESE_NAME = regex.compile(r"\p{Han}{2,3}")
# The number of short forms is exponential in the number of given names.
_MAX_GIVEN_NAMES = 4


class NameKey(NamedTuple):
    """The identity of a name, which all of its spellings share.

    Attributes:
        words: Given names first. A hyphen separates words, and an initial is a word.
        generation: "jr", "sr", a Roman numeral, or "".
    """

    words: Words
    generation: str = ""


class PersonName(NamedTuple):
    """A parsed mention. `spelling` has the given names first, and no titles."""

    key: NameKey
    spelling: str
    title: Title | None
    nickname: str | None


@lru_cache(maxsize=PARSE_CACHE_SIZE)
def parse_person_name(spelling: str, language: str) -> PersonName:
    """Parse the cleaned text of a mention."""
    name = strip_possessive(strip_punctuation(spelling.removeprefix("the ")))
    name, title = split_title(name, language)
    name = _POST_NOMINALS.sub("", name)
    generation = suffix = ""
    if match := _GENERATION.search(name):
        name, suffix = name[: match.start()], match[0]
        generation = _GENERATION_ALIASES.get(match[1].lower(), match[1].lower())
    name = _move_surname_last(name)
    match = _NICKNAME.search(name)
    nickname = fold_spelling(match[1]) if match else None
    words = _split_words(_NICKNAME.sub("", name)) or (spelling,)
    return PersonName(NameKey(words, generation), name + suffix, title, nickname)


def is_initial(word: str) -> bool:
    """Return whether the folded `word` is one letter of a script that has case."""
    return len(word) == 1 and word.islower()


def list_surnames(words: Words) -> list[Words]:
    """Return the last word of a full name, with and without each of its particles."""
    start = len(words) - 1
    while start > 1 and words[start - 1] in _PARTICLES:
        start -= 1
    return [words[index:] for index in range(max(start, 1), len(words))]


def list_short_forms(name: PersonName) -> set[NameKey]:
    """Return the keys of the names that can refer to `name`, including its own."""
    words, generation = name.key
    forms = {words, *_iter_partial_names(words), *_iter_abbreviations(words)}
    if name.nickname:
        forms |= {
            (name.nickname,),
            *((name.nickname, *s) for s in list_surnames(words)),
        }
    keys = {NameKey(form, generation) for form in forms}
    # A full name without "Jr." usually refers to the parent, so it is not a short form.
    return keys | {NameKey(form) for form in forms if len(form) == 1}


def _move_surname_last(name: str) -> str:
    """Convert "Surname, Given" to "Given Surname"."""
    surname, _, given_names = name.partition(", ")
    words = given_names.split()
    is_inverted = (
        0 < len(words) <= _MAX_GIVEN_NAMES
        and "," not in given_names
        and sum(word.lower() not in _PARTICLES for word in surname.split()) <= 2
        and all(word[0].isupper() or word in _PARTICLES for word in words)
    )
    return f"{given_names} {surname}" if is_inverted else name


def _split_words(name: str) -> Words:
    words = _WORD.findall(name)
    # Initials without periods, as in "JK Rowling". "LEE Smith" has three letters.
    if len(words) > 1 and words[0].isupper() and not name.isupper():
        has_vowel = any(letter in "AEIOUY" for letter in words[0])
        if len(words[0]) <= (2 if has_vowel else 3):
            words[:1] = words[0]
    return tuple(map(fold_spelling, words))


def _iter_partial_names(words: Words) -> Iterator[Words]:
    """Yield the first word, the surnames, and each sequence of trailing words."""
    if len(words) == 1:
        if _CHINESE_NAME.fullmatch(words[0]):
            yield (words[0][0],)
        return
    # The first of two surnames is often the main one: Castro Ruz, Lula da Silva.
    first_surname = words[-len(list_surnames(words)[0]) - 1]
    for word in words[0], first_surname, words[-1]:
        if not is_initial(word) and word not in _PARTICLES:
            yield (word,)
    yield from (words[i:] for i in range(1, len(words)) if not is_initial(words[i]))


def _iter_abbreviations(words: Words) -> Iterator[Words]:
    """Yield the forms that omit trailing given names, or reduce any to initials."""
    if len(words) == 1 or is_initial(words[-1]):
        return
    for surname in list_surnames(words):
        given_names = words[: -len(surname)][:_MAX_GIVEN_NAMES]
        for count in range(1, len(given_names) + 1):
            for given in product(*({word, word[0]} for word in given_names[:count])):
                yield *given, *surname
            yield *surname, *(word[0] for word in given_names[:count])
    if len(words) > 2 and not is_initial(words[-2]):
        # A double surname, as in "G. García Márquez".
        yield words[0][0], *words[-2:]
    if not is_initial(words[0]):
        yield tuple(word[0] for word in words)
