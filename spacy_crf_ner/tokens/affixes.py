"""Faster equivalents of the methods with which spaCy's tokenizer finds affixes.

Most uncached words consist only of letters or only of digits. In most languages, no
affix rule can match such a word, so its hundreds of alternatives need not be tried. In
other words, the search skips the leading letters at which no match can start.
"""

import re
import sys
from collections.abc import Callable
from functools import lru_cache
from string import ascii_letters
from typing import Any

from .regex_analysis import can_match_within, compute_max_offset

# The number of memoized words per rule. spaCy's own cache stops growing for the rest of
# a text after a special case such as "don't".
_CACHE_SIZE = 16_384
# An upper bound on suffix length in spaCy's languages, except repetitions like "....".
_MAX_SUFFIX_LENGTH = 32


def _find_match_length(search: Any, word: str, start: int) -> int:
    match = search(word, start) if start else search(word)
    return len(match[0]) if match else 0


def _find_suffix_length(search: Any, word: str, start: int) -> int:
    """Search only the end of `word`. spaCy tries every suffix at every offset."""
    tail_start = len(word) - _MAX_SUFFIX_LENGTH
    if tail_start > start and _accepts_start(search):
        length = _find_match_length(search, word, tail_start)
        if length < _MAX_SUFFIX_LENGTH:
            return length
    return _find_match_length(search, word, start)


def _find_infixes(finditer: Any, word: str, start: int) -> list[re.Match]:
    return list(finditer(word, start) if start else finditer(word))


# Maps each rule attribute of spaCy's Tokenizer to the name of the method that applies
# the rule, and to the replacement of that method.
AFFIX_METHODS: dict[str, tuple[str, Callable]] = {
    "prefix_search": ("find_prefix", _find_match_length),
    "suffix_search": ("find_suffix", _find_suffix_length),
    "infix_finditer": ("_match_infixes", _find_infixes),
}


def build_affix_finder(apply_rule: Callable, rule: Any) -> Callable[[str], Any]:
    """Return a memoized function that applies `rule` to a word.

    Args:
        apply_rule: A function from `AFFIX_METHODS`.
        rule: The value of the tokenizer's rule attribute: a callable, or None.
    """
    pattern = get_pattern(rule)
    skips_letters = pattern is not None and not can_match_within(pattern, str.isalpha)
    skips_digits = pattern is not None and not can_match_within(pattern, str.isdecimal)
    no_match: Any = [] if apply_rule is _find_infixes else 0
    # The maximum number of a word's leading letters that a match can include.
    max_offset = sys.maxsize
    if pattern is not None and skips_letters and _accepts_start(rule):
        max_offset = int(compute_max_offset(pattern, str.isalpha))

    @lru_cache(_CACHE_SIZE)
    def find_mixed_affix(word: str) -> Any:
        if rule is None or (skips_digits and word.isdecimal()):
            return no_match
        return apply_rule(rule, word, max(_count_leading_letters(word) - max_offset, 0))

    def find_affix(word: str) -> Any:
        return no_match if skips_letters and word.isalpha() else find_mixed_affix(word)

    return find_affix


def _count_leading_letters(word: str) -> int:
    """Return a lower bound on the length of the alphabetic prefix of `word`."""
    if word[:-1].isalpha():
        return len(word) - 1
    return len(word) - len(word.lstrip(ascii_letters))


def _accepts_start(rule: Any) -> bool:
    """Return whether `rule` scans a word from an optional start index."""
    return get_pattern(rule) is not None and rule.__name__ in ("search", "finditer")


def get_pattern(rule: Any) -> re.Pattern | None:
    """Return the compiled pattern if `rule` is one of its bound methods."""
    instance = getattr(rule, "__self__", None)
    return instance if isinstance(instance, re.Pattern) else None
