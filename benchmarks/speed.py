"""Tagging speed against spaCy's `ner`. Each measurement reloads its pipeline."""

from collections import defaultdict
from functools import cache, partial
from itertools import count

import spacy
from spacy.tokens import Span

from .corpora import read_documents, read_magazine_articles, read_sentences
from .pipelines import (
    BASELINE_SAMPLE_NOTE,
    measure_rate_after_loading,
    measure_rates_with_baseline,
)
from .runs import get_or_train_model
from .tables import format_median, format_ratio, print_header, print_row
from .timing import run_interleaved, run_python

CONFIG_NAMES = "bilstm", "ner"
# Speed depends on training only through the entity count, for which 200 steps suffice.
SHORT_RUN = {"training.max_steps": 200, "corpora.dev.limit": 20}
START_UP_SCRIPT = """
import sys, time, spacy
start = time.perf_counter()
nlp = spacy.load(sys.argv[1])
loaded = time.perf_counter()
nlp("Helen Marsh flew to London.")
print(loaded - start, time.perf_counter() - loaded)
for _ in nlp.pipe(open(sys.argv[2], encoding="utf-8")):
    pass
"""


def expand_to_500_labels(docs, split):
    """Split each of CoNLL's 4 labels into 125, and return `docs`.

    Seven of every eight entities get sublabel 0. With a uniform split, a short run
    would predict no entities, and so compute no confidences.
    """
    counters = defaultdict(count)

    def relabel_entity(entity):
        quotient, remainder = divmod(next(counters[entity.label_]), 8)
        label = f"{entity.label_}{0 if remainder else quotient % 125}"
        return Span(entity.doc, entity.start, entity.end, label)

    for doc in docs:
        doc.ents = list(map(relabel_entity, doc.ents))
    return docs


def format_rates(rates):
    """Return table cells for the words per second of two models, and their ratio."""
    return *map(format_median, rates), format_ratio(*rates)


@cache
def get_short_run_paths(corpus_name):
    """Return the path of a briefly trained pipeline for each of `CONFIG_NAMES`."""
    return [
        get_or_train_model(name, corpus_name, SHORT_RUN).path for name in CONFIG_NAMES
    ]


def list_main_cases():
    """Return the title, Docs, input mode and training corpus of each main row."""
    return [
        (title, docs, input_mode, "conll")
        for title, docs in [
            ("CoNLL sentences", read_sentences("conll", "test")),
            ("Magazine articles", read_magazine_articles(200_000)),
        ]
        for input_mode in ("Docs", "raw text")
    ]


def list_other_cases():
    """Return further rows, in the format of `list_main_cases`."""
    conll_sentences = read_sentences("conll", "test")
    return [
        ("CoNLL documents", read_documents("conll", "test"), "Docs", "conll"),
        ("CoNLL sentences", conll_sentences, "one Doc per call", "conll"),
        ("WNUT-17 posts", read_sentences("wnut", "test"), "Docs", "conll"),
        ("Chinese résumés", read_sentences("resume", "test"), "Docs", "resume"),
    ]


def print_tagging_rates(cases):
    print(f"{BASELINE_SAMPLE_NOTE}\n")
    print_header("Text", "Input", "`bilstm`, words/s", "`ner`, words/s", "Speed-up")
    for title, docs, input_mode, corpus_name in cases:
        model_path, baseline_path = get_short_run_paths(corpus_name)
        rates = measure_rates_with_baseline(
            [model_path], baseline_path, docs, input_mode
        )
        print_row(title, input_mode, *format_rates(rates))


def print_label_scaling(model_path, docs):
    rate_columns = "4 labels, words/s", "500 labels, words/s"
    print_header("CoNLL sentences", *rate_columns, "Slow-down")
    expanded = get_or_train_model("bilstm", "conll", SHORT_RUN, expand_to_500_labels)
    measurements = [
        partial(measure_rate_after_loading, path, docs)
        for path in (model_path, expanded.path)
    ]
    cells = format_rates(run_interleaved(measurements))
    predicted_docs = spacy.load(expanded.path).pipe(doc.text for doc in docs)
    entity_count = sum(len(doc.ents) for doc in predicted_docs)
    print_row(f"{entity_count:,} entities predicted with 500", *cells)


def print_start_up_costs(model_paths, docs):
    memory_column = "Peak memory on CoNLL test, MB"
    print_header("New process", "Load, s", "First call, s", memory_column)
    for config_name, model_path in zip(CONFIG_NAMES, model_paths, strict=True):
        input_path = model_path.parent / "test.txt"
        input_path.write_text("\n".join(doc.text for doc in docs))
        result = run_python("-c", START_UP_SCRIPT, model_path, input_path)
        cells = (f"{float(seconds):.2f}" for seconds in result.output.split())
        print_row(config_name, *cells, f"{result.peak_megabytes:.0f}")


def main():
    model_paths = get_short_run_paths("conll")
    conll_sentences = read_sentences("conll", "test")
    print_tagging_rates(list_main_cases() + list_other_cases())
    print()
    print_label_scaling(model_paths[0], conll_sentences)
    print()
    print_start_up_costs(model_paths, conll_sentences)
