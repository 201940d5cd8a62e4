"""The fast lexical attribute getters, compared with spaCy's."""

import pickle
import random

import pytest
import spacy

from spacy_crf_ner.tokens.lexical_attributes import FAST_GETTERS
from spacy_crf_ner.tokens.tokenizer import create_blank_pipeline

PARTS = [*"aZdxX09éЖǅ²北 \n.,-/@'`$€(«❯", "ten", "3rd", "www.", ".com", "a" * 49]


def generate_words(count):
    rng = random.Random(0)
    return ["".join(rng.choices(PARTS, k=rng.randint(1, 5))) for _ in range(count)]


def test_each_getter_equals_the_one_it_replaces():
    words = [*map(chr, range(0x3100)), *generate_words(3000), "''", "``", "a@b.de"]
    for original, replacement in FAST_GETTERS.items():
        assert list(map(replacement, words)) == list(map(original, words))


@pytest.mark.parametrize("lang", ["en", "xx"])
def test_lexemes_equal_those_of_spacy_after_pickling(lang):
    def read_attributes(vocab):
        lexemes = (vocab[word] for word in generate_words(500))
        return [
            (x.flags, x.lower_, x.norm_, x.shape_, x.prefix_, x.suffix_, x.lang_)
            for x in lexemes
        ]

    vocab = pickle.loads(pickle.dumps(create_blank_pipeline(lang).vocab))
    assert not FAST_GETTERS.keys() & vocab.lex_attr_getters.values()
    assert read_attributes(vocab) == read_attributes(spacy.blank(lang).vocab)
