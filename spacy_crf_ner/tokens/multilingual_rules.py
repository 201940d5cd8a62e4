"""The tokenizer's rules for `xx`, which serve text in any mix of languages.

Where languages disagree, the rules follow the majority of the `multilingual` model's
corpora, unless that would often put the end of a name inside a token. So a hyphenated
compound is one token, but the period of a German ordinal is split off like any other.
"""

from itertools import groupby

from spacy.lang.char_classes import LIST_CURRENCY, LIST_ICONS
from spacy.lang.tokenizer_exceptions import BASE_EXCEPTIONS
from spacy.language import BaseDefaults

from .letter_classes import LETTER, LOWER, UPPER

# These keep their period. None is a common word or name in another of the languages.
_ABBREVIATIONS = """
    Dr Dra Drs Prof Mr Mrs Ms Jr Sr Sra Srta St Ste Sta Sto Mt Ft Mme Mlle MM Mgr Ing
    Dott Sig Avv Hr Fr Gen Gov Lt Col Sgt Capt Rev Inc Ltd Corp Co Bros Nr Av Avda Bd
    Abs Mio Mrd Str Tel Vol Hl Sv Św dr drs prof mr jr sr ir ing dhr mevr hr sv św ul
    etc vs ca nr bzw usw vgl ggf inkl evtl sog geb bijv resp blz ecc pág kr mia pct stk
    tys ur zm tzw np tj tzv br str osv dvs jne esim
    г гг ул им св см др тыс млн млрд руб проф акад
"""
# French and Italian articles, prepositions and pronouns that lose their vowel.
_ELIDED_WORDS = (
    "[cdjlmnst]|qu|jusqu|lorsqu|puisqu|quoiqu"
    "|all|dall|dell|nell|sull|coll|un|nessun|quest|quell|anch|dov|com|cos|senz|tutt"
)
# The English words that most often follow a name, as in UN-backed.
_COMPOUND_HEADS = "based|born|led|backed|owned|run|made|style|era|wide|bound"
# A word with Finnish letters and a Finnish ending. It follows a name in Toyota-talli.
_FINNISH_WORD = (
    r"(?!ov)(?=\w{4})[adehijklmnoprstuvyäö]{2,40}(?:[aiouyäö]n?|(?<=[ieo])en|inen|lle)"
)
_APOSTROPHE = "['’]"
_PUNCTUATION = r"""[,:;!?¿¡()\[\]{}<>_#*&"”“`‘´’‚„»«]"""


def _build_final_period() -> str:
    """Return a pattern for a period that does not end an initial or an abbreviation."""
    by_length = groupby(sorted(_ABBREVIATIONS.split(), key=len), len)
    initials = [
        rf"(?![IVX]){UPPER}",  # A Roman numeral often ends a name: Charles V.
        rf"{LETTER}\.{LETTER}",  # z.B., U.S., p.n.e.
        r"bl\.a|t\.ex|m\.in|Ph\.D",
        r"f\.eks|EE\.UU",
    ]
    # A lookbehind must have a fixed width. After a period, "hr" is part of a domain.
    lookbehinds = [rf"(?<![\w&'’])(?:{pattern})" for pattern in initials]
    lookbehinds += [rf"(?<![\w.'’])(?:{'|'.join(words)})" for _, words in by_length]
    return r"\." + "".join(rf"(?<!{pattern}\.)" for pattern in lookbehinds)


class MultilingualDefaults(BaseDefaults):
    """The rules, under the attribute names of a spaCy language's `Defaults`."""

    tokenizer_exceptions = BASE_EXCEPTIONS
    prefixes = [
        rf"(?i:{_ELIDED_WORDS}){_APOSTROPHE}(?<![MN].(?=[A-Z]))"
        rf"(?=[aeiouyhàâéèêëîïôœ\d«“\"]|{UPPER})",
        rf"{_APOSTROPHE}(?![st]-|s$)",  # 's-Hertogenbosch
        rf"{UPPER}[\w-]{{1,40}}(?=-{_FINNISH_WORD}(?![\w-]))",
        _PUNCTUATION.replace("’", ""),
        r"[§%=—–…]",
        r"\+(?!\d)",
        r"\.\.+",
        *LIST_CURRENCY,
        *LIST_ICONS,
    ]
    suffixes = [
        _PUNCTUATION,
        r"['—–…]",
        r"\.\.+",
        _build_final_period(),
        r"[%+](?<=\d.)",
        rf"{_APOSTROPHE}(?:[sS]|(?<=[a-zI].)(?:m|d|ve|re|ll))",
        rf"n{_APOSTROPHE}t",
        # Turkish case endings. A bare vowel after a vowel is Polish: George'a.
        rf"{_APOSTROPHE}(?<=\w\w.)(?:(?:[dtlny][aeıiuü]|nd|yl)[a-zçğıöşü]{{0,9}}"
        r"|(?<![aeiouy].)[aeıiuü]|[ıiuü]n)",
        # French inversion: a-t-il.
        r"-(?<=[a-z]-)(?:t|ils?|elles?|(?<=t-)on)",
        *LIST_ICONS,
    ]
    infixes = [
        *LIST_ICONS,
        rf"\.(?<={LOWER}{LOWER}\.)(?={UPPER})",
        # A colon before a short ending is Finnish or Swedish inflection: EU:n, S:t.
        rf":(?<={LOWER}{LOWER}:)(?={LETTER})|:(?={LETTER}{{7}})",
        rf"/(?={LETTER}{{2}})",
        rf"-(?<=\w-)(?=(?:{_COMPOUND_HEADS})$)",
    ]
