"""The effect of `document_context` on whole documents: accuracy and CPU time."""

from collections import defaultdict
from functools import partial
from statistics import mean
from time import process_time
from typing import NamedTuple

import spacy
from spacy.tokens import Doc

from .coarse_f1 import (
    compute_calibration_error,
    compute_coarse_scores,
    get_coarse_entities,
)
from .corpora import read_documents, select_leading_docs, split_into_sentences
from .tables import print_header, print_row
from .timing import run_interleaved


class DocumentScores(NamedTuple):
    # The coarse F1 score in percent.
    f1: float
    # Of the names that are predicted twice in a Doc, the percentage with two labels.
    two_label_percentage: float
    calibration_error: float


def copy_tokens(nlp, gold_docs):
    """Return a Doc with only the tokens of each of `gold_docs`."""
    return [Doc(nlp.vocab, [token.text for token in doc]) for doc in gold_docs]


def compute_two_label_percentage(docs):
    """Return the percentage of each Doc's repeated names with two coarse labels."""
    labels_by_name = defaultdict(list)
    for doc_index, doc in enumerate(docs):
        for start, end, label in get_coarse_entities(doc):
            labels_by_name[doc_index, doc[start:end].text].append(label)
    repeated = [labels for labels in labels_by_name.values() if len(labels) > 1]
    return 100 * mean(len(set(labels)) > 1 for labels in repeated)


def compare_document_scores(nlp, gold_docs):
    """Return the `DocumentScores` of `nlp` with the setting off, and with it on."""
    recognizer, results = nlp.get_pipe("crf_ner"), []
    original_setting = recognizer.document_context
    for is_enabled in False, True:
        recognizer.document_context = is_enabled
        f1, predictions = compute_coarse_scores(nlp, gold_docs)
        percentage = compute_two_label_percentage(nlp.pipe(copy_tokens(nlp, gold_docs)))
        error = compute_calibration_error(predictions)
        results.append(DocumentScores(f1, percentage, error))
    recognizer.document_context = original_setting
    return results


def measure_cpu_time(nlp, gold_docs, is_batched, is_enabled):
    """Return the CPU seconds of tagging `gold_docs`, with `document_context` set."""
    nlp.get_pipe("crf_ner").document_context = is_enabled
    docs, start = copy_tokens(nlp, gold_docs), process_time()
    list(nlp.pipe(docs) if is_batched else map(nlp, docs))
    return process_time() - start


def print_time_ratios(nlp, documents):
    """Print the CPU time with the setting on, relative to that with it off."""
    documents = select_leading_docs(documents, 16_000)
    sentences = split_into_sentences(documents)
    print_header("Input", "CPU time, on / off")
    for title, docs, is_batched in [
        ("Documents", documents, True),
        ("Sentences", sentences, True),
        ("One call per sentence", sentences[:300], False),
    ]:
        measure = partial(measure_cpu_time, nlp, docs, is_batched)
        off, on = run_interleaved([partial(measure, False), partial(measure, True)], 15)
        print_row(title, f"{min(on) / min(off):.2f}")


def print_document_scores(nlp, documents):
    off, on = compare_document_scores(nlp, documents)
    print_header("Context", "Coarse F1", "Names with two labels", "Calibration error")
    for title, (f1, percentage, error) in ("Off", off), ("On", on):
        print_row(title, f"{f1:.1f}", f"{percentage:.1f}%", f"{error:.3f}")
    print(f"\nGain: {on.f1 - off.f1:+.2f}\n")


def main():
    nlp, documents = spacy.load("spacy_crf_ner"), read_documents("conll", "dev")
    print_document_scores(nlp, documents)
    print_time_ratios(nlp, documents)
