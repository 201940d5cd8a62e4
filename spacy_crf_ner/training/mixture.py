"""Draws augmented batches from several corpora in fixed proportions."""

import random
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from spacy.training.batchers import minibatch_by_words

from .augment import Augmenter, TokenSplitter
from .batcher import BUFFER_TOKENS, downsample_negatives
from .segments import SegmentedText, count_tokens

# The number of tokens that are sorted by length together, to reduce padding.
_ROUND_TOKENS = 400_000


@dataclass(frozen=True)
class WeightedCorpus:
    """One of several corpora that train a shared network.

    Attributes:
        output: The name of the output layer that it trains. Corpora with the same
            labels and guidelines share one.
        docs: The sentences of each document.
        augmenter: Transforms the sentences anew in each pass.
        weight: How often its tokens are sampled, relative to those of other corpora.
        split_token: The tokenizer of `Augmenter.retokenize`, if the corpus has its own
            tokens.
        lang: The language of the words that `Augmenter.layouts` adds.
        negative_fraction: The target fraction of sentences without an entity.
    """

    output: str
    docs: Sequence[list[SegmentedText]]
    augmenter: Augmenter
    weight: float = 1.0
    split_token: TokenSplitter | None = None
    lang: str | None = None
    negative_fraction: float = 0.3

    @cached_property
    def token_count(self) -> int:
        return sum(map(_count_doc_tokens, self.docs))

    @cached_property
    def labels(self) -> set[str]:
        segments = (segment for doc in self.docs for text in doc for segment in text)
        return {segment.label for segment in segments if segment.label}

    def iter_texts(self) -> Iterator[SegmentedText]:
        """Yield augmented texts without end, in a new order in each pass."""
        while True:
            shuffled = random.sample(self.docs, len(self.docs))
            for docs in minibatch_by_words(
                shuffled, BUFFER_TOKENS, get_length=_count_doc_tokens
            ):
                docs = downsample_negatives(docs, self.negative_fraction)
                texts = list(self.augmenter(docs, self.split_token, self.lang))
                random.shuffle(texts)
                yield from texts


def iter_mixed_batches(
    corpora: Sequence[WeightedCorpus], batch_tokens: int
) -> Iterator[tuple[str, list[SegmentedText]]]:
    """Yield (output name, texts) without end. A batch mixes the corpora of one output.

    Args:
        corpora: Each contributes in proportion to its weight times its token count.
        batch_tokens: The approximate number of tokens in a batch.
    """
    streams = [corpus.iter_texts() for corpus in corpora]
    sizes = [corpus.weight * corpus.token_count for corpus in corpora]
    scale = min(1.0, _ROUND_TOKENS / sum(sizes))
    while True:
        texts_by_output = defaultdict(list)
        for corpus, stream, size in zip(corpora, streams, sizes, strict=True):
            remaining_tokens = scale * size
            while remaining_tokens > 0:
                texts_by_output[corpus.output].append(text := next(stream))
                remaining_tokens -= count_tokens(text)
        batches = [
            (output, batch)
            for output, texts in texts_by_output.items()
            for batch in minibatch_by_words(
                sorted(texts, key=count_tokens), batch_tokens, get_length=count_tokens
            )
        ]
        random.shuffle(batches)
        yield from batches


def _count_doc_tokens(doc: list[SegmentedText]) -> int:
    return sum(map(count_tokens, doc))
