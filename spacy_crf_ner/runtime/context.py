"""Numba kernels that adjust emissions with evidence from the rest of each Doc.

There are three steps, in this order. `mentions` defines the terms.

1. The occurrences of one name share their emissions.
2. An occurrence of a short name gets a bonus for the label of the full name.
3. A name inside a longer mention gets a bonus if a delimiter there suggests a wrong
   boundary.

The constants are in units of the uncalibrated score, so that the temperature changes no
entity. They are rounded values, tuned on dev sets of news and web text with two models.

Import this lazily: Numba is slow to load. The kernels don't check bounds.
"""

import numpy as np
from numpy.typing import NDArray

from ..crf.schemes import OUTSIDE
from ..jit.compiler import make_jit_decorator
from .mentions import (
    ABSENT,
    AS_ORGANIZATION,
    AS_PERSON,
    AS_WHOLE,
    CODE,
    DOC,
    END,
    FIRST_FULL_NAME,
    KEY,
    LABEL,
    LAST_OCCURRENCE,
    LOCATION,
    NAME_COLUMN_COUNT,
    NO_MENTION,
    NUMERIC,
    OCCURRENCE_END,
    PERSON,
    PREVIOUS_OCCURRENCE,
    START,
    TYPE,
    WORD_COLUMN_COUNT,
    Words,
    add_names,
    compute_margin,
    extend_key,
    fill_word_table,
    find_slot,
    link_occurrences,
)
from .word_codes import (
    HAS_DIGIT,
    HAS_LETTER,
    IS_COMPANY_SUFFIX,
    IS_COORDINATOR,
    IS_LOCATIVE,
    IS_LOCATIVE_HEAD,
    IS_PREPOSITION,
    IS_TERMINATOR,
    IS_UPPER,
)

# Reassociation lets LLVM vectorize sums. Full fastmath would assume finite scores.
kernel = make_jit_decorator(fastmath={"reassoc"})
inner_kernel = make_jit_decorator(fastmath={"reassoc"}, is_inner=True)

# The fraction of the distance to the mean by which an occurrence's emissions move.
_POOLING_RATE = 0.95
# The largest change of one emission, and the same for a name with two referents.
_POOLING_LIMIT, _AMBIGUOUS_POOLING_LIMIT = 8.0, 1.0
# The bonuses for a certain source mention. The first changes only uncertain labels, and
# the last overrides the prior of a word such as "India".
_WEAK_BONUS, _MEDIUM_BONUS, _STRONG_BONUS = 3.5, 7.0, 14.0
# Words that are further apart are taken to be in different sentences.
_MAX_SENTENCE_LENGTH = 20


@inner_kernel
def get_mention_type(table: NDArray, start: int) -> int:
    """Return the type of the occurrence at `start`, if it is exactly one mention."""
    is_mention = table[start, END] == table[start, OCCURRENCE_END]
    return table[start, TYPE] if is_mention else NO_MENTION


@inner_kernel
def has_locative_context(table: NDArray, start: int) -> bool:
    """Return whether a mention is used as in "in X", "flew to X" or "X and Egypt"."""
    doc, end = table[start, DOC], table[start, END]
    if start > 0 and table[start - 1, DOC] == doc:
        previous = table[start - 1, CODE]
        if previous & IS_LOCATIVE:
            return True
        if start > 1 and table[start - 2, DOC] == doc:
            if previous & IS_PREPOSITION and table[start - 2, CODE] & IS_LOCATIVE_HEAD:
                return True
            if previous & IS_COORDINATOR and table[start - 2, TYPE] == LOCATION:
                return True
    if end + 1 >= len(table) or table[end + 1, DOC] != doc:
        return False
    return table[end, CODE] & IS_COORDINATOR != 0 and table[end + 1, TYPE] == LOCATION


@inner_kernel
def is_in_later_sentence(table: NDArray, earlier: int, later: int) -> bool:
    """Return whether word `later` is in a sentence after that of word `earlier`."""
    if later - earlier > _MAX_SENTENCE_LENGTH:
        return True
    flags = 0
    for t in range(earlier, later):
        flags |= table[t, CODE]
    return flags & IS_TERMINATOR != 0


