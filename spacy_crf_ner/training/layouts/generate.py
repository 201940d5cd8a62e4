"""Selects the generators that apply to a corpus, and runs them."""

import random
from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate

from ...tokens.name_types import NameType
from ..segments import SegmentedText, count_tokens
from . import mail, prose, records
from .rendering import Piece, render_pieces
from .sampler import CorpusSampler

type Generator = Callable[[CorpusSampler], Piece]


def iter_layout_texts(
    sentences: Sequence[SegmentedText], token_count: int, lang: str | None
) -> Iterator[SegmentedText]:
    """Yield generated texts until they have `token_count` tokens in total.

    Args:
        sentences: The source of mentions, words and sentences. If it has no mention,
            nothing is generated.
        token_count: The number of tokens to generate.
        lang: Selects the word lists. A language without any uses the English ones.
    """
    sampler = CorpusSampler(sentences, lang)
    if not sampler.has_mentions:
        return
    weights = _get_generator_weights(sampler)
    generators, cumulative_weights = list(weights), list(accumulate(weights.values()))
    while token_count > 0:
        (generate,) = random.choices(generators, cum_weights=cumulative_weights)
        text = render_pieces(generate(sampler), sampler.has_general_labels)
        token_count -= count_tokens(text)
        yield text


def _get_generator_weights(sampler: CorpusSampler) -> dict[Generator, int]:
    """Return the relative number of texts from each applicable generator."""
    weights: dict[Generator, int] = {
        records.generate_table: 18,
        records.generate_list: 14,
        records.generate_enumeration: 3,
        records.generate_key_values: 4,
        records.generate_serialized_record: 5,
        prose.generate_footnote_marks: 6,
        prose.generate_markup: 5,
        prose.generate_inline_symbols: 2,
        prose.generate_headings: 9,
        prose.generate_spaced_prose: 3,
    }
    if NameType.person in sampler.mentions_by_type:
        weights[mail.generate_mail_header] = 10
        weights[mail.generate_greeting] = 3
        weights[mail.generate_signature] = 10
    if sampler.full_names:
        weights[mail.generate_name_index] = 1
    if sampler.places:
        weights[mail.generate_address] = 9
    if sampler.money_sentences:
        weights[prose.generate_money_sentence] = 6
    return weights
