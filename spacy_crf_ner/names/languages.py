"""Infers the language of a text, and reverses that language's inflection of names.

A multilingual pipeline has no language code, and an ending is safe to remove only in
its own language: "Obamas" is a genitive in German, but a plural in English.
`tokens/languages.py` classifies whole corpora, and needs more text than one sentence.
"""

import re
from collections import Counter, defaultdict
from functools import lru_cache
from itertools import product

from .spelling import PARSE_CACHE_SIZE, Words, fold_spelling

# The number of leading characters that determine the language.
_SAMPLE_LENGTH = 1000
_WORD = re.compile(r"[^\W\d_]+")
# Frequent function words. "hr" includes Serbian in the Latin script.
_FUNCTION_WORDS = {
    "en": "the of and to in is was that for with on said has have he she it at by a i",
    "de": "der die das und in ist von mit den dem nicht ein eine für auf im zu hat des",
    "nl": "de het een van en in is dat op met voor niet zijn heeft te aan door naar",
    "da": "og i at det er en til på af med for den ikke har som fra var blev",
    "sv": "och i att det är en till på av med för den inte har som från var ett",
    "fi": "ja on oli ei että mukaan myös hän kun mutta ovat sekä kanssa joka sanoi",
    "pl": "i w z na się nie do że jest to o od przez po dla oraz był była",
    "sk": "a v z na sa nie do že je to o od so po pre aj bol bola ako s",
    "hr": "i u je na se da za su od s sa o a koji kako nije će bio te",
    "fr": "le la les de des du et à en un une est que dans pour au a il sur l",
    "es": "el la los las de del y en que un una es por con para se al a su",
    "it": "il la le di del della e è in che un una per con non ha a si l",
    "pt": "o a os as de do da e em que um uma é para com não no na se",
    "ru": "и в на с не что по о к из он она это как был для от за",
    "sr": "и у је на се да за су од са о који како није ће",
}
_CYRILLIC = re.compile("[\u0400-\u04ff]")

# These languages inflect every word of a name. The others inflect only the last.
_SLAVIC_LANGUAGES = frozenset({"pl", "sk", "hr", "ru", "sr"})
# Maps a nominative ending to the endings that replace it in the other cases.
# Alternations in the stem, as in Helsinki and Helsingin, are not covered.
_ENDINGS = {
    **dict.fromkeys(["de", "nl", "da", "sv"], {"": "s"}),
    "fi": {
        "": "n in lle ille lla illa lta ilta ssa issa sta ista",
        "nen": "sen sta selle sella selta sessa sesta seen",
    },
    "pl": {
        "": "a owi em iem ie u",
        "a": "y i ę ą ie iej",
        "i": "iego iemu im",
        "y": "ego emu ym",
    },
    "sk": {
        "": "a ovi om e u",
        "a": "y u e ou ej ovi om",
        "o": "a ovi om u",
        "ý": "ého ému om ým",
    },
    "hr": {"": "a u om em", "a": "e i u om oj", "o": "a u om"},
    "ru": {
        "": "а у ом ым ем е",
        "а": "ы и е у ой ей",
        "я": "и е ю ей",
        "й": "я ю ем е",
        "ь": "я ю ем е и",
        "ий": "ого ому им ом",
        "ой": "ого ому ым ом",
        "ая": "ой ую",
    },
    "sr": {"": "а у ом ем", "а": "е и у ом ој", "о": "а у ом"},
}
_MIN_STEM_LENGTH = 3
# The number of candidates is exponential in the number of words.
_MAX_INFLECTED_WORDS = 4


def _index_languages_by_word() -> dict[str, list[str]]:
    languages = defaultdict(list)
    for language, words in _FUNCTION_WORDS.items():
        for word in words.split():
            languages[word].append(language)
    return dict(languages)


_LANGUAGES_BY_WORD = _index_languages_by_word()
_FOLDED_ENDINGS = {
    language: [
        (fold_spelling(ending), fold_spelling(nominative))
        for nominative, endings in table.items()
        for ending in endings.split()
    ]
    for language, table in _ENDINGS.items()
}


def infer_language(text: str, default: str) -> str:
    """Return the code of the language that shares the most words with `text`.

    `default` counts as one word. Ties go to the first language in `_FUNCTION_WORDS`.
    """
    sample = text[:_SAMPLE_LENGTH]
    counts = Counter[str]()
    for word in _LANGUAGES_BY_WORD.keys() & _WORD.findall(sample.lower()):
        counts.update(_LANGUAGES_BY_WORD[word])
    if not counts:
        return "ru" if _CYRILLIC.search(sample) else default
    return max(_FUNCTION_WORDS, key=lambda code: counts[code] + (code == default))


def list_nominatives(words: Words, language: str) -> list[Words]:
    """Return the names of which the folded `words` could be an inflected form."""
    if language not in _ENDINGS or not 0 < len(words) <= _MAX_INFLECTED_WORDS:
        return []
    if language not in _SLAVIC_LANGUAGES:
        return [(*words[:-1], lemma) for lemma in _list_lemmas(words[-1], language)]
    options = ((word, *_list_lemmas(word, language)) for word in words)
    return [name for name in product(*options) if name != words]


@lru_cache(maxsize=PARSE_CACHE_SIZE)
def _list_lemmas(word: str, language: str) -> tuple[str, ...]:
    lemmas = (
        word.removesuffix(ending) + nominative
        for ending, nominative in _FOLDED_ENDINGS.get(language, ())
        if word.endswith(ending) and len(word) - len(ending) >= _MIN_STEM_LENGTH
    )
    return tuple(dict.fromkeys(lemma for lemma in lemmas if lemma != word))
