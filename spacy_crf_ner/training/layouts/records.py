"""Generators of tables, lists, key-value lines and serialized records."""

from collections.abc import Callable, Sequence
from functools import partial

from ...tokens.name_types import NameType, get_name_type
from ..segments import Segment
from . import values
from .rendering import Piece, join_pieces
from .sampler import CorpusSampler
from .values import draw_boolean, draw_integer, pick

# The header of a column or the key of a field, and a function that draws a value.
type Field = tuple[str, Callable[[], Piece]]

_BULLETS = "•••••-----***–––—▪▪▪◦●○■□‣·>+→►➢✓✔☐"
_NUMBERINGS = ["{}.", "{}.", "{})", "({})", "[{}]", "{} -", "#{}"]
_CELL_SEPARATORS = [
    *["\t"] * 9,
    *[" " * 3, " " * 4, " " * 6] * 2,
    *[" | "] * 3,
    *["|"] * 2,
    *["\t\t", " \t", "  ", ",", ", ", ";", "; ", " - ", " / ", " · ", " – "],
]
_AGENT_TYPES = NameType.person, NameType.organization
_INDENTS = ["", "", "", "", "", " ", "  ", "    ", "\t"]
_VALUE_GENERATORS = [values.draw_code, values.draw_mail_address, values.draw_url]


def generate_table(sampler: CorpusSampler) -> Piece:
    fields = _draw_fields(sampler, pick([2, 2, 3, 3, 3, 4, 4, 5]))
    rows = [[draw() for _, draw in fields] for _ in range(pick([1, 1, 1, 2, 2, 3, 5]))]
    has_header = draw_boolean(0.45 if len(rows) > 1 else 0.15)
    if has_header:
        convert = pick([str] * 6 + [str.upper, str.lower])
        rows.insert(0, [convert(key) for key, _ in fields])
    lines: list[Piece]
    if draw_boolean(0.17):
        space = pick([" ", " ", " ", "", "   "])
        lines = [
            ["|", space, join_pieces(f"{space}|{space}", row), space, "|"]
            for row in rows
        ]
        if has_header and draw_boolean(0.8):
            rule = pick(["---", "---", " --- ", "------", ":---", ":---:"])
            lines.insert(1, f"|{rule}" * len(fields) + "|")
    elif draw_boolean(0.17):
        lines = [
            [[[cell, " " * draw_integer(2, 12)] for cell in row[:-1]], row[-1]]
            for row in rows
        ]
    elif draw_boolean(0.05):
        lines = [["<tr><td>", join_pieces("</td><td>", r), "</td></tr>"] for r in rows]
    else:
        separator = pick(_CELL_SEPARATORS)
        lines = [join_pieces(separator, row) for row in rows]
    return _add_caption(sampler, join_pieces("\n", lines), 0.08)


def generate_list(sampler: CorpusSampler) -> Piece:
    items = _draw_list_items(sampler)
    if draw_boolean(0.08):
        tag = pick(["li", "li", "li", "p", "td", "option", "name"])
        elements = ([f"<{tag}>", item, f"</{tag}>"] for item in items)
        html = join_pieces(pick(["", "", "\n", " "]), elements)
        return ["<ul>", html, "</ul>"] if tag == "li" and draw_boolean(0.4) else html
    indent, gap = pick(_INDENTS), pick([" ", " ", " ", " ", "", "", "\t", "  ", "   "])
    if draw_boolean(0.12):
        markers = [""] * len(items)
    elif draw_boolean(0.2):
        numbering = pick(_NUMBERINGS)
        numbers = pick(["123456", "123456", "456789", "abcdef"])[: len(items)]
        markers = [numbering.format(number) + (gap or " ") for number in numbers]
    else:
        markers = [pick(_BULLETS) + gap] * len(items)
    lines: list[Piece] = [[*pair] for pair in zip(markers, items, strict=True)]
    if markers[0] and draw_boolean(0.13):
        caption = f"{pick(sampler.words.list_captions)}: " if draw_boolean(0.6) else ""
        return [caption, join_pieces(" ", lines)]
    return _add_caption(sampler, [indent, join_pieces(f"\n{indent}", lines)], 0.4)


def generate_enumeration(sampler: CorpusSampler) -> Piece:
    """Return mentions of one label on one line, which may have a caption."""
    first = sampler.draw_mention()
    mentions = [sampler.draw_mention(first) for _ in range(draw_integer(2, 5))]
    separator = pick([", ", ", ", ", ", ",", "; ", ";", " / ", " & ", "\t", "   "])
    pieces = join_pieces(separator, mentions)
    if "," in separator and draw_boolean(0.5):
        pieces[-2] = sampler.words.conjunction
    if draw_boolean(0.5):
        return [pick(sampler.words.list_captions), ": ", pieces]
    return pieces


