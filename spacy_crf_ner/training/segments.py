"""The representation of annotated text that augmentation operates on."""

import random
from collections.abc import Callable, Sequence
from itertools import accumulate, chain
from typing import NamedTuple

# The label of a segment outside every entity. `None` marks an unannotated segment.
OUTSIDE_LABEL = ""


class Segment(NamedTuple):
    """An outermost entity, or the tokens between two entities.

    Attributes:
        tokens: The token texts, each with its trailing space if it has one.
        label: The entity's label, `OUTSIDE_LABEL`, or `None` if unannotated.
        inner_entities: (start, end, label) of each nested entity, indexing `tokens`.
    """

    tokens: tuple[str, ...]
    label: str | None
    inner_entities: tuple[tuple[int, int, str], ...] = ()

    def replace_tokens(self, subtokens: Sequence[Sequence[str]]) -> Segment:
        """Return a copy in which `subtokens[i]` replaces `tokens[i]`."""
        inner = self.inner_entities
        if inner:
            offsets = list(accumulate(map(len, subtokens), initial=0))
            inner = tuple((offsets[i], offsets[j], label) for i, j, label in inner)
        return Segment(tuple(chain.from_iterable(subtokens)), self.label, inner)

    def convert_case(self, convert: Callable[[str], str]) -> Segment:
        """Return a copy with `convert` applied to each token."""
        tokens = tuple(map(convert, self.tokens))
        return Segment(tokens, self.label, self.inner_entities)


# A sentence, or several joined sentences.
type SegmentedText = list[Segment]


def count_tokens(text: SegmentedText) -> int:
    count = 0
    for segment in text:
        count += len(segment.tokens)
    return count


def split_long_text(text: SegmentedText, part_tokens: int) -> list[SegmentedText]:
    """Split a text of over twice `part_tokens` at that interval, from a random offset.

    A split that would fall inside an entity is skipped.
    """
    if count_tokens(text) <= 2 * part_tokens:
        return [text]
    parts: list[SegmentedText] = [[]]
    start, split = 0, random.randrange(part_tokens)
    for segment in text:
        end, tokens = start + len(segment.tokens), segment.tokens
        while split < end:
            if split == start or not segment.label:
                if head := tokens[: split - start]:
                    parts[-1].append(segment._replace(tokens=head))
                parts.append([])
                tokens, start = tokens[len(head) :], split
            split += part_tokens
        parts[-1].append(segment._replace(tokens=tokens))
        start = end
    return list(filter(None, parts))


def wrap_lines(text: SegmentedText, line_break: str = "\n") -> SegmentedText:
    """Insert `line_break` tokens to hard-wrap `text` at a random width of 40 to 100."""
    width = random.randint(40, 100)
    # A nonzero start column simulates an excerpt that begins in the middle of a line.
    column = random.choice([0, 0, random.randrange(width)])
    wrapped_text = []
    for segment in text:
        subtokens: list[tuple[str, ...]] = []
        for token in segment.tokens:
            subtokens.append((token,))
            column = 0 if "\n" in token else column + len(token)
            if column > width:
                column = len(token)
                if len(subtokens) > 1:
                    subtokens[-1] = line_break, token
                else:
                    wrapped_text.append(Segment((line_break,), OUTSIDE_LABEL))
        wrapped_text.append(segment.replace_tokens(subtokens))
    return wrapped_text
