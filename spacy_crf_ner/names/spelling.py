"""Cleans, compares and ranks the spellings of a name."""

import re
import unicodedata
from collections import Counter

from ..tokens.canonical import canonicalize_text
from ..tokens.spelling import POSSESSIVE_SUFFIXES

# The words of a name, each in the form that `fold_spelling` returns.
type Words = tuple[str, ...]

# The number of parsed spellings to cache across texts.
PARSE_CACHE_SIZE = 2**13

_TYPOGRAPHIC_VARIANTS = str.maketrans(
    dict.fromkeys("’‘ʼ´`", "'") | dict.fromkeys("‐‑", "-") | dict.fromkeys("・•‧･", "·")
)
_DIACRITIC = re.compile("[\u0300-\u036f]")
# Unicode has no decomposition for these letters.
_BASE_LETTERS = str.maketrans("łøđı", "lodi")
_POSSESSIVE = re.compile(
    rf"""
    (?<=[\w.)])\ ?(?:{"|".join(POSSESSIVE_SUFFIXES)})$  # Biden's, Jones'
    | (?<=[A-ZÅÄÖŠŽČĆ]):[a-zäö]{{1,4}}$  # Finnish and Swedish: EU:n, EU:s
    | (?<=[A-ZŠŽČĆ]{{2}})-(?:a|u|om|em|ovi|owi|ie)$  # Slavic: HDZ-a, PKP-u
    """,
    re.VERBOSE,
)
_QUOTED = re.compile(r"""["“„«'] ?([^"“”„«»]+?) ?["”“»']""")
_DOUBLE_QUOTES = '"“”„«»'
_DOUBLE_QUOTE = re.compile(f"[{_DOUBLE_QUOTES}]")
# Separators that a model may include at the boundary of an entity.
_BOUNDARY_CHARACTERS = " ,;:-–—"


def clean_text(text: str) -> str:
    """Return `text` in NFC, with single spaces and without format characters."""
    return " ".join(canonicalize_text(text).split())


def strip_punctuation(spelling: str) -> str:
    """Remove enclosing quotes and separators, and normalize apostrophes and hyphens."""
    stripped = spelling.translate(_TYPOGRAPHIC_VARIANTS).strip(_BOUNDARY_CHARACTERS)
    if match := _QUOTED.fullmatch(stripped):
        stripped = match[1].strip()
    elif len(_DOUBLE_QUOTE.findall(stripped)) == 1:
        stripped = stripped.strip(_DOUBLE_QUOTES + " ")
    return stripped or spelling


def strip_possessive(spelling: str) -> str:
    """Remove a possessive or case ending that punctuation separates from the name."""
    return _POSSESSIVE.sub("", spelling)


def fold_spelling(spelling: str) -> str:
    """Return `spelling` in lower case and without diacritics, for comparison."""
    if spelling.isascii():
        return spelling.lower()
    decomposed = unicodedata.normalize("NFKD", spelling.casefold())
    folded = _DIACRITIC.sub("", decomposed).translate(_BASE_LETTERS)
    return unicodedata.normalize("NFC", folded)


def select_spelling(spellings: Counter[str]) -> str:
    """Return the best of the spellings of one name.

    It is the most frequent, except that capitalization and diacritics take precedence
    over lower case, a headline's upper case and ASCII transliteration.
    """
    if len(spellings) == 1:
        return next(iter(spellings))

    def rank_spelling(spelling: str) -> tuple:
        is_headline = spelling.isupper() and (len(spelling) > 4 or " " in spelling)
        is_cased = not (spelling.islower() or is_headline)
        return is_cased, not spelling.isascii(), spellings[spelling]

    return max(spellings, key=rank_spelling)