def generate_key_values(sampler: CorpusSampler) -> Piece:
    fields = _draw_fields(sampler, draw_integer(1, 5))
    assignment = pick([": ", ": ", ": ", ": ", ":", ":\t", ":    ", "\t", " - ", " = "])
    pairs = ([key, assignment, draw()] for key, draw in fields)
    return join_pieces(pick(["\n"] * 6 + ["; ", " | ", "\t", ", "]), pairs)


def generate_serialized_record(sampler: CorpusSampler) -> Piece:
    """Return JSON, a Python dict, XML elements or `key=value` pairs."""
    fields = _draw_fields(sampler, draw_integer(1, 4))
    pairs = [(key.lower().replace(" ", "_"), draw()) for key, draw in fields]
    if draw_boolean(0.55):
        quote, space = pick('""\''), pick(["", " "])
        indent = pick(["", "", "", "\n  "])
        members = (
            [f"{indent}{quote}{key}{quote}:{space}{quote}", value, quote]
            for key, value in pairs
        )
        return ["{", join_pieces(f",{space}", members), indent[:1], "}"]
    if draw_boolean(0.25):
        elements = ([f"<{key}>", value, f"</{key}>"] for key, value in pairs)
        return join_pieces(pick(["", "\n"]), elements)
    quote = pick(["", "", "", '"'])
    assignments = ([key, "=", quote, value, quote] for key, value in pairs)
    return join_pieces(pick([";", ";", "; ", "&", ", ", ",", " ", "\n"]), assignments)


def _draw_fields(sampler: CorpusSampler, field_count: int) -> list[Field]:
    return [_draw_field(sampler) for _ in range(field_count)]


def _draw_field(sampler: CorpusSampler) -> Field:
    words = sampler.words
    if draw_boolean(0.68):
        mention = sampler.draw_mention()
        keys: Sequence[str] = words.keys
        # A key that does not match the value's type keeps the model reading the value.
        if (name_type := get_name_type(mention.label or "")) and draw_boolean(0.85):
            keys = words.keys_by_type[name_type]
        if draw_boolean(0.04):
            return pick(keys), lambda: sampler.draw_mention(mention).convert_case(
                str.upper
            )
        return pick(keys), partial(sampler.draw_mention, mention)
    if sampler.money_sentences and draw_boolean(0.18):
        return pick(words.amount_keys), partial(values.draw_money, "MONEY")
    draw_number = pick([values.draw_number, values.draw_number, values.draw_date])
    generators: list[Callable[[], Piece]] = [
        lambda: sampler.mark_number(draw_number()),
        lambda: sampler.mark_number(draw_number()),
        lambda: pick(words.statuses),
        lambda: pick(words.statuses).title(),
        partial(sampler.draw_title, words.job_titles),
        partial(sampler.draw_title, words.headings),
        sampler.draw_phrase,
        pick(_VALUE_GENERATORS),
    ]
    return pick(words.keys), pick(generators)


def _draw_list_items(sampler: CorpusSampler) -> list[Piece]:
    if draw_boolean(0.15):
        return [_draw_clause(sampler) for _ in range(draw_integer(1, 2))]
    item_count = pick([1, 2, 2, 3, 3, 4, 6])
    if draw_boolean(0.12):
        return [sampler.draw_title(sampler.words.headings) for _ in range(item_count)]
    like: Segment | None = sampler.draw_mention() if draw_boolean(0.8) else None
    mentions = [sampler.draw_mention(like) for _ in range(item_count)]
    if draw_boolean(0.6):
        return [*mentions]
    is_agent = like and get_name_type(like.label or "") in _AGENT_TYPES
    if is_agent and draw_boolean(0.5):
        return [[m, " ", pick(sampler.words.predicates)] for m in mentions]
    opening, closing = pick([(" - ", ""), (": ", ""), (", ", ""), (" (", ")")])
    _, draw_value = _draw_field(sampler)
    return [[mention, opening, draw_value(), closing] for mention in mentions]


def _draw_clause(sampler: CorpusSampler) -> Piece:
    """Return a sentence, preferring one that starts with an entity."""
    for _ in range(5):
        sentence = sampler.draw_sentence(has_entity=True)
        if sentence[0].label:
            break
    return [*sentence]


def _add_caption(sampler: CorpusSampler, body: Piece, probability: float) -> Piece:
    if not draw_boolean(probability):
        return body
    caption = sampler.draw_title(sampler.words.list_captions)
    return [caption, pick([":\n", ":\n", "\n", "\n", "\n\n", ":\n\n"]), body]
