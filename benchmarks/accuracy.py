"""Test F1 and calibration with default settings, against spaCy's `ner`."""

import spacy

from .corpora import read_documents
from .pipelines import score_pipeline
from .runs import BASELINE_CONFIGS, get_or_train_model
from .tables import print_header, print_row

CORPUS_TITLES = {
    "conll": "CoNLL-2003",
    "conll200": "Its first 200 sentences",
    "wnut": "WNUT-17",
    "resume": "Chinese résumés",
    "bank": "Chinese bank comments",
}


def main():
    print_header(
        "Corpus", "Config", "Training, s", "Dev F1", "Test F1", "Dev ECE", "Test ECE"
    )
    for corpus_name, title in CORPUS_TITLES.items():
        splits = [read_documents(corpus_name, split) for split in ("dev", "test")]
        extra_names = ["multilingual"] if corpus_name == "resume" else []
        for config_name in "bilstm", *extra_names, "ner":
            model = get_or_train_model(config_name, corpus_name)
            results = [score_pipeline(spacy.load(model.path), docs) for docs in splits]
            f1_cells = [f"{100 * scores['ents_f']:.1f}" for scores in results]
            ece_cells = ["", ""]
            if config_name not in BASELINE_CONFIGS:
                ece_cells = [f"{scores['calibration_error']:.3f}" for scores in results]
            print_row(title, f"`{config_name}`", model.seconds, *f1_cells, *ece_cells)
