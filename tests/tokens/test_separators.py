import numpy as np
import pytest
import spacy

from spacy_crf_ner.layers.migrations import upgrade_state
from spacy_crf_ner.runtime.module_state import ModuleState
from spacy_crf_ner.tokens.batch import Batch
from spacy_crf_ner.tokens.separators import (
    BREAK,
    CELL_SEPARATOR,
    DOUBLE_SPACE,
    ROW_END,
    SAME_LINE,
    SEPARATOR_TYPE_COUNT,
    WRAP,
)

LONG_WORD = "x" * 40


@pytest.fixture(scope="module")
def tokenizer():
    return spacy.blank("en").tokenizer


def get_separators(tokenizer, *texts):
    """Return the separator type before each word."""
    features = Batch(list(map(tokenizer, texts))).line_break_features
    return (features // SEPARATOR_TYPE_COUNT).tolist()


@pytest.mark.parametrize(
    ("whitespace", "expected"),
    [
        (" ", SAME_LINE),
        ("\xa0", SAME_LINE),
        (" \u200b", SAME_LINE),
        ("  ", DOUBLE_SPACE),
        ("\xa0 ", DOUBLE_SPACE),
        (" \u200b ", DOUBLE_SPACE),
        ("   ", CELL_SEPARATOR),
        (" " * 40, CELL_SEPARATOR),
        ("\t", CELL_SEPARATOR),
        (" \t ", CELL_SEPARATOR),
        ("\t\n    ", BREAK),
    ],
)
def test_whitespace_determines_separator_type(tokenizer, whitespace, expected):
    assert get_separators(tokenizer, f"a{whitespace}b") == [BREAK, expected]


def test_long_line_with_a_cell_separator_is_not_wrapped(tokenizer):
    text = f"a\t{LONG_WORD}\n{LONG_WORD}\nb\tc\nd"
    assert get_separators(tokenizer, text) == [
        *[BREAK, CELL_SEPARATOR],
        ROW_END,
        *[WRAP, CELL_SEPARATOR],
        BREAK,
    ]


def test_indentation_is_not_a_cell_separator(tokenizer):
    text = f"\t{LONG_WORD}   \n    {LONG_WORD}\n\tb"
    assert get_separators(tokenizer, text) == [BREAK, WRAP, WRAP]


def test_separators_do_not_depend_on_other_docs(tokenizer):
    texts = ["a\tb\t", "", f"   {LONG_WORD}\nc", "\n", "d  e", f"{LONG_WORD} f"]
    expected = [kind for text in texts for kind in get_separators(tokenizer, text)]
    assert get_separators(tokenizer, *texts) == expected


def test_head_saved_with_three_separator_types_keeps_its_behavior():
    wrap, line_break = np.random.default_rng(0).random((2, 2, 8), np.float32)
    arrays = {"line_break_embeddings": np.stack([wrap, line_break], axis=1)}
    state = upgrade_state("head", ModuleState({}, arrays))
    embeddings = np.pad(state.arrays["line_break_embeddings"], [(0, 0), (1, 0), (0, 0)])
    assert embeddings.shape[1] == SEPARATOR_TYPE_COUNT
    assert not embeddings[:, [SAME_LINE, DOUBLE_SPACE, CELL_SEPARATOR]].any()
    np.testing.assert_array_equal(embeddings[:, WRAP], wrap)
    np.testing.assert_array_equal(embeddings[:, ROW_END], wrap)
    np.testing.assert_array_equal(embeddings[:, BREAK], line_break)
