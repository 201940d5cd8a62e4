"""Data augmentation: mention replacement, casing, tokenization and layout."""

import random
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain, repeat

from .layouts.generate import iter_layout_texts
from .segments import OUTSIDE_LABEL, Segment, SegmentedText, count_tokens, wrap_lines

MAX_JOINED_SENTENCES = 8
# The token count at which no further sentence is appended to a joined text.
JOINED_TOKEN_LIMIT = 200
# The token limit for a Doc whose sentences stay in order: about one transformer window.
DOCUMENT_TOKEN_LIMIT = 350

# Splits one token, with its trailing space, into the tokenizer's tokens.
type TokenSplitter = Callable[[str], Sequence[str]]


@dataclass(frozen=True)
class Augmenter:
    """Randomly transforms annotated sentences and joins them into training texts.

    It draws from Python's `random`, which spaCy seeds. Each attribute but `names` and
    `layouts` is the probability of one transformation.

    Attributes:
        swap: Replace an entity with another mention that has the same label.
        retokenize: Split a sentence's tokens as the tokenizer splits raw text.
        recase: Convert a sentence to lower, upper or title case.
        join: Join several sentences into one text.
        line_ends: Hard-wrap a text, or put each sentence on its own line. Lists with
            one mention per line are added in proportion.
        rename: Replace an entity with one of `names[label]`, if its label is a key.
        names: The replacement mentions for `rename`, by label.
        hyphenate: Merge a sentence's hyphenated words, such as "Jean-Paul", into one
            token each, as many corpora do.
        recase_names: Convert a single entity to lower or upper case.
        whole: Keep a Doc's sentences together, so that each has its real context.
        layouts: The number of tokens to generate as tables, lists, mail and markup, as
            a fraction of the input's tokens.
    """

    swap: float
    retokenize: float
    recase: float
    join: float
    line_ends: float
    rename: float = 0.0
    names: Mapping[str, Sequence[Segment]] = field(default_factory=dict)
    hyphenate: float = 0.0
    recase_names: float = 0.0
    whole: float = 0.0
    layouts: float = 0.0

    def __call__(
        self,
        docs: Sequence[Sequence[SegmentedText]],
        split_token: TokenSplitter | None,
        lang: str | None = None,
    ) -> Iterator[SegmentedText]:
        """Yield texts that together contain one augmented copy of each sentence.

        Args:
            docs: The sentences of each document.
            split_token: Used by `retokenize`. `None` if the tokens already came from
                the tokenizer.
            lang: The language of the words that `layouts` adds. The default is English.
        """
        mentions = [
            segment
            for sentence in chain(*docs)
            for segment in sentence
            if segment.label
        ]
        mentions_by_label = defaultdict(list)
        for mention in mentions:
            mentions_by_label[mention.label].append(mention)

        pooled_sentences: list[SegmentedText] = []
        for doc in docs:
            sentences = [
                self._augment_sentence(sentence, mentions_by_label, split_token)
                for sentence in doc
            ]
            if self.whole and len(doc) > 1 and random.random() < self.whole:
                groups = _iter_sentence_groups(
                    sentences, repeat(len(doc)), DOCUMENT_TOKEN_LIMIT
                )
                yield from map(self._join_with_random_line_breaks, groups)
            else:
                pooled_sentences += sentences
        groups = _iter_sentence_groups(
            pooled_sentences, self._iter_group_sizes(), JOINED_TOKEN_LIMIT
        )
        yield from map(self._join_with_random_line_breaks, groups)
        yield from self._iter_mention_lists(mentions, mentions_by_label)
        if self.layouts:
            sentences = list(chain(*docs))
            token_count = round(self.layouts * sum(map(count_tokens, sentences)))
            yield from iter_layout_texts(sentences, token_count, lang)

    def _augment_sentence(
        self,
        sentence: SegmentedText,
        mentions_by_label: Mapping[str | None, list[Segment]],
        split_token: TokenSplitter | None,
    ) -> SegmentedText:
        sentence = [
            self._swap_mention(segment, mentions_by_label) if segment.label else segment
            for segment in sentence
        ]
        if self.recase_names:
            sentence = list(map(self._recase_mention, sentence))
        if self.hyphenate and random.random() < self.hyphenate:
            sentence = list(map(_merge_hyphenated_words, sentence))
        if split_token and random.random() < self.retokenize:
            sentence = [
                segment.replace_tokens(list(map(split_token, segment.tokens)))
                for segment in sentence
            ]
        return self._recase_text(sentence)

    def _swap_mention(
        self, mention: Segment, mentions_by_label: Mapping[str | None, list[Segment]]
    ) -> Segment:
        names = self.names.get(mention.label or OUTSIDE_LABEL)
        if names and random.random() < self.rename:
            return _copy_trailing_space(mention, random.choice(names))
        if random.random() < self.swap:
            replacement = random.choice(mentions_by_label[mention.label])
            return _copy_trailing_space(mention, replacement)
        return mention

    def _recase_text(self, text: SegmentedText) -> SegmentedText:
        if random.random() >= self.recase:
            return text
        convert: Callable[[str], str]
        (convert,) = random.choices(
            [str.lower, str.upper, _capitalize_first_character], weights=[5, 4, 1]
        )
        return [segment.convert_case(convert) for segment in text]

    def _recase_mention(self, segment: Segment) -> Segment:
        if not segment.label or random.random() >= self.recase_names:
            return segment
        return segment.convert_case(random.choice([str.lower, str.upper]))

    def _iter_group_sizes(self) -> Iterator[int]:
        while True:
            is_joined = random.random() < self.join
            yield random.randint(2, MAX_JOINED_SENTENCES) if is_joined else 1

    def _join_with_random_line_breaks(
        self, sentences: list[SegmentedText]
    ) -> SegmentedText:
        """Join `sentences`, inserting line breaks with probability `line_ends`."""
        if random.random() >= self.line_ends:
            return _join_sentences(sentences, None)
        separator = random.choice([None, None, "\n", "\n\n"])
        text = _join_sentences(sentences, separator)
        return text if separator and random.random() < 0.5 else wrap_lines(text)

    def _iter_mention_lists(
        self,
        mentions: list[Segment],
        mentions_by_label: Mapping[str | None, list[Segment]],
    ) -> Iterator[SegmentedText]:
        """Yield texts of 2 to 8 mentions, one per line, with equal or mixed labels."""
        for _ in range(round(len(mentions) * self.line_ends / 20)):
            same_label_mentions = mentions_by_label[random.choice(mentions).label]
            sample = random.choices(
                random.choice([same_label_mentions, mentions]), k=random.randint(2, 8)
            )
            lines = [[mention] for mention in sample]
            yield self._recase_text(_join_sentences(lines, "\n"))


