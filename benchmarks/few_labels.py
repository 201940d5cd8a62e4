"""Default training on a few hundred examples, against blank and pretrained `ner`."""

import random
from statistics import mean
from tempfile import TemporaryDirectory
from time import process_time

import spacy

import spacy_crf_ner

from .corpora import (
    VECTORS_PIPELINE,
    get_data_directory,
    read_documents,
    read_gold_file,
    read_sentences,
)
from .pipelines import compute_f1, make_examples, score_pipeline
from .tables import print_header, print_row

SEED_COUNT = 3
BASELINE_MAX_EPOCHS = 15
BASELINE_MAX_WORDS = 320_000
BASELINE_BATCH_SIZE = 8
BASELINE_DROPOUT = 0.2


def sample_conll(split, seed):
    docs = read_sentences("conll", split)
    return random.Random(seed).sample(docs, 200) if split == "train" else docs


def make_reader(path_template):
    return lambda split, seed: read_gold_file(path_template.format(split=split))


WITH_GAZETTEER = "Fashion brands, with `--names`"
GAZETTEER_FILES = {WITH_GAZETTEER: "few_labels/fashion/patterns.jsonl"}
# Maps a row's title to a function from (split, seed) to Docs.
READERS = {
    "CoNLL-2003, 200 sentences": sample_conll,
    "CrossNER `ai`": make_reader("few_labels/ai/{split}.txt"),
    "CrossNER `science`": make_reader("few_labels/science/{split}.txt"),
    "Fashion brands": make_reader("few_labels/fashion/{split}.jsonl"),
    WITH_GAZETTEER: make_reader("few_labels/fashion/{split}.jsonl"),
    "WNUT-17": lambda split, seed: read_documents("wnut", split),
}
# These rows have no baseline, since the pretrained one is English.
OTHER_LANGUAGE_READERS = {
    "Spanish news, 200 sentences": make_reader("few_labels/es/{split}.iob2.xz"),
    "Dutch news, 200 sentences": make_reader("few_labels/nl/{split}.iob2.xz"),
}
READERS |= OTHER_LANGUAGE_READERS


def train_and_score_default(title, seed):
    """Return the test scores of `crf-ner train`, and the CPU seconds of training."""
    read_split, gazetteer_file = READERS[title], GAZETTEER_FILES.get(title)
    names = get_data_directory() / gazetteer_file if gazetteer_file else ()
    docs, overrides = read_split("train", seed), {"system.seed": seed}
    with TemporaryDirectory() as directory:
        start = process_time()
        nlp = spacy_crf_ner.train(docs, directory, overrides=overrides, names=names)
        seconds = process_time() - start
    return score_pipeline(nlp, read_split("test", seed)), seconds


def train_and_score_baseline(title, is_pretrained):
    """Return the test F1 of `ner`, trained from scratch or from `VECTORS_PIPELINE`."""
    spacy.util.fix_random_seed(0)
    if is_pretrained:
        nlp = spacy.load(VECTORS_PIPELINE, enable=["ner"])
    else:
        nlp = spacy.blank("en")
    gold_docs = READERS[title]("train", 0)
    examples = make_examples(nlp, gold_docs)
    if is_pretrained:
        for label in {entity.label_ for doc in gold_docs for entity in doc.ents}:
            nlp.get_pipe("ner").add_label(label)
        optimizer = nlp.resume_training()
    else:
        nlp.add_pipe("ner")
        optimizer = nlp.initialize(lambda: examples)
    word_count = sum(map(len, gold_docs))
    for _ in range(min(BASELINE_MAX_EPOCHS, BASELINE_MAX_WORDS // word_count)):
        random.shuffle(examples)
        for batch in spacy.util.minibatch(examples, BASELINE_BATCH_SIZE):
            nlp.update(batch, sgd=optimizer, drop=BASELINE_DROPOUT)
    return compute_f1(nlp, READERS[title]("test", 0))


def main():
    baseline_columns = "`ner`", "`ner` from lg"
    print_header("Test F1", "Default", "Seeds", "ECE", "Seconds", *baseline_columns)
    for title in READERS:
        runs = [train_and_score_default(title, seed) for seed in range(SEED_COUNT)]
        results, durations = zip(*runs, strict=True)
        f1_scores = [100 * scores["ents_f"] for scores in results]
        baseline_f1_scores = [
            train_and_score_baseline(title, is_pretrained)
            for is_pretrained in (False, True)
            if title not in GAZETTEER_FILES | OTHER_LANGUAGE_READERS
        ]
        print_row(
            title,
            f"{mean(f1_scores):.1f}",
            ", ".join(f"{f1:.1f}" for f1 in f1_scores),
            f"{mean(scores['calibration_error'] for scores in results):.3f}",
            f"{mean(durations):.0f}",
            *(f"{f1:.1f}" for f1 in baseline_f1_scores),
        )
