"""Faster equivalents of the functions with which spaCy computes a lexeme's attributes.

spaCy calls 23 Python functions for each new word, which takes a third of the time to
tokenize text with a cold vocabulary. Built-in methods have no interpreter overhead.
"""

from collections.abc import Callable
from functools import lru_cache, partial
from operator import itemgetter
from string import ascii_lowercase, ascii_uppercase, digits

from spacy.lang import lex_attrs
from spacy.vocab import Vocab

# Every string for which one of spaCy's getters of brackets and quotes is true.
_MARKS = *"()[]{}<>\"'`«»‘’‚‛“”„‟‹›❮❯", "''", "``"
# Maps each ASCII character to a representative with the same shape.
_SHAPE_CLASSES = bytes.maketrans(
    (ascii_lowercase + ascii_uppercase + digits).encode(),
    b"x" * 26 + b"X" * 26 + b"0" * 10,
)
# A longer word's shape is "LONG". Excluding those bounds the size of the cache.
_MAX_SHAPE_LENGTH = 99


def _compute_shape(word: str) -> str:
    if word.isascii() and len(word) <= _MAX_SHAPE_LENGTH:
        return _compute_class_shape(word.encode().translate(_SHAPE_CLASSES))
    return lex_attrs.word_shape(word)


@lru_cache(maxsize=4096)
def _compute_class_shape(character_classes: bytes) -> str:
    return lex_attrs.word_shape(character_classes.decode())


def _test_unless_alphabetic(getter: Callable[[str], bool], word: str) -> bool:
    return not word.isalpha() and getter(word)


# The replacements are picklable, as a Vocab's getters must be.
FAST_GETTERS: dict[Callable, Callable] = {
    lex_attrs.lower: str.lower,
    lex_attrs.prefix: itemgetter(0),
    lex_attrs.suffix: itemgetter(slice(-3, None)),
    lex_attrs.word_shape: _compute_shape,
    lex_attrs.is_alpha: str.isalpha,
    lex_attrs.is_ascii: str.isascii,
    lex_attrs.is_digit: str.isdigit,
    lex_attrs.is_lower: str.islower,
    lex_attrs.is_space: str.isspace,
    lex_attrs.is_title: str.istitle,
    lex_attrs.is_upper: str.isupper,
    **{
        getter: frozenset(filter(getter, _MARKS)).__contains__
        for getter in (
            lex_attrs.is_bracket,
            lex_attrs.is_quote,
            lex_attrs.is_left_punct,
            lex_attrs.is_right_punct,
        )
    },
    **{
        getter: partial(_test_unless_alphabetic, getter)
        for getter in (
            lex_attrs.is_currency,
            lex_attrs.is_punct,
            lex_attrs.like_email,
            lex_attrs.like_num,
            lex_attrs.like_url,
        )
    },
}


def install_fast_getters(vocab: Vocab) -> None:
    """Replace spaCy's default getters in `vocab`. A language's own getters are kept."""
    getters = vocab.lex_attr_getters  # type: ignore[attr-defined]
    for attribute, getter in getters.items():
        getters[attribute] = FAST_GETTERS.get(getter, getter)