def _iter_sentence_groups(
    sentences: list[SegmentedText], group_sizes: Iterator[int], token_limit: int
) -> Iterator[list[SegmentedText]]:
    """Yield consecutive slices of `sentences`, ending each early at `token_limit`."""
    start = 0
    while start < len(sentences):
        end, token_count = start, 0
        max_end = min(start + next(group_sizes), len(sentences))
        while end < max_end and token_count < token_limit:
            token_count += count_tokens(sentences[end])
            end += 1
        yield sentences[start:end]
        start = end


def _merge_hyphenated_words(segment: Segment) -> Segment:
    if segment.inner_entities:
        return segment  # An inner entity may end at a hyphen.
    tokens: list[str] = []
    for token in segment.tokens:
        is_adjacent = tokens and not tokens[-1][-1].isspace() and not token.isspace()
        if is_adjacent and "-" in (token, tokens[-1][-1]):
            tokens[-1] += token
        else:
            tokens.append(token)
    return Segment(tuple(tokens), segment.label)


def _capitalize_first_character(token: str) -> str:
    return token[:1].upper() + token[1:]


def _copy_trailing_space(source: Segment, target: Segment) -> Segment:
    """Return a copy of `target` that ends in a space only if `source` does."""
    space = " " if source.tokens[-1].endswith(" ") else ""
    tokens = *target.tokens[:-1], target.tokens[-1].rstrip() + space
    return Segment(tokens, target.label, target.inner_entities)


def _join_sentences(
    sentences: list[SegmentedText], separator: str | None
) -> SegmentedText:
    text = list(sentences[0])
    for sentence in sentences[1:]:
        if separator:
            text.append(Segment((separator,), OUTSIDE_LABEL))
        text += sentence
    return text
