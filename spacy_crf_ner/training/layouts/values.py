"""Random literal values: codes, numbers, dates, URLs and amounts of money."""

import random
import re
from collections.abc import Sequence
from string import ascii_lowercase, ascii_uppercase, digits

from ..segments import Segment

_ALPHABETS = {"#": digits, "%": digits[1:], "^": ascii_uppercase, "~": ascii_lowercase}
_PLACEHOLDER = re.compile("[#%^~]")

_CODES = "^^-#### ^^^-%## ^#### ^^#^-##^^ ^%# #~#~##~# ^^^##### ~~~_%# v%.#.# ^^/%###"
_NUMBERS = "% %# %# %## %### %#### %,### %#.# %##.## 0.## 00%#"
_DATES = "202#-0%-1# %/1#/201# 1#.0%.202# 19## 202# 1#:3# %/2#/2#"
_PHONES = (
    "+%# %## ### ####|(%##) %##-####|%##-%##-####|0%# #### ####|+% %##.###.####|x%####"
)
_DOMAINS = "example.com example.org ~~~~~.com ~~~~.net ~~~.edu ~~~~~~.co.uk ~~~~.io"
_MAILBOXES = "~~ ~~~~~~ ~~~~.~~~~~~ ~.~~~~~ info sales contact ~~~~~%#"
_URL_PATHS = ["", "", "/~~~~", "/~~~~~/%##", "/~~~~.html", "/~~~?id=%##", "/wiki/^~~~~"]
_CODE_PATTERNS, _NUMBER_PATTERNS, _DATE_PATTERNS, _DOMAIN_PATTERNS, _MAIL_PATTERNS = (
    map(str.split, (_CODES, _NUMBERS, _DATES, _DOMAINS, _MAILBOXES))
)
_PHONE_PATTERNS = _PHONES.split("|")

_CURRENCY_SIGNS = "$ $ $ $ € € € £ £ £ ¥ ¥ ₹ ₹ R$ US$ A$ C$ HK$ NZ$ S$ ₩ ₽ ₦ ₱ ₺ ₪ ฿"
_CURRENCY_CODES = (
    "USD USD USD EUR EUR EUR GBP GBP JPY CHF CAD AUD NZD CNY RMB INR BRL MXN ZAR SEK "
    "NOK DKK PLN CZK HUF RUB TRY AED SAR SGD HKD KRW NGN KES IDR THB PHP MYR ILS Rs"
)
_SIGNS, _ISO_CODES = _CURRENCY_SIGNS.split(), _CURRENCY_CODES.split()
_AMOUNTS = (
    "% %# %#0 %## %00 %,### %,#00 %#,#00 %#,000 %##,000 %,###,### %### %#.## %.##"
)
_AMOUNT_PATTERNS = [*_AMOUNTS.split(), "%##.#0", "%,###.##", "%#.99", "%.###,##"]
_SCALED_AMOUNT_PATTERNS = ["%", "%#", "%##", "%.%", "%#.%", "%.#%"]
_SCALE_WORDS = ["million", "million", "million", "billion", "billion", "trillion"]
_SCALE_SUFFIXES = ["m", "m", "bn", "bn", "k", "M", "K", "B", "mn"]


def pick[Item](items: Sequence[Item]) -> Item:
    """Return a random item. This takes half the time of `random.choice`."""
    return items[int(random.random() * len(items))]


def draw_boolean(probability: float) -> bool:
    return random.random() < probability


def draw_integer(minimum: int, maximum: int) -> int:
    return minimum + int(random.random() * (maximum - minimum + 1))


def fill_pattern(pattern: str) -> str:
    """Replace # with a digit, % with a nonzero one, ^ with A-Z and ~ with a-z."""
    return _PLACEHOLDER.sub(lambda match: pick(_ALPHABETS[match[0]]), pattern)


def draw_code() -> str:
    return fill_pattern(pick(_CODE_PATTERNS))


def draw_number() -> str:
    return fill_pattern(pick(_NUMBER_PATTERNS))


def draw_date() -> str:
    return fill_pattern(pick(_DATE_PATTERNS))


def draw_phone_number() -> str:
    return fill_pattern(pick(_PHONE_PATTERNS))


def draw_mail_address() -> str:
    return fill_pattern(f"{pick(_MAIL_PATTERNS)}@{pick(_DOMAIN_PATTERNS)}")


def draw_url() -> str:
    scheme = pick(["https://", "https://", "https://www.", "http://", "www."])
    return fill_pattern(scheme + pick(_DOMAIN_PATTERNS) + pick(_URL_PATHS))


def draw_money(label: str) -> Segment:
    """Return an amount as an entity that includes its currency sign or code."""
    if draw_boolean(0.6):
        amount = [fill_pattern(pick(_AMOUNT_PATTERNS))]
    else:
        number = fill_pattern(pick(_SCALED_AMOUNT_PATTERNS))
        suffix = pick(_SCALE_SUFFIXES)
        scaled = [f"{number} ", pick(_SCALE_WORDS)]
        amount = pick([scaled, scaled, scaled, [number, suffix], [number + suffix]])
    sign, code = pick(_SIGNS), pick(_ISO_CODES)
    spaced_amount = [*amount[:-1], f"{amount[-1]} "]
    variants = [
        [sign, *amount],
        [f"{code} ", *amount],
        [*spaced_amount, code],
        [f"{sign} ", *amount],
        [*pick([amount, spaced_amount]), pick("€€$₽")],
        [pick([sign, code]) + amount[0], *amount[1:]],
        [*sign.partition("$")[:2], *amount] if sign[1:] else [sign, *amount],
    ]
    (tokens,) = random.choices(variants, cum_weights=[40, 67, 83, 87, 91, 96, 100])
    return Segment(tuple(tokens), label)
