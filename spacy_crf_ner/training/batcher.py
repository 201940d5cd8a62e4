"""The batcher of the built-in configs.

Augmentation runs here, in every epoch, because spaCy applies a corpus's augmenter
only once for the whole run.
"""

import random
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache, lru_cache
from typing import Any
from weakref import WeakKeyDictionary

import srsly
from spacy.tokens import Doc
from spacy.training import Example
from spacy.training.batchers import minibatch_by_words
from spacy.vocab import Vocab

from ..tokens.entities import EntityStore
from ..tokens.rejected_spans import INCORRECT_SPANS_KEY, get_rejected_spans
from ..tokens.tokenizer import create_blank_pipeline
from .augment import JOINED_TOKEN_LIMIT, Augmenter, TokenSplitter
from .segmentation import build_example, build_packed_example, segment_examples
from .segments import Segment, SegmentedText, count_tokens, split_long_text

# The size in tokens of the buffer for mention replacement, sorting and shuffling.
BUFFER_TOKENS = 250_000
# Keeping under 25% of the sentences without entities would reduce precision too much.
_MIN_NEGATIVE_KEEP_PROBABILITY = 0.25


def build_batcher(
    words: int,
    empty_share: float = 0.25,
    swap: float = 0.5,
    retokenize: float = 0.5,
    recase: float = 0.1,
    join: float = 0.3,
    line_ends: float = 0.25,
    hyphenate: float = 0.0,
    recase_names: float = 0.0,
    rename: float = 0.0,
    whole: float = 0.0,
    names: str | None = None,
    spans_key: str | None = None,
    incorrect_spans_key: str | None = INCORRECT_SPANS_KEY,
    pack: bool = False,
    layouts: float = 0.0,
) -> Callable[[Iterable[Example]], Iterator[list[Example]]]:
    """Return `spacy_crf_ner.batcher.v1`, whose batches keep only entity annotations.

    The parameters from `swap` to `whole` are the probabilities of `Augmenter`.

    Args:
        words: The approximate number of tokens in a batch.
        empty_share: The target fraction of sentences without an entity.
        names: The path of a JSON object with a list of names for each label.
        spans_key: A nested component's span group, or `None` for a flat component.
            `spacy_crf_ner.plan.v1` sets it, and `incorrect_spans_key`.
        incorrect_spans_key: The reference's span group of rejected spans.
        pack: Whether to pack each batch's texts into one example, which is faster. Only
            `crf_ner` with one of its own encoders can read it. The plan sets this.
        layouts: The number of tokens to generate as tables, lists, mail and markup, as
            a fraction of the corpus's tokens.
    """
    augmenter = Augmenter(
        swap=swap,
        retokenize=retokenize,
        recase=recase,
        join=join,
        line_ends=line_ends,
        rename=rename,
        names=_read_replacement_names(names) if names else {},
        hyphenate=hyphenate,
        recase_names=recase_names,
        whole=whole,
        layouts=layouts,
    )
    return _AugmentingBatcher(
        words, empty_share, augmenter, EntityStore(spans_key), incorrect_spans_key, pack
    )


def _read_replacement_names(path: str) -> dict[str, list[Segment]]:
    names_by_label: Any = srsly.read_json(path)
    return {
        label: [
            Segment(tuple(f"{word} " for word in name.split()), label) for name in names
        ]
        for label, names in names_by_label.items()
    }


