"""Combines a language's tokenizer rules with the rules that all languages share."""

import re
from collections.abc import Callable
from typing import NamedTuple

from spacy import util
from spacy.language import Language

from .affixes import get_pattern
from .delimiters import DELIMITER_INFIX, MARKUP, SINGLE_ADDRESS_LOOKAHEAD
from .letter_classes import LETTER
from .multilingual_rules import MultilingualDefaults

# These precede the language's affixes, which would remove the `<` or `>` of a tag.
_PREFIXES = [MARKUP, rf"[-‐‑−](?={LETTER}|['‘_#@])"]
# The last is a closing quote, which some languages leave on the word.
_SUFFIXES = [MARKUP, "[´`′]s", r"'(?<=\w[\w.]')"]
# Other languages write a suspended compound with a final hyphen: Ein- und Ausgang.
_ENGLISH_SUFFIXES = [rf"-(?<={LETTER}{LETTER}-)"]
# spaCy's emoticons that are more often a date's end, a bracket or a value: (May 8).
_AMBIGUOUS_EMOTICONS = {"8)", "):", ":0", ":1", ":3"}


class TokenizerRules(NamedTuple):
    """The arguments of spaCy's `Tokenizer` that follow the vocab."""

    special_cases: dict[str, list[dict]]
    prefix_search: Callable
    suffix_search: Callable
    infix_finditer: Callable
    token_match: Callable | None
    url_match: Callable | None


def build_rules(nlp: Language) -> TokenizerRules:
    """Return the rules of a new tokenizer. Loading one replaces them."""
    defaults = MultilingualDefaults if nlp.lang == "xx" else nlp.Defaults
    suffixes = _SUFFIXES + _ENGLISH_SUFFIXES if nlp.lang == "en" else _SUFFIXES
    # Sorted as in a saved tokenizer, since a special case can contain an earlier one.
    special_cases = {
        text: tokens
        for text, tokens in sorted(defaults.tokenizer_exceptions.items())
        if text not in _AMBIGUOUS_EMOTICONS
    }
    return TokenizerRules(
        special_cases,
        util.compile_prefix_regex([*_PREFIXES, *(defaults.prefixes or ())]).search,
        util.compile_suffix_regex([*suffixes, *(defaults.suffixes or ())]).search,
        util.compile_infix_regex([DELIMITER_INFIX, *(defaults.infixes or ())]).finditer,
        defaults.token_match,
        _restrict_url_match(defaults.url_match),
    )


def _restrict_url_match(url_match: Callable | None) -> Callable | None:
    """Return `url_match` restricted to words that have no text beside the address."""
    if (pattern := get_pattern(url_match)) is None:
        return url_match
    # `re` accepts a global flag only at the start, and `(?u)` is its default.
    source = pattern.pattern.removeprefix("(?u)")
    return re.compile(SINGLE_ADDRESS_LOOKAHEAD + source).match
