"""Active learning curves: uncertainty sampling (`--least-sure`) against random."""

import random
from tempfile import TemporaryDirectory

from spacy_crf_ner import evaluate, tag, train

from .corpora import read_gold_file, read_sentences, select_leading_docs
from .tables import print_header, print_row

DOUBLING_COUNT = 3


def rank_by_uncertainty(nlp, pool, word_count):
    docs_by_text = {doc.text: doc for doc in pool}
    selected = tag(nlp, list(docs_by_text), least_sure=word_count // 4)
    return [docs_by_text[doc.text] for doc in selected]


def keep_shuffled_order(nlp, pool, word_count):
    """Return `pool` unchanged, since it is already shuffled."""
    return pool


STRATEGIES = {"Least sure": rank_by_uncertainty, "Random": keep_shuffled_order}


def train_pipeline(docs):
    with TemporaryDirectory() as directory:
        return train(docs, directory)


def iter_learning_curve(nlp, pool, initial_word_count, rank):
    """Yield `nlp`, then a pipeline retrained after each doubling of the labeled words.

    Args:
        nlp: The pipeline trained on the first `initial_word_count` words of `pool`.
        pool: The gold Docs to select from.
        initial_word_count: The size of the initial training set.
        rank: One of `STRATEGIES`, which orders the unlabeled Docs.
    """
    labeled = select_leading_docs(pool, initial_word_count)
    yield nlp
    for doubling in range(DOUBLING_COUNT):
        labeled_texts = {doc.text for doc in labeled}
        unlabeled = [doc for doc in pool if doc.text not in labeled_texts]
        word_count = initial_word_count * 2**doubling
        labeled += select_leading_docs(rank(nlp, unlabeled, word_count), word_count)
        yield (nlp := train_pipeline(labeled))


def main():
    multiples = (f"{2**doubling}x" for doubling in range(DOUBLING_COUNT + 1))
    print_header("Corpus", "Initial words", "Strategy", *multiples)
    conll = [read_sentences("conll", split) for split in ("train", "test")]
    fashion = [
        read_gold_file(f"few_labels/fashion/{name}.jsonl") for name in ("pool", "test")
    ]
    for title, (pool, test_docs), word_count in [
        ("CoNLL-2003", conll, 1000),
        ("Fashion", fashion, 3000),
    ]:
        random.Random(0).shuffle(pool)
        initial_nlp = train_pipeline(select_leading_docs(pool, word_count))
        for strategy, rank in STRATEGIES.items():
            curve = iter_learning_curve(initial_nlp, pool, word_count, rank)
            cells = (f"{100 * evaluate(nlp, test_docs)['ents_f']:.1f}" for nlp in curve)
            print_row(title, f"{word_count:,}", strategy, *cells)