@inner_kernel
def is_ambiguous(words: Words, names: NDArray, slot: int) -> bool:
    """Return whether the occurrences of a name may rightly have different labels.

    That is so for a person who has the name of a place or a company in the Doc, and for
    labels of one type, which can be roles such as ORIGIN and DESTINATION.
    """
    table = words.table
    has_person = names[slot, AS_PERSON] != ABSENT
    if has_person and names[slot, AS_ORGANIZATION] != ABSENT:
        return True
    has_place = has_two_labels = has_two_types = False
    start, other = names[slot, LAST_OCCURRENCE], ABSENT
    while start != ABSENT:
        mention_type = get_mention_type(table, start)
        if mention_type == PERSON:
            has_person = True
        elif mention_type != NO_MENTION and not has_place:
            is_certain = mention_type == NUMERIC or words.margins[start] > _WEAK_BONUS
            has_place = is_certain and has_locative_context(table, start)
        if mention_type != NO_MENTION and mention_type != NUMERIC:
            if other != ABSENT:
                has_two_labels |= table[other, LABEL] != table[start, LABEL]
                has_two_types |= table[other, TYPE] != mention_type
            other = start
        start = table[start, PREVIOUS_OCCURRENCE]
    return (has_person and has_place) or (has_two_labels and not has_two_types)


@inner_kernel
def pool_emissions(
    words: Words,
    unconstrained: NDArray,
    last_start: int,
    limit: float,
    means: NDArray,
    is_changed: NDArray,
) -> None:
    """Move the emissions of a name's occurrences toward their mean, by up to `limit`.

    Args:
        last_start: The start of the last occurrence.
        means: (tag_count,), a buffer.
    """
    table, emissions, tag_count = words.table, words.emissions, len(means)
    limit /= words.temperature
    for offset in range(table[last_start, OCCURRENCE_END] - last_start):
        for tag in range(tag_count):
            means[tag] = 0.0
        start, count = last_start, 0
        while start != ABSENT:
            if get_mention_type(table, start) != NUMERIC:
                count += 1
                for tag in range(tag_count):
                    means[tag] += unconstrained[start + offset, tag]
            start = table[start, PREVIOUS_OCCURRENCE]
        if count < 2:
            return
        for tag in range(tag_count):
            means[tag] /= count
        start = last_start
        while start != ABSENT:
            if get_mention_type(table, start) != NUMERIC:
                # A constant added to a row has no effect, and must not use up `limit`.
                t, shift = start + offset, 0.0
                for tag in range(tag_count):
                    shift += means[tag] - unconstrained[t, tag]
                shift /= tag_count
                for tag in range(tag_count):
                    step = _POOLING_RATE * (means[tag] - unconstrained[t, tag] - shift)
                    step = limit if step > limit else step
                    emissions[t, tag] += -limit if step < -limit else step
                is_changed[t] = True
            start = table[start, PREVIOUS_OCCURRENCE]


@inner_kernel
def add_bonus(
    words: Words, start: int, end: int, source: int, bonus: float, is_changed: NDArray
) -> None:
    """Raise the score of a span with the label of the mention at `source`.

    The bonus shrinks with the confidence of the source, and never makes the span more
    confident than it.
    """
    label, source_margin = words.table[source, LABEL], words.margins[source]
    bonus /= (1.0 + np.exp(-source_margin)) ** 2
    deficit = source_margin - compute_margin(words, start, end, label)
    if deficit > 0.0 and bonus > 0.0:
        half = min(bonus, deficit) / words.temperature / 2
        first, last = (0, 0) if end - start == 1 else (1, 3)
        words.emissions[start, words.span_tags[label, first]] += half
        words.emissions[end - 1, words.span_tags[label, last]] += half
        is_changed[start] = is_changed[end - 1] = True


@inner_kernel
def choose_bonus(table: NDArray, start: int, source: int, is_anaphoric: bool) -> float:
    """Return the bonus of the short name at `start`, given its full name at `source`.

    Args:
        is_anaphoric: Whether the short name is in a later sentence than the full name,
            and is not ambiguous.
    """
    mention_type, source_type = get_mention_type(table, start), table[source, TYPE]
    if mention_type == NO_MENTION:
        # Before another mention, the word is a title or a part of that mention.
        is_followed = start + 1 < len(table) and table[start + 1, LABEL] != OUTSIDE
        is_prefix = is_followed and table[start + 1, DOC] == table[start, DOC]
        return 0.0 if is_prefix else _WEAK_BONUS
    is_anaphoric = is_anaphoric and not has_locative_context(table, start)
    if source_type == PERSON:
        if not is_anaphoric:
            return _WEAK_BONUS
        return _STRONG_BONUS if mention_type in (LOCATION, NUMERIC) else _MEDIUM_BONUS
    if mention_type == NUMERIC:
        return 0.0
    # Many organizations are named after a place or a person that the Doc also mentions.
    if is_anaphoric and table[table[source, END] - 1, CODE] & IS_COMPANY_SUFFIX:
        return _MEDIUM_BONUS
    return _WEAK_BONUS / 2 if mention_type == LOCATION else _WEAK_BONUS


