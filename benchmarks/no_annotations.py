"""Ways to start on fashion brands: a ruler, its student, and a few annotations."""

from tempfile import TemporaryDirectory
from time import process_time

import spacy_crf_ner
from spacy_crf_ner.distillation.teachers import load_teacher

from .corpora import get_data_directory, read_gold_file
from .pipelines import score_pipeline
from .tables import print_header, print_row

ANNOTATED_TEXT_COUNT = 50


def main():
    patterns_path = get_data_directory() / "few_labels/fashion/patterns.jsonl"
    pool, train_docs, test_docs = (
        read_gold_file(f"few_labels/fashion/{name}.jsonl")
        for name in ("pool", "train", "test")
    )
    raw_texts, annotated = [doc.text for doc in pool], train_docs[:ANNOTATED_TEXT_COUNT]
    # Maps a row's title to a function from an output directory to a pipeline.
    builders = {
        "The patterns alone": lambda _: load_teacher(patterns_path),
        f"`distill` of the patterns, on {len(raw_texts)} raw texts": lambda directory: (
            spacy_crf_ner.distill(patterns_path, raw_texts, directory)
        ),
        f"`train` on {len(annotated)} annotated texts": lambda directory: (
            spacy_crf_ner.train(annotated, directory)
        ),
    }
    print_header("Start", "Precision", "Recall", "F1", "CPU seconds")
    for title, build_pipeline in builders.items():
        with TemporaryDirectory() as directory:
            start = process_time()
            nlp = build_pipeline(directory)
            seconds = process_time() - start
        scores = score_pipeline(nlp, test_docs)
        cells = (f"{100 * scores[key]:.1f}" for key in ("ents_p", "ents_r", "ents_f"))
        print_row(title, *cells, f"{seconds:.0f}")
