"""Encodes each word as one integer, for the kernels of document context.

The low `FLAG_BITS` bits of a code are flags. The others are a hash of the case-folded
word, which is valid only within one process.
"""

import threading

import numpy as np
from numpy.typing import NDArray

from ..tokens.batch import Batch

FLAG_BITS = 13
HAS_LETTER = 1 << 1
# Excludes initials and single Chinese characters.
HAS_TWO_LETTERS = 1 << 2
IS_LOWER = 1 << 3
IS_UPPER = 1 << 4
IS_TERMINATOR = 1 << 5
IS_ARTICLE = 1 << 6
IS_COORDINATOR = 1 << 7
IS_COMPANY_SUFFIX = 1 << 8
# A word that usually precedes a location or a date rather than a person: "in Jordan".
IS_LOCATIVE = 1 << 9
# A head and a preposition that are locative only as a pair: "flew to", "north of".
IS_LOCATIVE_HEAD = 1 << 10
IS_PREPOSITION = 1 << 11
HAS_DIGIT = 1 << 12

_WORDS_BY_FLAG = {
    IS_TERMINATOR: ". ! ? … 。 ！ ？ । ؟",
    IS_ARTICLE: "the der die das le la les el los las il het",
    IS_COORDINATOR: ", / and or und oder et ou y e och og ja и",
    IS_COMPANY_SUFFIX: """
        inc corp corporation co company ltd limited llc llp plc group holdings partners
        associates industries enterprises ventures capital technologies systems labs
        solutions consulting gmbh ag kg sa s.a spa s.p.a nv bv ab oy oyj asa
    """,
    IS_LOCATIVE: """
        in at near across around outside throughout via downtown northern southern
        eastern western central visit visits visited visiting last next every until
        since nach aus à au en dans em na i v u w в из на
    """,
    IS_LOCATIVE_HEAD: """
        fly flies flew flown flying flight flights move moves moved moving travel
        travels traveled travelled traveling travelling trip trips drive drives drove
        driving sailed fled emigrated relocated returned arrived exports imports
        shipped city town village port capital state republic north south east west
        king queen president government mayor governor people streets coast
    """,
    IS_PREPOSITION: "to from of into",
}
_WORD_SETS = {flag: frozenset(words.split()) for flag, words in _WORDS_BY_FLAG.items()}
_LISTED_FLAGS = {
    word: sum(flag for flag, words in _WORD_SETS.items() if word in words)
    for word in frozenset().union(*_WORD_SETS.values())
}

# A direct-mapped cache of (orth, code) rows, indexed by the orth's low bits. No word
# has the orth 0. Unlike a dict, it needs no Python call per word and has a fixed size.
_cache = np.zeros((2**17, 2), np.int64)
_cache_lock = threading.Lock()


def encode_words(batch: Batch) -> NDArray:
    """Return the code of each word of `batch`, with shape (words,)."""
    orths = batch.orths[batch.word_indices].view(np.int64)
    with _cache_lock:
        rows = _cache.take(orths & (len(_cache) - 1), axis=0)
    codes, (missing,) = rows[:, 1].copy(), (rows[:, 0] != orths).nonzero()
    if len(missing):
        texts, text_indices = batch.get_unique_texts(batch.word_indices[missing])
        codes[missing] = np.fromiter(map(_encode_word, texts), np.int64)[text_indices]
        new_rows = np.column_stack([orths[missing], codes[missing]])
        with _cache_lock:
            _cache[new_rows[:, 0] & (len(_cache) - 1)] = new_rows
    return codes


def _encode_word(text: str) -> int:
    folded = text.casefold()
    code = hash(folded) >> FLAG_BITS << FLAG_BITS
    if text.isalpha():
        letter_count = len(text)
    else:
        letter_count = sum(map(str.isalpha, text))
        code |= HAS_DIGIT * any(map(str.isdigit, text))
        folded = folded.removesuffix(".") or folded
    # The flags are combined first, because arithmetic on a 64-bit int allocates.
    return code | (
        HAS_LETTER * (letter_count > 0)
        | HAS_TWO_LETTERS * (letter_count > 1)
        | IS_LOWER * text.islower()
        | IS_UPPER * text.isupper()
        | _LISTED_FLAGS.get(folded, 0)
    )