@dataclass
class _AugmentingBatcher:
    batch_tokens: int
    negative_fraction: float
    augmenter: Augmenter
    store: EntityStore
    incorrect_spans_key: str | None
    pack: bool
    # Each predicted Doc's sentences. An entry lasts as long as its example.
    _sentences: WeakKeyDictionary[Doc, list[SegmentedText]] = field(
        default_factory=WeakKeyDictionary
    )

    def __call__(self, examples: Iterable[Example]) -> Iterator[list[Example]]:
        for buffer in minibatch_by_words(examples, BUFFER_TOKENS):
            vocab = buffer[0].predicted.vocab
            items = sorted(self._augment_examples(buffer), key=_get_length)
            batches = list(
                minibatch_by_words(items, self.batch_tokens, get_length=_get_length)
            )
            random.shuffle(batches)
            for batch in batches:
                yield self._build_examples(vocab, batch)

    def _build_examples(
        self, vocab: Vocab, items: list[SegmentedText | Example]
    ) -> list[Example]:
        is_nested = self.store.is_nested
        texts = [item for item in items if not isinstance(item, Example)]
        if self.pack and len(texts) == len(items):
            return [build_packed_example(vocab, texts, is_nested)]
        return [
            item if isinstance(item, Example) else build_example(vocab, item, is_nested)
            for item in items
        ]

    def _augment_examples(
        self, examples: list[Example]
    ) -> list[SegmentedText | Example]:
        """Return the augmented texts, then the examples that have rejected spans."""
        lang = examples[0].predicted.vocab.lang
        # spacy.Corpus keeps a reference's tokens, such as "1-0", if spaces are unknown.
        is_pretokenized = any(eg.reference.has_unknown_spaces for eg in examples)
        split_token = build_token_splitter(lang) if is_pretokenized and lang else None
        # A rejected span applies only to its original text, which is kept unchanged.
        examples_to_augment, unchanged_examples = [], []
        for example in examples:
            rejected = get_rejected_spans(example.reference, self.incorrect_spans_key)
            if rejected:
                unchanged_examples.append(example)
            if not rejected or example.reference.has_annotation("ENT_IOB"):
                examples_to_augment.append(example)
        if not examples_to_augment:
            return [*unchanged_examples]
        docs = [
            [part for text in doc for part in split_long_text(text, JOINED_TOKEN_LIMIT)]
            for doc in self._segment_examples(examples_to_augment)
        ]
        docs = downsample_negatives(docs, self.negative_fraction)
        return [*self.augmenter(docs, split_token, lang), *unchanged_examples]

    def _segment_examples(self, examples: list[Example]) -> list[list[SegmentedText]]:
        # Only spaCy's loop packs, and it never modifies an example between epochs.
        if not self.pack:
            return segment_examples(examples, self.store)
        if misses := [eg for eg in examples if eg.predicted not in self._sentences]:
            docs = [example.predicted for example in misses]
            sentences = segment_examples(misses, self.store)
            self._sentences.update(zip(docs, sentences, strict=True))
        return [self._sentences[example.predicted] for example in examples]


def _get_length(item: SegmentedText | Example) -> int:
    return len(item) if isinstance(item, Example) else count_tokens(item)


def downsample_negatives(
    docs: list[list[SegmentedText]], negative_fraction: float
) -> list[list[SegmentedText]]:
    """Randomly drop sentences without an entity, down to `negative_fraction` of all.

    A model trained mostly on such sentences learns to tag every unseen name as O.
    """
    has_entity = [
        [any(segment.label for segment in sentence) for sentence in doc] for doc in docs
    ]
    sentence_count, positive_count = sum(map(len, docs)), sum(map(sum, has_entity))
    negative_count = sentence_count - positive_count
    if not positive_count or negative_count <= negative_fraction * sentence_count:
        return docs
    target_count = negative_fraction * positive_count / (1 - negative_fraction)
    probability = max(target_count / negative_count, _MIN_NEGATIVE_KEEP_PROBABILITY)
    return [
        [
            sentence
            for sentence, is_positive in zip(doc, flags, strict=True)
            if is_positive or random.random() < probability
        ]
        for doc, flags in zip(docs, has_entity, strict=True)
    ]


@cache
def build_token_splitter(lang: str) -> TokenSplitter:
    """Return a function that splits a gold token as the tokenizer of `lang` would."""
    # spaCy does not pass the pipeline to a batcher, so this uses a blank pipeline.
    tokenizer = create_blank_pipeline(lang).tokenizer

    @lru_cache(maxsize=100_000)
    def split_token(token: str) -> Sequence[str]:
        return [subtoken.text_with_ws for subtoken in tokenizer(token)]

    return split_token