@inner_kernel
def adjust_short_name(
    words: Words, names: NDArray, slot: int, is_unique: bool, is_changed: NDArray
) -> None:
    """Give each occurrence of a short name a bonus for the label of its full name.

    Args:
        is_unique: The negation of `is_ambiguous`.
    """
    table, start = words.table, names[slot, LAST_OCCURRENCE]
    person, organization = names[slot, AS_PERSON], names[slot, AS_ORGANIZATION]
    while start != ABSENT:
        source = organization if person == ABSENT else person
        if organization != ABSENT and table[organization, LABEL] == table[start, LABEL]:
            source = organization
        is_later = is_in_later_sentence(table, names[slot, FIRST_FULL_NAME], start)
        bonus = choose_bonus(table, start, source, is_unique and is_later)
        add_bonus(words, start, start + 1, source, bonus, is_changed)
        start = table[start, PREVIOUS_OCCURRENCE]


@inner_kernel
def is_delimiter(code: int, name_code: int) -> bool:
    """Return whether a word inside a mention suggests that the name beside it ends.

    A number does, and so does punctuation in upper-case text, such as a headline.
    """
    return code & HAS_LETTER == 0 and (code & HAS_DIGIT or name_code & IS_UPPER) != 0


@inner_kernel
def adjust_enclosed_names(
    words: Words, names: NDArray, start: int, end: int, is_changed: NDArray
) -> None:
    """Give a bonus to each name beside a delimiter in a mention, as in "Lee 44"."""
    table = words.table
    for first in range(start, end):
        code, key = table[first, CODE], np.int64(0)
        is_delimited = first > start and is_delimiter(table[first - 1, CODE], code)
        source, match_end = ABSENT, end
        for t in range(first, end):
            key = extend_key(key, table, t)
            slot = find_slot(names, key)
            if names[slot, KEY] == ABSENT:
                break
            if names[slot, AS_WHOLE] != ABSENT and (
                is_delimited or (t + 1 < end and is_delimiter(table[t + 1, CODE], code))
            ):
                source, match_end = names[slot, AS_WHOLE], t + 1
        if source != ABSENT:
            bonus = np.float64(_WEAK_BONUS)
            add_bonus(words, first, match_end, source, bonus, is_changed)


@kernel
def adjust_emissions(
    emissions: NDArray,
    unconstrained: NDArray,
    transitions: NDArray,
    temperature: float,
    offsets: NDArray,
    path: NDArray,
    codes: NDArray,
    tag_table: NDArray,
    span_tags: NDArray,
    is_changed: NDArray,
    table: NDArray,
    margins: NDArray,
    names: NDArray,
    means: NDArray,
) -> None:
    """Adjust `emissions` in place, in time linear in its size.

    `Words` describes the arguments that it shares.

    Args:
        unconstrained: The emissions without presets. It may be `emissions` itself, or
            have more columns.
        offsets: (doc_count + 1,), the start of each Doc, then the word count.
        path: (word_count,), the Viterbi tags.
        codes: (word_count,), the result of `encode_words`.
        tag_table: (tag_count, 3): each tag's label, its type, and whether it continues
            an entity.
        is_changed: (word_count,), set to true for each adjusted row.
        table, margins, names, means: The result of `allocate_buffers`.
    """
    words = Words(table, margins, emissions, transitions, span_tags, temperature)
    fill_word_table(table, codes, offsets, path, tag_table)
    for t in range(len(table)):
        if table[t, START] == t and table[t, TYPE] > NUMERIC:
            add_names(words, names, t, table[t, END])
    link_occurrences(words, names)
    for slot in range(len(names)):
        last_start = names[slot, LAST_OCCURRENCE]
        if last_start == ABSENT:
            continue
        is_repeated = table[last_start, PREVIOUS_OCCURRENCE] != ABSENT
        is_short_name = names[slot, FIRST_FULL_NAME] != ABSENT
        if is_repeated or is_short_name:
            is_unique = not is_ambiguous(words, names, slot)
            limit = _POOLING_LIMIT if is_unique else _AMBIGUOUS_POOLING_LIMIT
            pool_emissions(words, unconstrained, last_start, limit, means, is_changed)
            if is_short_name:
                adjust_short_name(words, names, slot, is_unique, is_changed)
    for t in range(len(table)):
        if table[t, START] == t and table[t, END] > t + 1 and table[t, TYPE] > NUMERIC:
            adjust_enclosed_names(words, names, t, table[t, END], is_changed)


def allocate_buffers(path: NDArray, tag_count: int) -> tuple[NDArray, ...]:
    """Return the last four arguments of `adjust_emissions` for the Viterbi `path`."""
    # A mention's word adds at most two keys, so the hash table keeps an empty row.
    slot_count = 1 << (2 * int(np.count_nonzero(path))).bit_length()
    names = np.empty((slot_count, NAME_COLUMN_COUNT), np.int64)
    names.fill(ABSENT)
    table = np.empty((len(path), WORD_COLUMN_COUNT), np.int64)
    return table, np.zeros(len(path)), names, np.empty(tag_count)
