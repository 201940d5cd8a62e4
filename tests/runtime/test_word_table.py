import numpy as np
import pytest

from spacy_crf_ner.runtime.module_state import ModuleState
from spacy_crf_ner.runtime.word_table import WordTable, hash_word

WORDS, PIECES = ["london", "based", "jose"], [" ", " Lon", "don", "d", "o", "n", " Q"]


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    arrays = {"keys": np.array(list(map(hash_word, WORDS)), np.uint32)}
    for name, rows in ("words", WORDS), ("pieces", PIECES):
        arrays[f"{name}.codes"] = rng.integers(0, 256, (len(rows), 2), np.uint8)
        arrays[f"{name}.codebooks"] = rng.standard_normal((2, 256, 3), np.float32)
    return WordTable(
        ModuleState.from_bytes(ModuleState({"pieces": PIECES}, arrays).to_bytes())
    )


def test_vector_is_concatenation_of_codebook_entries(table):
    codes, codebooks = (
        table.state.arrays[f"words.{n}"] for n in ("codes", "codebooks")
    )
    expected = np.concatenate(
        [codebooks[index, code] for index, code in enumerate(codes[1])]
    )
    np.testing.assert_array_equal(table(["based"])[0, :6], expected)


def test_lookup_normalizes_case_and_accents_and_averages_compounds(table):
    words = ["london", "LONDON", "jose", "José", "based", "London-based", "Qq"]
    london, upper, jose, accented, based, compound, unknown = table(words)[:, :6]
    assert (london == upper).all() and (jose == accented).all() and not unknown.any()
    np.testing.assert_allclose(compound, (london + based) / 2)
    compounds = table(["Qq-Qq", "Qq/José", "based-", "London-based"])[:, :6]
    np.testing.assert_allclose(compounds, [unknown, jose, based, compound])
    assert not table(["Qq-Qq"])[:, :6].any()


def test_piece_vector_is_normalized_sum_of_longest_matching_pieces(table):
    for word, rows in (
        ("London", [1, 2]),
        ("LONDON", [1, 2]),
        ("Qdo", [6, 3, 4]),
        ("€", [0]),
        ("€d北on", [0, 3, 4, 5]),
        ("d" * 100, [0] + [3] * 32),
    ):
        total = table.pieces(np.array(rows)).sum(axis=0)
        expected = total / np.linalg.norm(total)
        np.testing.assert_allclose(table([word, "based"])[0, 6:], expected, rtol=1e-5)
