"""Matches acronyms with the names that they abbreviate."""

import re

from .organization_names import OrganizationName
from .spelling import fold_spelling

# These acronyms are common without a definition, so a name that merely has the same
# initials must not claim them: "UN" is not the University of Nairobi. Each row has the
# `OrganizationName.key` of the names of one entity, fullest first.
WELL_KNOWN_NAMES = [
    tuple(row.split())
    for row in (
        "unitedstatesofamerica unitedstates estadosunidos etatsunis statiuniti "
        "vereinigtestaaten vereinigtenstaaten verenigdestaten eeuu eua usa us",
        "unitedkingdom uk",
        "unitednations un",
        "europeanunion europaischeunion europaischenunion europeseunie "
        "europeiskaunionen europæiskeunion euroopanunioni europskaunija europskaunia "
        "eu",
        "associatedpress ap",
    )
]
WELL_KNOWN_KEYS = frozenset(key for row in WELL_KNOWN_NAMES for key in row)
_MAX_ACRONYM_LENGTH = 10
_OPENING_PARENTHESIS = re.compile(r"""\s{0,2}[(（](?:the\ )?["“«']?""")


def is_acronym(name: OrganizationName) -> bool:
    """Return whether `name` is short and mostly upper case, as "U.N." and "DoD" are."""
    letters = name.spelling.replace(". ", ".")
    return (
        " " not in letters
        and 2 <= len(name.key) <= _MAX_ACRONYM_LENGTH
        and sum(map(str.isupper, letters)) > max(sum(map(str.islower, letters)), 1)
    )


def get_acronym_letters(name: OrganizationName) -> str:
    """Return the folded letters of the acronym `name`."""
    return fold_spelling("".join(filter(str.isalnum, name.spelling)))


def list_acronyms(name: OrganizationName) -> set[str]:
    """Return the folded acronyms that the initials of `name` form.

    An acronym may omit the words in lower case, and the legal form.
    """
    forms = {name.initials, name.initials[: len(name.base_words)]}
    forms = {form.replace("&", "") for form in forms}
    forms |= {"".join(filter(str.isupper, form)) for form in forms}
    return {fold_spelling(form) for form in forms if len(form) > 1}


def is_parenthesis(text: str, start: int, end: int) -> bool:
    """Return whether `text[start:end]` opens a parenthesis and has no other words."""
    return bool(_OPENING_PARENTHESIS.fullmatch(text, start, end))


def is_definition(name: OrganizationName, acronym: OrganizationName) -> bool:
    """Return whether "name (acronym)" defines the acronym, unlike "Reuters (UK)".

    The acronym's letters may come from inside the words, as in "Bundeskriminalamt
    (BKA)". For a translated name, most must be initials in any order, as in "Kurdistan
    Workers' Party (PKK)".
    """
    letters, remaining = get_acronym_letters(acronym), iter(name.key)
    if letters[:1] == name.key[:1] and all(letter in remaining for letter in letters):
        return True
    shared_letters = set(letters) & set(fold_spelling(name.initials))
    return len(shared_letters) >= 2 and len(shared_letters) > len(set(letters)) / 2
