"""Numba kernels that find the occurrences of each name in a batch's Docs.

A *mention* is an entity of the Viterbi path. A *name* is the case-folded words of a
mention, or a *short name*: the first or last word of a person, or the first word of an
organization. An *occurrence* is a range of words that spells a name of the same Doc and
does not cut a mention, so "New York Times" has no occurrence of "New York".

Import this lazily: Numba is slow to load. The kernels don't check bounds.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..crf.schemes import OUTSIDE
from ..jit.compiler import make_jit_decorator
from .word_codes import (
    FLAG_BITS,
    HAS_LETTER,
    HAS_TWO_LETTERS,
    IS_ARTICLE,
    IS_LOWER,
    IS_UPPER,
)

inner_kernel = make_jit_decorator(fastmath=False, is_inner=True)

# The columns of `Words.table`. For a word outside any mention, START and END delimit
# the word itself, and LABEL is `OUTSIDE`.
CODE, DOC, START, END, LABEL, TYPE = range(6)
# Two more columns, at an occurrence's first word: its end, and the start of the
# previous occurrence of its name.
OCCURRENCE_END, PREVIOUS_OCCURRENCE = 6, 7
WORD_COLUMN_COUNT = 8
# The values of TYPE. A NUMERIC mention, such as a date, has no name. Later types do.
NO_MENTION, NUMERIC, OTHER, PERSON, ORGANIZATION, LOCATION = range(6)
# The columns of the hash table of names. KEY is the hash of a name or of its prefix.
# The others are word indices: the start of the most confident mention that has the name
# as all its words, as a person's short name and as an organization's; the start of the
# first mention that has it as a short name; and the start of its last occurrence.
KEY, AS_WHOLE, AS_PERSON, AS_ORGANIZATION, FIRST_FULL_NAME, LAST_OCCURRENCE = range(6)
NAME_COLUMN_COUNT = 6
# An empty cell of the tables.
ABSENT = -1

# Bounds the cost of matching at one word.
_MAX_NAME_LENGTH = 16
# Words that are not a mention are an occurrence only if their margin as O is below
# this. It excludes the pronoun "Who" from the occurrences of "WHO".
_MAX_OUTSIDE_MARGIN = 5.0
_HASH_MULTIPLIER = 0x2545F4914F6CDD1D


class Words(NamedTuple):
    """The words of a batch, with the CRF's scores.

    Attributes:
        table: (word_count, WORD_COLUMN_COUNT).
        margins: (word_count,), `compute_margin` of the mention that starts at a word.
        emissions: (word_count, tag_count), with -inf where a preset forbids a tag.
        transitions: `Transitions.scores`.
        span_tags: `TagSet.span_tags`, with a last row of zeros for `OUTSIDE`.
        temperature: The number that the scores have been divided by.
    """

    table: NDArray
    margins: NDArray
    emissions: NDArray
    transitions: NDArray
    span_tags: NDArray
    temperature: float


@inner_kernel
def fill_word_table(
    table: NDArray, codes: NDArray, offsets: NDArray, path: NDArray, tag_table: NDArray
) -> None:
    """Fill the columns up to TYPE. `context.adjust_emissions` lists the arguments."""
    for doc in range(len(offsets) - 1):
        for t in range(offsets[doc], offsets[doc + 1]):
            tag = path[t]
            table[t, CODE], table[t, DOC] = codes[t], doc
            table[t, LABEL], table[t, TYPE] = tag_table[tag, 0], tag_table[tag, 1]
            table[t, START] = table[t - 1, START] if tag_table[tag, 2] else t
    end = len(table)
    for t in range(len(table) - 1, -1, -1):
        table[t, END] = end
        end = t if table[t, START] == t else end


@inner_kernel
def compute_margin(words: Words, start: int, end: int, label: int) -> float:
    """Return the score of a span with `label`, minus its best score with another.

    `OUTSIDE` counts as a label, and both adjacent words are taken to be O. The unit is
    the uncalibrated score. The result is NaN if presets forbid every label.
    """
    _, _, emissions, transitions, span_tags, temperature = words
    label_score = best_other_score = -np.inf
    for candidate in range(OUTSIDE, len(span_tags) - 1):
        tag = span_tags[candidate, 0 if end - start == 1 else 1]
        score = transitions[0, tag] + emissions[start, tag]
        for t in range(start + 1, end):
            next_tag = span_tags[candidate, 3 if t == end - 1 else 2]
            score += transitions[tag, next_tag] + emissions[t, next_tag]
            tag = next_tag
        score += transitions[tag, 0]
        if candidate == label:
            label_score = score
        elif score > best_other_score:
            best_other_score = score
    return (label_score - best_other_score) * temperature


@inner_kernel
def extend_key(key: int, table: NDArray, t: int) -> int:
    """Return the hash of the words that `key` stands for, followed by word `t`.

    The empty sequence has the key 0. Equal words of different Docs have different keys.
    """
    key = (key + table[t, DOC]) * _HASH_MULTIPLIER + (table[t, CODE] >> FLAG_BITS)
    return key & (2**63 - 1)


@inner_kernel
def find_slot(names: NDArray, key: int) -> int:
    """Return the row of `key` by linear probing, or the empty row that it would get."""
    mask = len(names) - 1
    slot = key & mask
    while names[slot, KEY] != key and names[slot, KEY] != ABSENT:
        slot = (slot + 1) & mask
    return slot


@inner_kernel
def add_name(
    words: Words, names: NDArray, start: int, end: int, column: int, mention: int
) -> None:
    """Insert the words from `start` to `end` as a name of the mention at `mention`."""
    key = slot = np.int64(0)
    for t in range(start, end):
        key = extend_key(key, words.table, t)
        slot = find_slot(names, key)
        names[slot, KEY] = key
    best = names[slot, column]
    if best == ABSENT or words.margins[mention] > words.margins[best]:
        names[slot, column] = mention
    if column != AS_WHOLE and names[slot, FIRST_FULL_NAME] == ABSENT:
        names[slot, FIRST_FULL_NAME] = mention


@inner_kernel
def add_names(words: Words, names: NDArray, start: int, end: int) -> None:
    """Insert the name and the short names of the mention from `start` to `end`."""
    table, mention_type, flags = words.table, words.table[start, TYPE], 0
    for t in range(start, end):
        flags |= table[t, CODE]
    is_name = flags & (HAS_TWO_LETTERS if end - start == 1 else HAS_LETTER)
    if not is_name or end - start > _MAX_NAME_LENGTH:
        return
    words.margins[start] = compute_margin(words, start, end, table[start, LABEL])
    add_name(words, names, start, end, np.int64(AS_WHOLE), start)

    first = start + 1 if table[start, CODE] & IS_ARTICLE else start
    if end - first < 2:
        return
    first_code, last_code = table[first, CODE], table[end - 1, CODE]
    if mention_type == ORGANIZATION and first_code & HAS_TWO_LETTERS:
        add_name(words, names, first, first + 1, np.int64(AS_ORGANIZATION), start)
    # A change of case suggests a wrong boundary, as in "Ann Lee LONDON".
    has_two_cases = (first_code ^ last_code) & (IS_LOWER | IS_UPPER)
    if mention_type == PERSON and not (has_two_cases and first_code & HAS_TWO_LETTERS):
        for t in first, end - 1:
            if table[t, CODE] & HAS_TWO_LETTERS:
                add_name(words, names, t, t + 1, np.int64(AS_PERSON), start)


@inner_kernel
def is_occurrence(words: Words, start: int, end: int, mention: int) -> bool:
    """Return whether a range that spells a name of `mention` is an occurrence."""
    table = words.table
    if table[end - 1, END] != end:
        return False
    if table[start, LABEL] != OUTSIDE and table[start, END] == end:
        return True
    # The common noun "turkey" is not an occurrence of "Turkey".
    mention_code = table[table[mention, END] - 1, CODE]
    if end - start == 1 and table[start, CODE] & ~mention_code & IS_LOWER:
        return False
    return compute_margin(words, start, end, np.int64(OUTSIDE)) < _MAX_OUTSIDE_MARGIN


@inner_kernel
def link_occurrences(words: Words, names: NDArray) -> None:
    """Find disjoint occurrences, by longest match, and link those of each name."""
    table, start = words.table, 0
    while start < len(table):
        key, match, match_end = np.int64(0), ABSENT, table[start, END]
        for t in range(start, len(table)):
            key = extend_key(key, table, t)
            slot = find_slot(names, key)
            if names[slot, KEY] == ABSENT:
                break
            mention = names[slot, AS_WHOLE]
            if mention == ABSENT:
                mention = names[slot, FIRST_FULL_NAME]
            if mention != ABSENT and is_occurrence(words, start, t + 1, mention):
                match, match_end = slot, t + 1
        if match != ABSENT:
            table[start, OCCURRENCE_END] = match_end
            table[start, PREVIOUS_OCCURRENCE] = names[match, LAST_OCCURRENCE]
            names[match, LAST_OCCURRENCE] = start
        start = match_end
