"""Finds the titles before a person's name, and the gender that they indicate."""

import re
from enum import StrEnum
from typing import NamedTuple


class Gender(StrEnum):
    male = "male"
    female = "female"
    # "Mr and Mrs", which names two people.
    both = "both"


class Title(NamedTuple):
    """A courtesy title as the text spells it, and whether the mention includes it."""

    text: str
    gender: Gender
    is_in_mention: bool


# Ranks such as King, Prince and Pope are omitted, because they are part of the name.
_MALE_TITLES = (
    "mr mister sir herr herrn hr dhr meneer herra monsieur señor sr signor sig senhor "
    "gospodin господин г-н"
)
_FEMALE_TITLES = (
    "mrs ms miss dame madam frau fru mevrouw mevr rouva madame mme mlle señora sra "
    "srta doña signora senhora gospođa gđa госпожа г-жа"
)
_NEUTRAL_TITLES = (
    "mx dr dra doctor prof professor rev reverend hon judge justice president senator "
    "sen rep representative congressman congresswoman gov governor mayor chancellor "
    "minister secretary ambassador gen general col colonel capt captain lt lieutenant "
    "sgt sergeant adm admiral inspector präsident kanzler kanzlerin président "
    "présidente presidente presidenta presidentti prezydent prezident predsjednik "
    "президент"
)
_GENDERS_BY_TITLE = (
    dict.fromkeys(_MALE_TITLES.split(), Gender.male)
    | dict.fromkeys(_FEMALE_TITLES.split(), Gender.female)
    | dict.fromkeys(_NEUTRAL_TITLES.split())
)
# Words that are a name or an initial in other languages: Pan Gongsheng, M. Smith.
_GENDERS_BY_LOCAL_TITLE = {
    ("fr", "m."): Gender.male,
    ("nl", "heer"): Gender.male,
    **{("pl", t): Gender.male for t in ("pan", "pana", "panu", "panem")},
    **{("sk", t): Gender.male for t in ("pán", "pána", "pánovi", "pánom")},
    **{(language, "pani"): Gender.female for language in ("pl", "sk")},
}
# Words that belong to a title only if another title follows, as in "Prime Minister".
_MODIFIERS = {
    *("prime", "vice", "deputy", "chief", "district"),
    *("lord", "lady", "former", "attorney", "foreign"),
}
# In lower case, these are ordinary words.
_HOMOGRAPHS = frozenset({"miss", "ms", "sir", "dame", "sig", "hr"})
_CONJUNCTIONS = frozenset({"and", "&", "und", "et", "y", "e", "en", "og", "och", "i"})
_CHINESE_TITLE = re.compile(
    "(?P<male>先生)|(?P<female>女士|小姐|夫人|太太)|总统|總統|主席|总理|總理|教授|博士"
)
_CHINESE_SUFFIX = re.compile(rf"(?<=.)(?:{_CHINESE_TITLE.pattern})$")
# The number of characters before a mention that can contain its title.
_CONTEXT_LENGTH = 24


def split_title(spelling: str, language: str) -> tuple[str, Title | None]:
    """Return `spelling` without its titles, and the one that indicates a gender."""
    if match := _CHINESE_SUFFIX.search(spelling):
        return spelling[: match.start()].strip(), _make_chinese_title(match, True)
    words, title, name_start = spelling.split(), None, 0
    for index, word in enumerate(words[:-1]):
        if _is_title(word, language):
            name_start = index + 1
            title = _find_last_title(words[:name_start], language, True) or title
        elif word.lower() not in _MODIFIERS and not (title and word in _CONJUNCTIONS):
            break
    return " ".join(words[name_start:]), title


def find_adjacent_title(text: str, start: int, end: int, language: str) -> Title | None:
    """Return the title next to `text[start:end]`. Most schemes exclude titles."""
    if match := _CHINESE_TITLE.match(text, end):
        return _make_chinese_title(match, False)
    context = text[max(start - _CONTEXT_LENGTH, 0) : start]
    words = [word.lstrip("\"'“‘„«([") for word in context.split()[-3:]]
    return _find_last_title(words, language, False) if words else None


def attach_title(name: str, title: Title) -> str:
    """Return `name` with `title`, which follows the name in Chinese."""
    is_suffix = _CHINESE_TITLE.match(title.text)
    return name + title.text if is_suffix else f"{title.text} {name}"


def _make_chinese_title(match: re.Match[str], is_in_mention: bool) -> Title | None:
    gender = match.lastgroup
    return Title(match[0], Gender(gender), is_in_mention) if gender else None


def _find_last_title(
    words: list[str], language: str, is_in_mention: bool
) -> Title | None:
    """Return the title with a gender that `words` end with, if any."""
    if not (gender := _get_gender(words[-1], language)):
        return None
    if (
        len(words) > 2
        and words[-2] in _CONJUNCTIONS
        and _get_gender(words[-3], language)
    ):
        return Title(" ".join(words[-3:]), Gender.both, is_in_mention)
    return Title(words[-1], gender, is_in_mention)


def _is_title(word: str, language: str) -> bool:
    lowered = word.lower()
    return (
        lowered.removesuffix(".") in _GENDERS_BY_TITLE
        # In upper case, these are initials: MS Dhoni, DR Jones.
        and not (len(word) == 2 and word.isupper() and word != "MR")
    ) or (language, lowered) in _GENDERS_BY_LOCAL_TITLE


def _get_gender(word: str, language: str) -> Gender | None:
    if word.removesuffix(".") in _HOMOGRAPHS or not _is_title(word, language):
        return None
    lowered = word.lower()
    local_gender = _GENDERS_BY_LOCAL_TITLE.get((language, lowered))
    return local_gender or _GENDERS_BY_TITLE[lowered.removesuffix(".")]
