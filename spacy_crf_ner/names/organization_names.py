"""Parses the name of an organization or a place."""

import re
from functools import lru_cache
from typing import NamedTuple

import regex

from .spelling import (
    PARSE_CACHE_SIZE,
    Words,
    fold_spelling,
    strip_possessive,
    strip_punctuation,
)

_WORD = regex.compile(r"[\p{L}\p{N}][\p{L}\p{N}\p{Mark}']*[+#]*|&")
_ARTICLES = "the|der|die|das|dem|den|des|el|la|los|las|le|les|il|lo|gli|i|o|a|os|as|het"
_ARTICLE = re.compile(rf"(?:({_ARTICLES}|de) |(l)' ?)(?=[\"'“«]?\w)", re.IGNORECASE)
_PRECEDING_ARTICLE = re.compile(rf"\b(?:(?:{_ARTICLES}|de)\s|l['’])\Z")
# Names whose English article or possessive is part of the name.
_FIXED_SPELLINGS = {"hague": "The Hague"}
_FIXED_NAME = re.compile(
    r"(?:The Who|(?:St\.?|Saint) \w+'s|(?:Arby|Christie|Claridge|Denny|Domino|"
    r"Kellogg|Kohl|Levi|Lloyd|Lowe|Macy|McDonald|Moody|Nando|Papa John|Sainsbury|"
    r"Sotheby|Standard (?:&|and) Poor|Trader Joe|Wendy)'s)"
)
_PARENTHESIZED_ACRONYM = regex.compile(r" ?[(（] ?(\p{Lu}[\p{L}&.]*\p{Lu}\.?) ?[)）]?$")

# Matches the legal forms in a sequence of folded words.
_LEGAL_SUFFIX = re.compile(
    r"(?: (?:and )?(?:inc|corp|co|ltd|l ?l ?[cp]|l ?p|p ?l ?c|pty|pvt|gmbh|ag|kg|kgaa|"
    r"se|e ?v|s ?a|s ?a ?s|s ?a ?r ?l|s ?l|s p a|s ?r ?l|ltda|[nb] ?v|ab|a ?s|asa|aps|"
    r"oyj?|sp z o o|s ?r ?o|d d|d ?o ?o))+$"
)
_LEGAL_PREFIX = re.compile(r"^(?:ооо|оао|зао|пао|ао|ab|oy) ")
_CHINESE_LEGAL_SUFFIX = re.compile(r"(?<=..)(?:股份)?(?:有限)?(?:责任|責任)?公司$")
_SYNONYMS = {
    "&": "and",
    "incorporated": "inc",
    "corporation": "corp",
    "company": "co",
    "limited": "ltd",
    "saint": "st",
    "organisation": "organization",
}


class OrganizationName(NamedTuple):
    """A parsed mention of an organization or a place.

    Attributes:
        spelling: The name without a possessive, a lowercase or English article, or
            `acronym`.
        words: The words of `spelling`.
        base_words: `words` without the legal form.
        initials: The first letter of each word of `spelling`, in its original case.
        acronym: The acronym in parentheses that ends the mention, or "".
        has_article: Whether a lowercase article was removed.
    """

    spelling: str
    words: Words
    base_words: Words
    initials: str
    acronym: str
    has_article: bool

    @property
    def key(self) -> str:
        """The identity of the name, which ignores spaces and punctuation."""
        return "".join(self.words)


@lru_cache(maxsize=PARSE_CACHE_SIZE)
def parse_organization_name(spelling: str, language: str) -> OrganizationName:
    """Parse the cleaned text of a mention."""
    name, acronym, has_article = strip_punctuation(spelling), "", False
    if (match := _PARENTHESIZED_ACRONYM.search(name)) and match.start():
        name, acronym = name[: match.start()], match[1]
    if not _FIXED_NAME.fullmatch(name) and (match := _ARTICLE.match(name)):
        article, rest = match[1] or match[2], name[match.end() :]
        if _is_removable_article(article, rest, language):
            name, has_article = strip_punctuation(rest), article.islower()
    if not _FIXED_NAME.fullmatch(name):
        name = strip_possessive(name)
    name = _FIXED_SPELLINGS.get(name.lower(), name)
    original_words = _WORD.findall(name) or [name]
    words = tuple(_SYNONYMS.get(w, w) for w in map(_fold_word, original_words))
    initials = "".join(word[0] for word in original_words)
    base_words = _strip_legal_form(words)
    return OrganizationName(name, words, base_words, initials, acronym, has_article)


def strip_capitalized_article(spelling: str) -> str | None:
    """Return `spelling` without its first word if that may be an article."""
    match = _ARTICLE.match(spelling)
    return spelling[match.end() :] if match else None


def follows_article(text: str, start: int) -> bool:
    """Return whether a lowercase article precedes the offset `start` of `text`."""
    return bool(_PRECEDING_ARTICLE.search(text, max(start - 5, 0), start))


def _is_removable_article(article: str, rest: str, language: str) -> bool:
    """Whether `article` is not part of the name, as it is in "La Paz"."""
    if article.lower() == "the":
        return True
    if article.lower() == "de" and language != "nl":
        return False
    if article.islower():
        return not rest.islower()
    # An acronym at the start of a sentence, as in "Die SPD", but not "AS ROMA".
    return article.istitle() and len(rest) > 2 and rest.isalpha() and rest.isupper()


def _fold_word(word: str) -> str:
    return fold_spelling(word).replace("'", "")


def _strip_legal_form(words: Words) -> Words:
    name = " ".join(words)
    for pattern in _LEGAL_SUFFIX, _LEGAL_PREFIX, _CHINESE_LEGAL_SUFFIX:
        name = pattern.sub("", name)
    return tuple(name.split())
