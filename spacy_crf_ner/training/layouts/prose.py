"""Generators that add marks, markup, headings and spacing to real sentences."""

from collections.abc import Callable

from ..segments import OUTSIDE_LABEL, Segment, wrap_lines
from . import values
from .rendering import Piece, join_pieces
from .sampler import CorpusSampler, strip_segment
from .values import draw_boolean, draw_integer, fill_pattern, pick

_BRACKETED_MARKS = [
    *[
        "[%]",
        "[%]",
        "[%#]",
        "[%#]",
        "[%##]",
        "[%][%]",
        "[%#][%#][%#]",
        "[~]",
        "[%, %#]",
    ],
    *["[note %]", "[nb %]", "[citation needed]", "[who?]", "[edit]", "[sic]", "(%)"],
]
_SYMBOL_MARKS = ["*", "*", "*", "**", "†", "†", "‡", "§", "®", "™"]
_SUPERSCRIPTS = "¹¹²²³³⁴⁵⁶⁷⁸⁹"
_TAGS = [
    "b",
    "b",
    "i",
    "u",
    "em",
    "em",
    "strong",
    "strong",
    "span",
    "a",
    "mark",
    "code",
    "cite",
    "p",
    "div",
    "td",
    "h1",
    "h2",
    "name",
]
_DELIMITERS = [
    *[
        "()",
        "()",
        "[]",
        "[]",
        "{}",
        "<>",
        '""',
        "''",
        "“”",
        "‘’",
        "«»",
        "**",
        "__",
        "``",
    ],
    *[("**", "**"), ("**", "**"), ("[[", "]]"), ("{{", "}}")],
]
_EMOJI = [*"😀😂😍🙏👍👏🎉🔥🚀✅❌⭐💪👉📍📢🏆💯😢🌍✨", "❤️", "✈️", "⚠️", "➡️"]
_DOUBLE_SPACE = Segment((" ",), OUTSIDE_LABEL)


def generate_footnote_marks(sampler: CorpusSampler) -> Piece:
    if draw_boolean(0.15):
        first = sampler.draw_mention()
        authors = (
            [sampler.draw_mention(first), _draw_footnote_mark()]
            for _ in range(draw_integer(2, 4))
        )
        return join_pieces(pick([", ", ", ", sampler.words.conjunction]), authors)
    sentence = _decorate_entities(sampler, lambda e: [e, _draw_footnote_mark()])
    return [sentence, _draw_footnote_mark() if draw_boolean(0.2) else ""]


def generate_markup(sampler: CorpusSampler) -> Piece:
    """Return a sentence with tags, brackets or links around its entities."""
    sentence = _decorate_entities(sampler, _enclose_piece)
    if draw_boolean(0.3):
        # Markup around ordinary words keeps it from becoming a cue for an entity.
        words = pick(
            [sampler.draw_phrase(), sampler.draw_title(sampler.words.headings)]
        )
        return [_enclose_piece(words), pick([" ", ": ", "\n", "<br>"]), sentence]
    return sentence


def generate_inline_symbols(sampler: CorpusSampler) -> Piece:
    """Return a sentence with emoji, a URL, a mail address or a code."""
    if draw_boolean(0.3):
        return _decorate_entities(sampler, lambda e: [e, pick(["", " "]), pick(_EMOJI)])
    symbol = pick(
        [
            pick(_EMOJI),
            values.draw_url(),
            values.draw_mail_address(),
            values.draw_code(),
        ]
    )
    sentence: Piece = [*sampler.draw_sentence()]
    return pick([[symbol, " ", sentence], [sentence, " ", symbol]])


