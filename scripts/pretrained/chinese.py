"""Extends the one small Chinese corpus, which is in simplified characters."""

import random
from collections import Counter, defaultdict
from itertools import chain, groupby

import regex
import torch

from spacy_crf_ner.training.segments import Segment, SegmentedText

from .corpora import Documents, get_text, group_sentences, iter_segments, map_sentences
from .piece_table import WORD_SOURCE, read_embeddings, read_vocabulary

# The cosine similarities at which an English word translates to a Chinese piece.
_MIN_WORD_SIMILARITY, _MIN_NAME_SIMILARITY = 0.45, 0.6
_TRANSLATION_COUNT = 4
_PUNCTUATION = dict(zip(",.;:?!()", "，。；：？！（）", strict=True))
# Chinese has no counterpart of these words.
_DROPPED_WORDS = {"the", "a", "an", "to", "of", "that", "has", "have", "had", "be", "-"}
_FUNCTION_WORDS = {
    "in": "在",
    "at": "在",
    "on": "在",
    "'s": "的",
    "’s": "的",
    "and": "和",
}


def convert_to_traditional(docs: Documents) -> Documents:
    """Return `docs` in traditional characters. Each token must be one character."""
    # No extra installs OpenCC.
    from opencc import OpenCC

    converter = OpenCC("s2tw")

    def convert_sentence(sentence: SegmentedText) -> SegmentedText:
        texts = (
            converter.convert(get_text(s.tokens).replace(" ", "")) for s in sentence
        )
        return [
            _spell_out(text, s.label) for text, s in zip(texts, sentence, strict=True)
        ]

    return map_sentences(convert_sentence, docs)


def join_latin_characters(sentence: SegmentedText) -> SegmentedText:
    """Join runs of ASCII letters or digits into words, as the tokenizer leaves them."""

    def join_tokens(tokens: tuple[str, ...]) -> tuple[str, ...]:
        runs = groupby(
            tokens, lambda token: token.isascii() and token.strip().isalnum()
        )
        return tuple(
            chain.from_iterable(
                ["".join(map(str.strip, run)) + " "] if is_ascii else run
                for is_ascii, run in runs
            )
        )

    return [Segment(join_tokens(segment.tokens), segment.label) for segment in sentence]


def translate_word_by_word(english: Documents, chinese: Documents) -> Documents:
    """Replace each English word with a nearest Chinese piece in the word embeddings.

    The result has English word order, but shows the model far more Chinese words and
    names than `chinese` has. A name without a translation becomes one from `chinese`.
    """
    dictionary = _induce_dictionary(english)
    names = defaultdict(list)
    for text, label in sorted(
        {
            (get_text(s.tokens).replace(" ", ""), s.label)
            for s in iter_segments(chinese)
            if s.label
        }
    ):
        names[label].append(text)
    foreign_names = [
        part
        for name in names["PER"]
        if "·" in name
        for part in name.split("·")
        if len(part) > 1
    ]

    def translate_word(word: str, min_similarity: float) -> str | None:
        candidates = [t for t, s in dictionary.get(word, ()) if s >= min_similarity]
        return random.choice(candidates) if candidates else None

    def translate_name(words: list[str], label: str) -> str:
        parts = [translate_word(word, _MIN_NAME_SIMILARITY) for word in words]
        if label == "PER" and random.random() < 0.7:
            # Crossing two transliterations gives a plausible new one.
            parts = [
                p
                or random.choice(foreign_names)[:2]
                + random.choice(foreign_names)[random.choice([-1, -2]) :]
                for p in parts[:3]
            ]
            return "·".join(filter(None, parts))
        if label != "PER" and all(parts):
            return "".join(filter(None, parts))
        return random.choice(names[label])

    def translate_segment(segment: Segment) -> Segment:
        words = [
            w
            for t in segment.tokens
            if (w := t.strip().lower()) and w not in _DROPPED_WORDS
        ]
        if segment.label:
            return _spell_out(
                translate_name(words or [""], segment.label), segment.label
            )
        parts = (
            _PUNCTUATION.get(word)
            or _FUNCTION_WORDS.get(word)
            or (translate_word(word, _MIN_WORD_SIMILARITY) if word.isalpha() else word)
            for word in words
        )
        return _spell_out("".join(filter(None, parts)), segment.label)

    sentences = (
        [translated for s in sentence if (translated := translate_segment(s)).tokens]
        for sentence in chain(*english)
    )
    return group_sentences(s for s in sentences if any(segment.label for segment in s))


def _spell_out(text: str, label: str | None) -> Segment:
    return Segment(
        tuple(f"{character} " for character in text if character != " "), label
    )


def _induce_dictionary(english: Documents) -> dict[str, list[tuple[str, float]]]:
    """Return the nearest Chinese pieces of each lowercase word, with similarities."""
    rows, embeddings = read_vocabulary(WORD_SOURCE), read_embeddings(WORD_SOURCE)
    tokens = Counter(
        t.strip().lower() for s in iter_segments(english) for t in s.tokens
    )
    words = [
        word
        for word in tokens
        if word.isalpha() and (f" {word}" in rows or f" {word.title()}" in rows)
    ]
    pieces = [piece for piece in rows if regex.fullmatch(r"\p{Han}+", piece)]

    def normalize_rows(indices: list[int]) -> torch.Tensor:
        vectors = torch.nn.functional.normalize(embeddings[indices])
        return torch.nn.functional.normalize(vectors - vectors.mean(dim=0))

    word_vectors = normalize_rows(
        [rows.get(f" {word}") or rows[f" {word.title()}"] for word in words]
    )
    piece_vectors = normalize_rows([rows[piece] for piece in pieces])
    dictionary = {}
    for word_batch, vectors in zip(
        range(0, len(words), 2000), word_vectors.split(2000), strict=True
    ):
        similarities, indices = (vectors @ piece_vectors.T).topk(_TRANSLATION_COUNT)
        for word, values, columns in zip(
            words[word_batch:], similarities.tolist(), indices.tolist(), strict=False
        ):
            dictionary[word] = [
                (pieces[c], v)
                for c, v in zip(columns, values, strict=True)
                if v > values[0] - 0.05
            ]
    return dictionary
