"""Detects the language of text from its script and from spaCy's stop word lists."""

import runpy
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path
from string import ascii_letters
from unicodedata import normalize

import regex
import spacy.lang
from spacy.util import get_lang_class

from ..errors import CrfNerError
from ..pretrained import read_frequent_words
from .characters import UNSPACED_CHARACTER

# spaCy's code for text in several languages, or in an unknown one.
MULTILINGUAL = "xx"

_UNSPACED_CHARACTER = regex.compile(UNSPACED_CHARACTER)
# The lookarounds exclude the parts of URLs, mail addresses, handles and identifiers.
_WORD = regex.compile(r"(?<![\w@#/.\\])\p{L}[\p{L}\p{M}]*+(?![\w@/=]|\.\w)")
_NON_LATIN_LETTER = regex.compile(r"[^\p{Latin}\p{M}]")
# "zh" is tested last, because Japanese and Korean text also has Han characters.
_SCRIPT_PATTERNS = {
    "ja": r"[\p{Hiragana}\p{Katakana}]",
    "ko": r"\p{Hangul}",
    "th": r"\p{Thai}",
    "zh": r"\p{Han}",
}
_UNSPACED_CHARACTERS_PER_WORD = 2
# Serbian in Latin script and Bosnian have no list, and match the Croatian one.
_AMBIGUOUS_LANGUAGES = {"hr"}

_NAME_PARTICLES = {
    *("al", "bin", "da", "das", "de", "del", "della", "den", "der", "di", "dos"),
    *("du", "el", "la", "las", "le", "los", "ten", "ter", "van", "von", "zu"),
}

_PASSAGE_CHARACTERS = 250
_MAX_DETECTION_PASSAGES = 400
# Common words are those in lowercase or in a script without case. German prose, which
# capitalizes its nouns, has the fewest.
_MIN_COMMON_WORDS = 5
_MIN_COMMON_WORD_FRACTION = 1 / 3
# A corpus is mixed if more than this fraction of it is in other languages or scripts.
_MAX_MINORITY_FRACTION = 0.2
# Stop words are over this fraction of the words of prose, also in Finnish or Turkish.
_MIN_STOP_WORD_FRACTION = 0.15
# The fraction of the common words that are frequent English words: its minimum in
# technical English, and its maximum in another language.
_MIN_ENGLISH_FRACTION = 0.35
_MAX_FOREIGN_ENGLISH_FRACTION = 0.65
# With fewer distinct words, slang or jargon can make up all of an English text.
_MIN_VOCABULARY_SIZE = 20
# A short English text can have this many foreign stop words, such as "im" and "want".
_MAX_HOMOGRAPHS = 2
# The maximum ratio of another language's exclusive stop words to the best language's.
_MAX_RUNNER_UP_RATIO = 0.3


def resolve_language_code(lang: str) -> str:
    """Return spaCy's own code for `lang`, which may be an alias such as "deu".

    Raises:
        CrfNerError: If spaCy has no such language.
    """
    try:
        return get_lang_class(lang).lang or lang
    except ImportError:
        raise CrfNerError(
            f"spaCy has no language {lang!r}. Set `lang` to a code such as de, "
            f"or to {MULTILINGUAL}."
        ) from None


def detect_language(texts: Iterable[str]) -> str:
    """Return the spaCy language code of `texts`, from an evenly spaced sample.

    Returns:
        `MULTILINGUAL` if the text is mixed, or is neither English nor clearly in
        another language. Mostly ASCII text with few lowercase words, such as a table of
        names, counts as English.
    """
    passages = sample_passages(texts, _MAX_DETECTION_PASSAGES)
    text = " ".join(passages)
    words, unspaced_words = _split_words(text)
    common_words = _select_common_words(words)
    if unspaced_words > _MAX_MINORITY_FRACTION * len(words):
        # Some Latin names and acronyms are usual in such text, but other words are not.
        is_mixed = (
            len(words) > _UNSPACED_CHARACTERS_PER_WORD * unspaced_words
            or len(common_words) > _MAX_MINORITY_FRACTION * unspaced_words
        )
        return MULTILINGUAL if is_mixed else _match_script(text)
    if measure_foreign_fraction(passages) > _MAX_MINORITY_FRACTION:
        return _match_stop_words(words)
    return "en" if _is_likely_english(common_words, words) else MULTILINGUAL


def sample_passages(texts: Iterable[str], max_count: int) -> list[str]:
    """Return up to `max_count` evenly spaced passages of the concatenated `texts`."""
    text = "\n".join(texts)
    passages = []
    for characters in sample_slices(len(text), _PASSAGE_CHARACTERS, max_count):
        # A fragment of an English word could be a stop word of another language.
        passage = text[characters].lstrip(ascii_letters if characters.start else "")
        is_truncated = characters.stop < len(text)
        passages.append(passage.rstrip(ascii_letters if is_truncated else ""))
    return passages


