"""The ordinary words of generated layouts, by language.

No entry may be or contain a name, a number or a date.
"""

import tomllib
from dataclasses import dataclass
from functools import cache
from itertools import product
from pathlib import Path

from ...tokens.name_types import NameType

_WORD_LISTS_PATH = Path(__file__).with_suffix(".toml")
_DEFAULT_LANG = "en"


@dataclass(frozen=True)
class WordLists:
    """The lists of one language in `word_lists.toml`.

    Attributes:
        header_keys: The words for From, To, Cc, Sent and Subject, in this order.
        conjunction: The word for "and", with its spaces.
        corpus_phrase_probability: How often a heading comes from the corpus instead.
    """

    headings: list[str]
    list_captions: list[str]
    keys: list[str]
    keys_by_type: dict[NameType, list[str]]
    amount_keys: list[str]
    statuses: list[str]
    predicates: list[str]
    header_keys: list[str]
    message_captions: list[str]
    greetings: list[str]
    honorifics: list[str]
    audiences: list[str]
    closings: list[str]
    job_titles: list[str]
    phone_keys: list[str]
    address_captions: list[str]
    conjunction: str
    corpus_phrase_probability: float


@cache
def get_word_lists(lang: str | None) -> WordLists:
    """Return the lists of `lang`, or the English ones if it has none."""
    tables = tomllib.loads(_WORD_LISTS_PATH.read_text(encoding="utf-8"))
    table = tables.get(lang or _DEFAULT_LANG, tables[_DEFAULT_LANG])
    conjunction = table.pop("conjunction")
    lists = {key: _expand_entries(value) for key, value in table.items()}
    return WordLists(
        keys_by_type={t: lists.pop(f"{t}_keys") for t in NameType},
        conjunction=conjunction,
        corpus_phrase_probability=0.35 if lang in (_DEFAULT_LANG, None) else 0.6,
        **lists,
    )


def _expand_entries(text: str) -> list[str]:
    """Split `text` at "|" and line breaks, and expand "a/b + c" to "a c" and "b c"."""
    return [
        " ".join(words)
        for line in text.splitlines()
        for entry in line.split("|")
        if entry
        for words in product(*(part.split("/") for part in entry.split(" + ")))
    ]
