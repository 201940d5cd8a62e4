"""Tokenizes a generator's output into a `SegmentedText`."""

import re
from collections.abc import Iterable
from itertools import groupby

from ..segments import OUTSIDE_LABEL, Segment, SegmentedText

# A string is literal text outside every entity, and includes its whitespace.
type Piece = str | Segment | list[Piece]

_HAN = "\u4e00-\u9fff"
# An approximation of the tokenizer, which would be ten times slower. As in spaCy, a
# token includes one following space, and any other whitespace is a token.
_TOKEN = re.compile(
    rf"""(?:
        (?:mailto:)?[a-z][\w.-]*@[\w.-]*\w | (?:https?://|www\.)[\w./?=%-]*\w
        | (?:Mrs?|Ms|Dr|Prof)\. | \d+(?:[.,:/]\d+)+ | \+\d+ | [A-Z]+\d*-\d\w*
        | [^\W{_HAN}]+ | </?\w+/?> | --+ | \.\.\. | \S\ufe0f?
    )\ ? | \s+""",
    re.VERBOSE,
)
# Punctuation that is part of no generated value, unlike the hyphen in a phone number.
_DELIMITER = re.compile(r"""[\s|;="'\[\]{}<>*\u2010-\u206f\u25a0-\u25ff]+|[-,:] """)


def build_segment(text: str, label: str | None) -> Segment:
    """Return the tokens of the non-empty `text` as one segment."""
    return Segment(tuple(_TOKEN.findall(text)), label)


def join_pieces(separator: Piece, pieces: Iterable[Piece]) -> list[Piece]:
    """Return `pieces` with `separator` between them."""
    joined: list[Piece] = []
    for piece in pieces:
        joined += piece, separator
    return joined[:-1]


def render_pieces(pieces: Piece, are_literals_outside: bool) -> SegmentedText:
    """Return the segments of `pieces`.

    Args:
        pieces: A generator's output.
        are_literals_outside: Whether the words of literal text are known to be
            outside every entity. Otherwise only its delimiters are annotated.
    """
    flat_pieces: list[str | Segment] = []
    _flatten_pieces([pieces], flat_pieces)
    text: SegmentedText = []
    literal = ""
    for piece in flat_pieces:
        if isinstance(piece, str):
            literal += piece
            continue
        if literal:
            _append_literal(text, literal, are_literals_outside)
            literal = ""
        text.append(piece)
    _append_literal(text, literal, are_literals_outside)
    return text


def _flatten_pieces(pieces: list[Piece], flat_pieces: list[str | Segment]) -> None:
    for piece in pieces:
        if isinstance(piece, list):
            _flatten_pieces(piece, flat_pieces)
        else:
            flat_pieces.append(piece)


def _append_literal(text: SegmentedText, literal: str, is_outside: bool) -> None:
    if text and literal[:1] == " ":
        tokens, label, inner_entities = text[-1]
        if not tokens[-1][-1].isspace():
            text[-1] = Segment((*tokens[:-1], f"{tokens[-1]} "), label, inner_entities)
            literal = literal[1:]
    if not literal:
        return
    if is_outside:
        text.append(build_segment(literal, OUTSIDE_LABEL))
        return
    for is_delimiter, group in groupby(_TOKEN.findall(literal), _is_delimiter):
        text.append(Segment(tuple(group), OUTSIDE_LABEL if is_delimiter else None))


def _is_delimiter(token: str) -> bool:
    return _DELIMITER.fullmatch(token) is not None
