"""Static analysis of regular expressions, which lets the tokenizer skip its rules.

This is the only module that uses `re._parser`, a private module of the standard
library. If that module changes, the analysis proves nothing and no rule is skipped, so
tokens stay correct and only speed is lost.
"""

import re
from collections.abc import Callable
from functools import cache
from math import inf
from typing import Any

type CharacterPredicate = Callable[[str], bool]


def can_match_within(pattern: re.Pattern, is_allowed: CharacterPredicate) -> bool:
    """Return False if `pattern` provably cannot match among allowed characters.

    Args:
        pattern: A compiled regular expression.
        is_allowed: A predicate on one character, such as `str.isalpha`.
    """
    return compute_max_offset(pattern, is_allowed) == inf


@cache
def compute_max_offset(pattern: re.Pattern, is_allowed: CharacterPredicate) -> float:
    """Bound the distance from a match's start to the text's first disallowed character.

    Returns:
        An integer `n` such that a match at index `i` needs a disallowed character at an
        index of at most `i + n`, or infinity if none could be proved.
    """
    try:
        tree = re._parser.parse(pattern.pattern, pattern.flags)  # type: ignore[attr-defined]
        return _compute_tree_offset(tree, is_allowed)
    except AttributeError, LookupError, TypeError, ValueError:
        return inf


def _compute_tree_offset(tree: Any, is_allowed: CharacterPredicate) -> float:
    """Apply `compute_max_offset` to a parse tree, which is a sequence of nodes."""
    for index, node in enumerate(tree):
        if (offset := _compute_node_offset(node, is_allowed)) < inf:
            return offset + (tree[:index].getwidth()[1] if index else 0)
    return inf


def _compute_node_offset(node: tuple, is_allowed: CharacterPredicate) -> float:
    """Apply `compute_max_offset` to one node. Unknown opcodes return infinity."""
    opcode, value = node
    match str(opcode):
        case "LITERAL":
            return inf if is_allowed(chr(value)) else 0
        case "RANGE":
            characters = map(chr, range(value[0], value[1] + 1))
            return inf if any(map(is_allowed, characters)) else 0
        case "IN":
            offsets = (_compute_node_offset(item, is_allowed) for item in value)
            return inf if any(offsets) else 0
        case "BRANCH":
            return max(_compute_tree_offset(tree, is_allowed) for tree in value[1])
        case "MAX_REPEAT" | "MIN_REPEAT":
            min_count, _, tree = value
            return _compute_tree_offset(tree, is_allowed) if min_count else inf
        case "ASSERT" | "SUBPATTERN":
            offset = _compute_tree_offset(value[-1], is_allowed)
            is_lookbehind = value[0] == -1
            return 0 if is_lookbehind and offset < inf else offset
    return inf
