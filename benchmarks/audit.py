"""The time of `crf-ner audit`, and its recall of injected label errors.

The data is the leading documents of CoNLL-2003's dev set.
"""

import json
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

from spacy_crf_ner.formats.corpus import write_corpus
from spacy_crf_ner.tokens.sentences import split_sentences

from .corpora import read_documents
from .label_noise import ERROR_TYPES, inject_errors, list_detected_error_types
from .resources import profile_command
from .tables import print_header, print_row

SENTENCE_COUNT = 1500
NOISY_SENTENCE_FRACTION = 0.05
PROCESS_OPTIONS = {"One": ["--processes", 1], "Default": []}


def iter_leading_documents():
    sentence_count = 0
    for doc in read_documents("conll", "dev"):
        if sentence_count < SENTENCE_COUNT:
            sentence_count += len(list(split_sentences([doc])))
            yield doc


def main(seeds=(1, 2, 3)):
    print_header(
        "Seed",
        "Processes",
        "Seconds",
        "CPU seconds",
        "F1",
        "Errors (k)",
        "Recall at k",
        *ERROR_TYPES,
    )
    with TemporaryDirectory() as directory:
        data_path, report_path = (
            Path(directory, "in.spacy"),
            Path(directory, "out.json"),
        )
        for seed in seeds:
            docs = list(iter_leading_documents())
            errors = inject_errors(docs, NOISY_SENTENCE_FRACTION, seed)
            write_corpus(docs, data_path)
            injected = Counter(errors.values())
            arguments = (
                data_path,
                "--json",
                report_path,
                "--gpu-id",
                -1,
                "--system.seed",
                seed,
            )
            for name, options in PROCESS_OPTIONS.items():
                usage = profile_command("audit", *arguments, *options)
                report = json.loads(report_path.read_bytes())
                detected = Counter(
                    list_detected_error_types(errors, report["suspects"])
                )
                print_row(
                    seed,
                    name,
                    f"{usage.seconds:.0f}",
                    f"{usage.cpu_seconds:.0f}",
                    f"{100 * report['ents_f']:.1f}",
                    len(errors),
                    f"{detected.total() / len(errors):.1%}",
                    *(f"{detected[key] / injected[key]:.0%}" for key in ERROR_TYPES),
                )
