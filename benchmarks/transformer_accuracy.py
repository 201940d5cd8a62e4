"""Test F1 of the transformer configs. On a CPU this takes many hours."""

import spacy

from spacy_crf_ner.layers.transformer import quantize_transformers

from .corpora import read_documents
from .pipelines import compute_f1
from .runs import get_or_train_model
from .tables import print_header, print_row

ONE_EPOCH = {"initialize.after_init.epochs": 1, "initialize.after_init.evaluations": 1}
# Each run is (corpus_name, config_name, overrides).
RUNS = [
    ("resume", "transformer", ONE_EPOCH),
    ("resume", "transformer_bilstm", ONE_EPOCH),
    ("conll", "transformer", {}),
    ("bank", "transformer", {}),
]


def main():
    f1_columns = "Sentences", "Documents", "Sentences, int8"
    print_header("Corpus", "Config", "Training, s", *f1_columns)
    for corpus_name, config_name, overrides in RUNS:
        model = get_or_train_model(config_name, corpus_name, overrides)
        nlp, docs = spacy.load(model.path), read_documents(corpus_name, "test")
        cells = [f"{compute_f1(nlp, docs):.1f}", ""]
        if corpus_name == "conll":
            cells[1] = f"{compute_f1(nlp, docs, by_sentence=False):.1f}"
        quantize_transformers(nlp.get_pipe("crf_ner").model)
        cells.append(f"{compute_f1(nlp, docs):.1f}")
        print_row(corpus_name, f"`{config_name}`", model.seconds, *cells)
