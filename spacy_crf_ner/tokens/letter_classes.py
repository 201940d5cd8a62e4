"""Character classes for the tokenizer's rules, in the syntax of the `re` module.

spaCy serializes the rules as `re` patterns, which have no Unicode properties. Its own
letter classes include all of CJK, and take milliseconds to compile at each use.
"""

from collections.abc import Callable
from itertools import chain

SUPERSCRIPT_DIGITS = "⁰¹²³⁴⁵⁶⁷⁸⁹"
LETTER = rf"[^\W\d_{SUPERSCRIPT_DIGITS}]"


def _build_cased_class(has_case: Callable[[str], bool]) -> str:
    """Return a class of the Latin, Greek and Cyrillic letters of one case."""
    code_points = chain(range(0x180), range(0x218, 0x21C), range(0x386, 0x460))
    return f"[{''.join(filter(has_case, map(chr, code_points)))}]"


LOWER, UPPER = _build_cased_class(str.islower), _build_cased_class(str.isupper)
