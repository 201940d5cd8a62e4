"""Samples the mentions, words and sentences of a corpus for the generators."""

import random
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from itertools import pairwise

from ...tokens.name_types import NameType, get_name_type
from ...tokens.spelling import POSSESSIVE_SUFFIXES
from ..segments import OUTSIDE_LABEL, Segment, SegmentedText, count_tokens
from .rendering import Piece, build_segment
from .values import draw_boolean, draw_integer, pick
from .word_lists import get_word_lists

_NUMERIC_LABELS = {
    "CARDINAL",
    "DATE",
    "MONEY",
    "ORDINAL",
    "PERCENT",
    "QUANTITY",
    "TIME",
}
# The other labels of OntoNotes and CoNLL. Like those of Few-NERD, none of them applies
# to a job title, a heading, a code, a URL or a phone number.
_OTHER_GENERAL_LABELS = {
    "EVENT",
    "FAC",
    "LANGUAGE",
    "LAW",
    "MISC",
    "NORP",
    "PRODUCT",
    "WORK_OF_ART",
}
_FREQUENT_FEW_NERD_LABELS = {"location_GPE", "organization_other", "person_other"}
_SETTLEMENT_LABEL = re.compile("gpe|city|country", re.IGNORECASE)
_ARTICLES_AND_POSSESSIVES = {"The", "THE", *POSSESSIVE_SUFFIXES}

_MAX_MENTION_LENGTH = 50
_MAX_SENTENCE_TOKENS = 32
_PHRASE_SAMPLE_SIZE = 6000
# The weight of a person, organization or location, relative to other mentions.
_NAME_WEIGHT = 4


class CorpusSampler:
    """Draws from one buffer of sentences in one language.

    Mentions are drawn by distinct text rather than by frequency, and have no trailing
    space.

    Attributes:
        words: The word lists of the language.
        mentions_by_type: The mentions of each type of name that the corpus has.
        places: The mentions that can be a city or a country.
        full_names: The people whose first and last tokens are a given name and surname.
        money_sentences: The sentences with a MONEY entity. It is empty if the corpus
            leaves the currency sign outside the entity.
        has_general_labels: Whether every label is one of a general-purpose scheme. A
            label such as JOB_TITLE or URL may apply to generated words.
    """

    def __init__(self, sentences: Sequence[SegmentedText], lang: str | None) -> None:
        self.words = get_word_lists(lang)
        entities = Counter(s for sentence in sentences for s in sentence if s.label)
        labels = {entity.label or OUTSIDE_LABEL for entity in entities}
        self.has_general_labels = _is_general_scheme(labels)
        self._has_numeric_labels = not _NUMERIC_LABELS.isdisjoint(labels)
        self._mentions_by_label = _group_mentions(entities)
        self.mentions_by_type: dict[NameType, list[Segment]] = {}
        self._mentions: list[Segment] = []
        for label, mentions in self._mentions_by_label.items():
            if name_type := get_name_type(label):
                self.mentions_by_type.setdefault(name_type, []).extend(mentions)
            self._mentions += mentions * (_NAME_WEIGHT if name_type else 1)
        locations = self.mentions_by_type.get(NameType.location, [])
        self.places = [
            place for place in locations if _SETTLEMENT_LABEL.search(place.label or "")
        ] or locations
        people = self.mentions_by_type.get(NameType.person, [])
        self.full_names = list(filter(_is_full_name, people))
        self._full_name_labels = {name.label for name in self.full_names}
        self._sentences = [
            sentence
            for sentence in sentences
            if 0 < count_tokens(sentence) <= _MAX_SENTENCE_TOKENS
        ]
        self._entity_sentences = [
            sentence for sentence in self._sentences if any(s.label for s in sentence)
        ]
        self.money_sentences = _find_money_sentences(sentences)
        self._phrases = _sample_phrases(sentences, entities)

    @property
    def has_mentions(self) -> bool:
        return bool(self._mentions)

    def draw_mention(self, like: Segment | None = None) -> Segment:
        """Return any mention, or one with the label of `like`."""
        if like is None:
            mention = pick(self._mentions)
        else:
            mention = pick(self._mentions_by_label[like.label or OUTSIDE_LABEL])
        return self._extend_person(mention)

    def draw_person(self) -> Segment:
        return self._extend_person(pick(self.mentions_by_type[NameType.person]))

    def _extend_person(self, mention: Segment) -> Segment:
        """Usually prepend a given name if `mention` is a person's one-word name."""
        tokens, label, inner_entities = mention
        is_one_word = len(tokens) == 1 and not inner_entities
        if is_one_word and label in self._full_name_labels and draw_boolean(0.88):
            return Segment((pick(self.full_names).tokens[0], *tokens), label)
        return mention

    def draw_sentence(self, has_entity: bool = False) -> list[Segment]:
        """Return a copy of a short sentence, without a trailing space."""
        if sentences := self._entity_sentences if has_entity else self._sentences:
            sentence = pick(sentences)
            return [*sentence[:-1], strip_segment(sentence[-1])]
        return [self.draw_mention()]

    def draw_phrase(self) -> Piece:
        """Return a few consecutive lowercase words that are outside every entity."""
        return pick(self._phrases) if self._phrases else pick(self.words.statuses)

    def draw_title(self, titles: Sequence[str]) -> Piece:
        """Return one of `titles` or a phrase of the corpus, with capital letters."""
        convert = pick([str.title] * 5 + [str.upper, str.capitalize])
        if self._phrases and draw_boolean(self.words.corpus_phrase_probability):
            phrase = pick(self._phrases)
            if convert is str.capitalize:
                tokens = phrase.tokens[0].capitalize(), *phrase.tokens[1:]
            else:
                tokens = tuple(map(convert, phrase.tokens))
            # In a scheme with a label such as BRAND, capitals may make it an entity.
            return Segment(tokens, OUTSIDE_LABEL if self.has_general_labels else None)
        title = pick(titles)
        return title if convert is str.title else convert(title)

    def draw_street_name(self) -> str:
        """Return a capitalized ordinary word, or the last word of a mention."""
        source = pick(
            self._phrases if self._phrases and draw_boolean(0.5) else self._mentions
        )
        return source.tokens[-1].capitalize()

    def mark_number(self, text: str) -> Piece:
        """Return a number or date, unannotated if the scheme has labels for these."""
        return build_segment(text, None) if self._has_numeric_labels else text