def sample_slices(length: int, slice_length: int, max_count: int) -> list[slice]:
    """Return up to `max_count` evenly spaced, disjoint slices of `range(length)`."""
    stride = max(slice_length, -(-length // max_count))
    return [slice(start, start + slice_length) for start in range(0, length, stride)]


def measure_foreign_fraction(passages: Sequence[str]) -> float:
    """Return the fraction of the characters of `passages` that is non-English prose."""
    foreign_passages = filter(_is_foreign_prose, passages)
    return sum(map(len, foreign_passages)) / max(sum(map(len, passages)), 1)


def _is_foreign_prose(passage: str) -> bool:
    """Return whether `passage` has the function words of a language other than English.

    Names say nothing about the language, so capitalized words are not counted.
    """
    if passage.isupper():
        passage = passage.lower()
    words, unspaced_words = _split_words(passage)
    if unspaced_words >= max(len(words), _MIN_COMMON_WORDS):
        return True
    common_words = _select_common_words(words)
    if not _has_enough_common_words(common_words, words):
        return False
    if _measure_english_fraction(common_words) > _MAX_FOREIGN_ENGLISH_FRACTION:
        return False
    vocabulary = set(common_words) - _get_english_stop_words()
    foreign_words = vocabulary & _load_all_stop_words()
    if passage.islower():
        # Without capitals, a particle or a word with a diacritic may be part of a name.
        foreign_words -= _NAME_PARTICLES
        foreign_words.update(filter(_NON_LATIN_LETTER.search, vocabulary))
    else:
        foreign_words.update(word for word in vocabulary if not word.isascii())
    english_words = (set(common_words) & _load_english_words()) - foreign_words
    min_count = _MIN_STOP_WORD_FRACTION * len(set(common_words))
    return len(foreign_words) > max(len(english_words), min_count, _MAX_HOMOGRAPHS)


def _split_words(text: str) -> tuple[list[str], float]:
    """Return the words in spaced scripts, and an estimated count of all other words."""
    text, unspaced_count = _UNSPACED_CHARACTER.subn(" ", normalize("NFC", text))
    return _WORD.findall(text), unspaced_count / _UNSPACED_CHARACTERS_PER_WORD


def _select_common_words(words: Iterable[str]) -> list[str]:
    """Return the words that are not names, acronyms or single letters."""
    return [word for word in words if len(word) > 1 and word == word.lower()]


def _has_enough_common_words(common_words: Sequence[str], words: Sequence[str]) -> bool:
    """Return whether `words` is neither too short nor mostly names to be classified."""
    min_count = _MIN_COMMON_WORD_FRACTION * len(words)
    return len(set(common_words)) >= _MIN_COMMON_WORDS and len(common_words) > min_count


def _measure_english_fraction(words: Sequence[str]) -> float:
    return sum(map(_load_english_words().__contains__, words)) / max(len(words), 1)


def _is_likely_english(common_words: Sequence[str], words: Sequence[str]) -> bool:
    """Classify text that has no function words of another language."""
    english_fraction = _measure_english_fraction(common_words)
    has_large_vocabulary = len(set(common_words)) >= _MIN_VOCABULARY_SIZE
    if has_large_vocabulary and _has_enough_common_words(common_words, words):
        return english_fraction > _MIN_ENGLISH_FRACTION
    english_count = english_fraction * len(common_words)
    non_ascii_count = sum(not word.isascii() for word in words)
    return non_ascii_count <= max(_MAX_MINORITY_FRACTION * len(words), english_count)


def _match_script(text: str) -> str:
    min_count = _MAX_MINORITY_FRACTION * len(_UNSPACED_CHARACTER.findall(text))
    for code, pattern in _SCRIPT_PATTERNS.items():
        if len(regex.findall(pattern, text)) > min_count:
            return code
    return MULTILINGUAL


def _match_stop_words(words: Sequence[str]) -> str:
    """Return the language whose stop words clearly outnumber those of every other.

    Two languages are compared on the words that only one of them lists. Those counts
    are similar in mixed text, and in a related language that has no list.
    """
    counts = Counter(map(str.lower, words))

    def count_words(vocabulary: Iterable[str]) -> int:
        return sum(counts[word] for word in vocabulary)

    matches = {code: counts.keys() & s for code, s in _load_stop_words().items()}
    best_code = max(matches, key=lambda code: count_words(matches[code]))
    best = matches.pop(best_code)
    is_clear = count_words(best) > _MIN_STOP_WORD_FRACTION * len(words) and all(
        count_words(other - best) < _MAX_RUNNER_UP_RATIO * count_words(best - other)
        for other in matches.values()
    )
    is_named = is_clear and best_code not in {"en", *_AMBIGUOUS_LANGUAGES}
    return best_code if is_named else MULTILINGUAL


def _get_english_stop_words() -> set[str]:
    return get_lang_class("en").Defaults.stop_words


@cache
def _load_english_words() -> set[str]:
    return _get_english_stop_words().union(read_frequent_words())


@cache
def _load_stop_words() -> dict[str, set[str]]:
    """Return the stop words of each of spaCy's languages.

    Each file is run alone, because importing its package would compile a tokenizer.
    """
    paths = sorted(Path(spacy.lang.__file__).parent.glob("*/stop_words.py"))
    return {
        path.parent.name: set(runpy.run_path(str(path))["STOP_WORDS"]) for path in paths
    }


@cache
def _load_all_stop_words() -> set[str]:
    return set().union(*_load_stop_words().values())
