"""Rules for names that touch markup or punctuation, as in `Ann|Oslo` or `Ann[3]`.

A delimiter is an infix that acts like whitespace: it is one token, and the text on each
side of it is tokenized as a word of its own. After an ordinary infix, spaCy applies no
further rule, so `Ann's|Acme Inc.|Oslo.` would keep its possessive and its period.

Delimiters are the named group `DELIMITER_GROUP` of the infix pattern. They are saved
with it, and a saved tokenizer whose pattern lacks the group has none.
"""

from .letter_classes import LETTER, LOWER, SUPERSCRIPT_DIGITS, UPPER

DELIMITER_GROUP = "delimiter"

# A capitalized word in angle brackets is more often a name than an opening tag.
_TAG = (
    r"<(?:/[A-Za-z][\w:-]{0,27}|[a-z][\w:-]{0,27}/?|[A-Z]\w{0,27}/"
    r"|[ABIPU]|BR|DIV|EM|H[1-6R]|LI|[OU]L|SPAN|STRONG|T[DHR])>"
)
_CHARACTER_REFERENCE = r"&(?:[lg]t|amp|quot|apos|nbsp|[lr][sd]quo|[mn]dash|bull|#\d+);"
MARKUP = rf"(?:{_TAG}|{_CHARACTER_REFERENCE})"

_CJK_PUNCTUATION = "、。，：；！？（）［］｛｝｜／「」『』【】《》〈〉〔〕・"
# A URL ends at the delimiter of the markup, JSON or CSV that contains it.
_URL_PATH = (
    rf"""(?:[^\s<>"“”«»|`\\()\[\]',;{_CJK_PUNCTUATION}]"""
    r"""|\([^\s()<>"|]*+\)?+|\[\w*\](?=[=\[])|'(?=\w)|[,;](?!["']|[A-Z][a-z]))*"""
)
_URL_START = r"(?:[A-Za-z][A-Za-z\d+]{1,15}://|www\.)"
_URL = rf"{_URL_START}{_URL_PATH}(?<![.,;:!?*])"
_MAIL_ADDRESS = r"(?<![\w.+%-])(?:mailto:)?\w[\w.+%'-]{0,63}@[\w-]+(?:\.[\w-]+)+"
# A condition on spaCy's URL pattern, which accepts any text before `@` or after `/`.
SINGLE_ADDRESS_LOOKAHEAD = (
    r"(?=[^.]*+\.)"
    rf"(?=(?:[\w.-]+(?::\d+)?(?:[/?#]{_URL_PATH})?|{_URL}|{_MAIL_ADDRESS})$)"
)

# Superscripts are exponents after a short unit, variable or number: km², x², 10³.
_FOOTNOTE_NUMBERS = (
    rf"(?=[{SUPERSCRIPT_DIGITS}])(?<![{SUPERSCRIPT_DIGITS}⁻])(?<!\b\d)(?<!\b\d\d)"
    rf"(?<!(?<!{LETTER})[a-zм])(?<!(?<!{LETTER})(?:[a-z]{{2}}|Km|[ксмд]м))"
    rf"[{SUPERSCRIPT_DIGITS}]+(?:[,˒⁻–-][{SUPERSCRIPT_DIGITS}]+)*"
)
_CURRENCY_SIGN = "[$£¥฿₠-₿]"
# Arrows, shapes, dingbats, emoji with their variation selectors, and the private-use
# characters that word processors export as bullets.
_SYMBOLS = (
    "©®™\u2190-\u21ff\u2300-\u2bff\ufe0e\ufe0f\u20e3\ue000-\uf8ff\U0001f000-\U0001faff"
)

# Each of these starts with a character that is not an ASCII letter or digit.
_MARKS = [
    MARKUP,
    _FOOTNOTE_NUMBERS,
    r"-+>|--+|\.\.+|~+(?!\d)",
    r"\\[nrt](?![a-z])",  # An escape sequence in JSON, but not a directory in a path.
    r"[|¦‖\[\]{}<>)=;!?¡¿*\\“”„«»‹›…—―†‡§¶•‣⁃∙∗]",
    rf"[،؛؟۔।॥{_CJK_PUNCTUATION}{_SYMBOLS}]",
    r"\((?!e?s(?:\)|$))",  # Not an optional plural: friend(s).
    r'"(?![א-ת](?<=[א-ת]..))',  # Not inside a Hebrew acronym.
    r"·(?![lL](?<=[lL]..))",  # Not inside a Catalan word: col·legi.
    r"[,–‒^](?!\d(?<=\d..))",  # Not inside a number or a range.
    # The language's own rules decide before a lowercase letter: EU:n, km/h.
    rf"[:/](?!\d(?<=\d..)|{LOWER}(?<=\w..))",
    rf"[&+‘](?<={LOWER}{LOWER}.)(?={UPPER})",
    rf"-(?:(?<=\.-)(?={LETTER})|(?={_CURRENCY_SIGN}))",
    rf"{_CURRENCY_SIGN}(?:(?=\d)|(?<=\d.))",
]
# Each of these starts where no ASCII letter precedes.
_WORDS = [
    _URL,
    _MAIL_ADDRESS,
    r"\b[A-Z]{1,3}\$(?=\d)",
    # Empty delimiters: J.Smith, Inc.Then, 1.IBM.
    rf"(?<=\w\.)(?={UPPER}{LOWER})|(?<=\d\.)(?={UPPER}{{2}})",
]
# The two guards skip all alternatives inside a run of letters.
DELIMITER_INFIX = (
    rf"(?P<{DELIMITER_GROUP}>(?![A-Za-z\d])(?:{'|'.join(_MARKS)})"
    rf"|(?<![A-Za-z])(?:{'|'.join(_WORDS)}))"
)