def strip_segment(segment: Segment) -> Segment:
    """Return `segment` without the space after its last token."""
    tokens, label, inner_entities = segment
    if last_token := tokens[-1].removesuffix(" "):
        return Segment((*tokens[:-1], last_token), label, inner_entities)
    return segment


def _is_general_scheme(labels: set[str]) -> bool:
    """Return whether `labels` has every type of name, and only general-purpose labels.

    A subtype such as "person_email" is not general-purpose, except in Few-NERD.
    """
    if labels >= _FREQUENT_FEW_NERD_LABELS:
        return True
    name_labels = labels - _NUMERIC_LABELS - _OTHER_GENERAL_LABELS
    has_subtypes = not all(map(str.isalpha, name_labels))
    return not has_subtypes and set(map(get_name_type, name_labels)) == set(NameType)


def _group_mentions(entities: Counter[Segment]) -> dict[str, list[Segment]]:
    """Return each label's mentions that are recognizable without context.

    These are the capitalized ones, unless the label's mentions are mostly lowercase.
    A text with several labels keeps only its most frequent one.
    """
    mentions_by_label = defaultdict(list)
    mentions_by_text: dict[str, Segment] = {}
    for entity, _ in entities.most_common():
        mention = strip_segment(entity)
        mentions_by_text.setdefault("".join(mention.tokens), mention)
    for text, entity in mentions_by_text.items():
        tokens = entity.tokens
        if (
            entity.label not in _NUMERIC_LABELS
            and 1 < len(text) <= _MAX_MENTION_LENGTH
            and text == " ".join(text.split())
            and tokens[0].rstrip() not in _ARTICLES_AND_POSSESSIVES
            and tokens[-1] not in _ARTICLES_AND_POSSESSIVES
        ):
            mentions_by_label[entity.label or OUTSIDE_LABEL].append(entity)
    for label, mentions in mentions_by_label.items():
        names = [
            mention
            for mention in mentions
            if (initial := mention.tokens[0][0]).isalpha() and not initial.islower()
        ]
        if len(names) >= len(mentions) / 4:
            mentions_by_label[label] = names
    return dict(mentions_by_label)


def _is_full_name(person: Segment) -> bool:
    tokens = person.tokens
    return (
        len(tokens) > 1
        and not person.inner_entities
        and tokens[0].endswith(" ")
        and all(
            len(word) > 1 and word.isalpha() and not word.islower()
            for word in (tokens[0][:-1], tokens[-1])
        )
    )


def _find_money_sentences(sentences: Sequence[SegmentedText]) -> list[SegmentedText]:
    inside_count = outside_count = 0
    money_sentences = []
    for sentence in sentences:
        for previous, segment in pairwise(sentence):
            if segment.label != "MONEY":
                continue
            if _ends_with_currency_sign(previous.tokens[-1]):
                outside_count += 1
                break
            inside_count += _ends_with_currency_sign(segment.tokens[0])
            money_sentences.append(sentence)
            break
    return money_sentences if inside_count >= outside_count else []


def _ends_with_currency_sign(token: str) -> bool:
    return unicodedata.category((token.rstrip() or " ")[-1]) == "Sc"


def _sample_phrases(
    sentences: Sequence[SegmentedText], entities: Iterable[Segment]
) -> list[Segment]:
    """Return runs of 1 to 4 lowercase outside words that equal no mention."""
    runs = [s.tokens for text in sentences for s in text if s.label == OUTSIDE_LABEL]
    mention_texts = {"".join(entity.tokens).lower().rstrip() for entity in entities}
    sample_size = min(_PHRASE_SAMPLE_SIZE, 2 * len(runs))
    phrases = []
    for run in random.choices(runs, k=sample_size):
        start = draw_integer(0, len(run) - 1)
        tokens = run[start : start + pick([1, 2, 2, 2, 3, 3, 4, 4])]
        text = "".join(tokens).rstrip()
        # In a script with case, a short first or last word is a function word.
        min_word_length = 4 if text.islower() else 0
        if (
            len(text) > 1
            and text == text.lower()
            and text not in mention_texts
            and all(token.removesuffix(" ").isalpha() for token in tokens)
            and min(len(tokens[0].rstrip()), len(tokens[-1].rstrip()))
            >= min_word_length
        ):
            phrases.append(strip_segment(Segment(tokens, OUTSIDE_LABEL)))
    return list(dict.fromkeys(phrases))