def generate_headings(sampler: CorpusSampler) -> Piece:
    words = sampler.words
    headings: list[Piece] = []
    prefix = pick([""] * 12 + ["# ", "## ", "%. ", "%.% ", "^. "])
    for _ in range(pick([1, 1, 1, 1, 2, 2, 4])):
        heading = sampler.draw_title(pick([words.headings] * 4 + [words.job_titles]))
        if draw_boolean(0.08):
            heading = [heading, words.conjunction, sampler.draw_title(words.headings)]
        elif draw_boolean(0.1):
            # A heading can also be a name.
            heading = sampler.draw_mention()
        marker = fill_pattern(prefix) if "#" not in prefix else prefix
        headings += marker, heading, pick(["\n\n", "\n\n", "\n\n", "\n", "\n", ":\n"])
    if draw_boolean(0.3):
        return headings[:-1]
    return [*headings, *sampler.draw_sentence()]


def generate_spaced_prose(sampler: CorpusSampler) -> Piece:
    """Return prose with double spaces, indented lines, or no space after a sentence."""
    first = sampler.draw_sentence(has_entity=True)
    if draw_boolean(0.35):
        separator = pick(["  ", "  ", "  ", "", "", "   ", "\t"])
        return [*first, separator, *sampler.draw_sentence(has_entity=True)]
    text = first
    if draw_boolean(0.6):
        probability = pick([0.1, 0.25, 0.5])
        text = [s for old in text for s in _double_spaces(old, probability)]
        if draw_boolean(0.6):
            return [*text]
    indent = pick(["  ", "    ", "        ", "\t"])
    return [indent, *wrap_lines(text, f"\n{indent}")]


def generate_money_sentence(sampler: CorpusSampler) -> Piece:
    if draw_boolean(0.25):
        key = pick(sampler.words.amount_keys)
        return [key, pick([": ", ": ", "\t", " ", "    "]), values.draw_money("MONEY")]
    return [
        [values.draw_money("MONEY"), _get_trailing_space(segment)]
        if segment.label == "MONEY"
        else segment
        for segment in pick(sampler.money_sentences)
    ]


def _decorate_entities(
    sampler: CorpusSampler, decorate: Callable[[Segment], Piece]
) -> Piece:
    """Return a sentence in which `decorate` replaced at least one entity."""
    sentence = sampler.draw_sentence(has_entity=True)
    selected = pick([segment for segment in sentence if segment.label])
    return [
        [decorate(strip_segment(segment)), _get_trailing_space(segment)]
        if segment is selected or (segment.label and draw_boolean(0.4))
        else segment
        for segment in sentence
    ]


def _get_trailing_space(segment: Segment) -> str:
    return " " if segment.tokens[-1].endswith(" ") else ""


def _draw_footnote_mark() -> Piece:
    if draw_boolean(0.45):
        return fill_pattern(pick(_BRACKETED_MARKS))
    if draw_boolean(0.5):
        return pick(_SYMBOL_MARKS)
    first, second = pick(_SUPERSCRIPTS), pick(_SUPERSCRIPTS)
    mark = pick([first, first, first, first + second, f"{first},{second}"])
    return Segment((mark,), OUTSIDE_LABEL)


def _enclose_piece(piece: Piece) -> Piece:
    if draw_boolean(0.4):
        tag = pick(_TAGS)
        opening = f'<a href="{values.draw_url()}">' if tag == "a" else f"<{tag}>"
        return [opening, piece, f"</{tag}>", pick([""] * 6 + ["<br>", "<br/>"])]
    if draw_boolean(0.2):
        return ["[", piece, f"]({values.draw_url()})"]
    delimiters = pick(_DELIMITERS)
    return [delimiters[0], piece, delimiters[1]]


def _double_spaces(segment: Segment, probability: float) -> list[Segment]:
    """Double each space of `segment` with `probability`, as justified text does."""
    # An inner entity must not end in whitespace, nor a run become a cell separator.
    if segment.inner_entities or any(map(str.isspace, segment.tokens)):
        return [segment]
    subtokens = [
        (token, " ") if token[-1] == " " and draw_boolean(probability) else (token,)
        for token in segment.tokens
    ]
    has_final_space = len(subtokens[-1]) > 1
    subtokens[-1] = subtokens[-1][:1]
    return [segment.replace_tokens(subtokens), *[_DOUBLE_SPACE] * has_final_space]
