import math
import random
import unicodedata
from functools import cache
from itertools import groupby

import numpy as np
import pytest
import regex
from spacy.lang.lex_attrs import LEX_ATTRS
from spacy.tokens import Doc
from spacy.vocab import Vocab

from spacy_crf_ner.runtime.module_state import ModuleState
from spacy_crf_ner.runtime.piece_table import (
    PieceTable,
    compute_keys,
    mark_word_start,
    pack_keys,
)
from spacy_crf_ner.tokens.batch import Batch
from spacy_crf_ner.tokens.characters import UNSPACED_CHARACTER
from spacy_crf_ner.tokens.spelling import normalize_unicode

# By descending frequency.
PIECES = [" ", "ab", " A", "b", "é", " ab", "aba", "北京", "a", "大", "京大学", "北"]
PIECES += ["大学", "서울", "'", "bé", " Aba", "ж" * 16, "я" * 17, "\U0001d11e"]
WHOLE_WORDS = [" abab", " aé", " ж", "学"]
ROWS = {text: row for row, text in enumerate(PIECES + WHOLE_WORDS)}


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    arrays = {"keys": pack_keys(compute_keys(list(ROWS)))}
    for name, row_count, part_count in (
        ("words", len(ROWS), 2),
        ("pieces", len(PIECES), 3),
    ):
        arrays[f"{name}.codes"] = rng.integers(
            0, 256, (row_count, part_count), np.uint8
        )
        arrays[f"{name}.codebooks"] = rng.standard_normal(
            (part_count, 256, 4), np.float32
        )
    return PieceTable(ModuleState.from_bytes(ModuleState({}, arrays).to_bytes()))


def is_unspaced(character):
    return bool(regex.fullmatch(UNSPACED_CHARACTER, character))


@cache
def split_text(text):
    """Return the cost and the pieces of the cheapest split, by exhaustive search."""
    if not text:
        return 0, []
    prefixes = [(30, text[0])] + [
        (math.log(12 * ROWS[piece] + 36), piece)
        for piece in PIECES
        if len(piece) <= 16 and text.startswith(piece)
    ]
    return min(
        (cost + rest_cost, [piece, *rest])
        for cost, piece in prefixes
        for rest_cost, rest in [split_text(text[len(piece) :])]
    )


def sum_embeddings(table, name, terms):
    codes, codebooks = (
        table.state.arrays[f"{name}.{n}"] for n in ("codes", "codebooks")
    )
    total = np.zeros(codebooks[:, 0].size)
    for weight, row in terms:
        total += weight * codebooks[np.arange(len(codebooks)), codes[row]].ravel()
    return total / (np.linalg.norm(total) or 1)


def compute_reference_vector(table, word, context_id=0):
    word = word[:32]
    word = normalize_unicode(word.title() if len(word) > 4 and word.isupper() else word)
    text = word if is_unspaced(word[:1]) else f" {word}"
    _, pieces = split_text(text)
    piece_terms = [(len(piece), ROWS[piece]) for piece in pieces if piece in PIECES]
    is_known = text.lower() in ROWS
    word_terms = [(1, ROWS[text.lower()])] if is_known else piece_terms
    if context_id:
        word_terms = [(1, context_id >> 2)]
        piece_terms = piece_terms + word_terms
    features = context_id & 1, context_id >> 1 & 1, is_known, math.log(len(pieces))
    return [
        *sum_embeddings(table, "words", word_terms),
        *sum_embeddings(table, "pieces", piece_terms),
        *np.divide(features, 4),
    ]


def compute_reference_context_ids(words):
    context_ids = []
    for is_run, group in groupby(words, is_unspaced):
        run = list(group)
        if not is_run:
            context_ids += [0] * len(run)
            continue
        for piece in split_text("".join(run))[1]:
            for position in range(len(piece)):
                flags = (position > 0) + 2 * (position < len(piece) - 1)
                context_ids.append(flags and 4 * ROWS[piece] + flags)
    return context_ids


def make_batch(sequences):
    vocab = Vocab(lex_attr_getters=dict(LEX_ATTRS))
    return Batch([Doc(vocab, words) for words in sequences])


def test_vectors_match_reference(table):
    rng = random.Random(0)
    fragments = [*"aabbAéÉжЖ北京学’€ａﬁİ\0\ud800\U0001d11e", "ab", "AB", "大学"]
    words = ["".join(rng.choices(fragments, k=rng.randint(1, 6))) for _ in range(300)]
    words += ["", "abab", "Abab", "ABABA", "ABAB", "AÉ", "Ж", "学", "ж" * 16, "я" * 17]
    words += ["ab" * 5000, "AB" * 16 + "a", "\ufdfa" * 4]
    expected = [compute_reference_vector(table, word) for word in words]
    np.testing.assert_allclose(table(words), expected, atol=1e-6)
    assert table([]).shape == (0, table.width) == (0, 8 + 12 + 4)


def test_context_ids_and_vectors_match_reference(table):
    rng = random.Random(0)
    fragments = [
        "北 京",
        "京 大 学",
        "大 学",
        "서 울",
        "北",
        "京",
        "字",
        "北京",
        "é",
        "ab",
    ]
    sequences = [
        " ".join(rng.choices(fragments, k=rng.randint(0, 6))).split() for _ in range(80)
    ]
    context_ids = table.find_context_ids(make_batch(sequences))
    expected_ids = [i for s in sequences for i in compute_reference_context_ids(s)]
    assert context_ids.tolist() == expected_ids
    assert {context_id & 3 for context_id in expected_ids} == {0, 1, 2, 3}
    words = [word for sequence in sequences for word in sequence]
    expected = [
        compute_reference_vector(table, word, context_id)
        for word, context_id in zip(words, expected_ids, strict=True)
    ]
    np.testing.assert_allclose(table(words, context_ids), expected, atol=1e-6)


def test_piece_does_not_cross_sequence_boundary(table):
    assert table.find_context_ids(make_batch([["北"], ["京"]])).tolist() == [0, 0]


@pytest.mark.parametrize(
    "words",
    [
        [unicodedata.normalize("NFD", syllable) for syllable in "서울"],
        ["\u200b\u200b서\u200b\u200b", "울"],
        ["서", "\n", "울"],
    ],
)
def test_context_ids_depend_only_on_canonical_words(table, words):
    context_ids = table.find_context_ids(make_batch([words]))
    assert context_ids.tolist() == compute_reference_context_ids("서울")


def test_batch_without_unspaced_characters_has_no_context_ids(table):
    assert table.find_context_ids(make_batch([["é", "ж", "北京", "ab"]])) is None


def test_word_start_is_omitted_exactly_for_unspaced_characters():
    characters = "".join(map(chr, range(0x3400)))
    unmarked = [c for c in characters if mark_word_start(c) == c]
    assert unmarked == regex.findall(UNSPACED_CHARACTER, characters)
