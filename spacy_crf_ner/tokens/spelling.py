"""Normalizes words for the word encoder, and computes their shape features."""

import unicodedata
from collections.abc import Container

# A word of over 32 characters keeps only its first and last 16, to bound encoding time.
MAX_WORD_LENGTH = 32
SHAPE_COUNT = 2**7
# The tokens that mark an English possessive.
POSSESSIVE_SUFFIXES = "'s", "’s", "'S", "’S", "'", "’"

_PUNCTUATION_TO_ASCII = str.maketrans("‘’“”–—", "''\"\"--")
_DIGIT_AND_NUL_REPLACEMENTS = str.maketrans("123456789\0", "000000000\ufffd")


def normalize_unicode(text: str) -> str:
    """Return `text` in NFKC, with ASCII quotation marks and dashes."""
    if text.isascii():
        return text
    text = unicodedata.normalize("NFKC", text)
    # `translate` is slow for text that is not ASCII, and changes no letter.
    return text if text.isalpha() else text.translate(_PUNCTUATION_TO_ASCII)


def normalize_words(words: list[str]) -> list[str]:
    """Truncate each word, apply `normalize_unicode`, and replace each digit with 0."""
    return [
        word
        if word.isalpha() and word.isascii() and len(word) <= MAX_WORD_LENGTH
        else _normalize_word(word)
        for word in words
    ]


def _normalize_word(word: str) -> str:
    if len(word) > MAX_WORD_LENGTH:
        word = word[: MAX_WORD_LENGTH // 2] + word[-MAX_WORD_LENGTH // 2 :]
    word = normalize_unicode(word)
    if word.isalpha():
        return word
    return word.translate(_DIGIT_AND_NUL_REPLACEMENTS) or " "


def strip_unknown_accents(word: str, known_characters: Container[str]) -> str:
    """Replace each character that is not in `known_characters` with its base letter."""
    return "".join(
        character
        if character in known_characters
        else unicodedata.normalize("NFD", character)[0]
        for character in word
    )


def compute_shape_id(word: str) -> int:
    """Return a bit mask below SHAPE_COUNT of the word's case and character types."""
    if len(word) > 1 and word.isalpha():
        # The fast path omits the terms that are constant for such a word.
        return 12 if word.islower() else word[0].isupper() + 2 * word.isupper() + 8
    return (
        word[0].isupper()
        + 2 * word.isupper()
        + 4 * word.islower()
        + 8 * word.isalpha()
        + 16 * word.isdigit()
        + 32 * ("0" in word)
        + 64 * (len(word) == 1)
    )
