"""Seconds and F1 of `crf-ner train` on CoNLL-2003, from the command's start.

Set CRF_NER_BASELINE_PYTHON to a Python that has an earlier release installed, to train
with that release too. This release scores both pipelines.
"""

from pathlib import Path
from tempfile import TemporaryDirectory

import spacy

from .corpora import get_data_directory, read_documents
from .pipelines import compute_f1
from .tables import print_header, print_row
from .timing import prepare_releases

CONFIG_NAMES = "english", "bilstm"


def main():
    corpus_directory = get_data_directory() / "conll2003"
    splits = [read_documents("conll", split) for split in ("dev", "test")]
    print_header("Config", "Seconds", "Peak MB", "Dev F1", "Test F1")
    for config_name in CONFIG_NAMES:
        with TemporaryDirectory() as directory:
            runs = prepare_releases(
                f"`{config_name}`",
                *("-m", "spacy_crf_ner", "train", corpus_directory / "eng.train"),
                *(directory, "--dev", corpus_directory / "eng.testa"),
                *("--config", config_name),
            )
            for title, run_training in runs.items():
                seconds, megabytes, _ = run_training()
                nlp = spacy.load(Path(directory, "model-best"))
                cells = (f"{compute_f1(nlp, docs):.1f}" for docs in splits)
                print_row(title, f"{seconds:.0f}", f"{megabytes:,.0f}", *cells)
