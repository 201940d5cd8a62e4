"""The pretrained English model against the `ner` of spaCy's English pipelines."""

import json
import lzma
import os
import textwrap
from functools import partial
from itertools import product
from statistics import mean, median

import spacy

import spacy_crf_ner
from scripts.pretrained.teacher_labels import is_held_out
from spacy_crf_ner.pretrained import PRETRAINED_MODELS

from .coarse_f1 import compute_calibration_error, compute_coarse_scores
from .corpora import (
    get_data_directory,
    read_gold_file,
    read_sentences,
    split_into_sentences,
)
from .layout_cases import run_cases
from .pipelines import (
    BASELINE_SAMPLE_NOTE,
    compute_f1,
    measure_rate_after_loading,
    measure_rates_with_baseline,
    score_pipeline,
)
from .plot import Point
from .tables import format_median, format_ratio, print_header, print_row
from .timing import run_interleaved

# Maps each baseline's title to a package name or a directory.
BASELINES = {
    "en_core_web_lg": os.environ.get("CRF_NER_LG", "en_core_web_lg"),
    "en_core_web_sm": os.environ.get("CRF_NER_SM", "en_core_web_sm"),
}
MODEL_NAMES = "english", *BASELINES
TEST_FILES = {
    "CoNLL-2003": "conll2003/eng.testb",
    "PUD": "formats/en_pud-ud-test.iob2",
    "English Web Treebank": "web_en/en_ewt-ud-test.iob2",
}


def load_model(name):
    """Load a pretrained model, or a baseline with only its `ner` enabled."""
    if name in BASELINES:
        return spacy.load(BASELINES[name], enable=["ner"])
    return spacy_crf_ner.load(name)


def read_test_sets():
    return {
        title: split_into_sentences(read_gold_file(path))
        for title, path in TEST_FILES.items()
    }


def read_held_out_passages():
    """Return the teacher-labeled passages that the model was not trained on."""
    with lzma.open(get_data_directory() / "teacher_en" / "labels.jsonl.xz") as file:
        return [row for row in map(json.loads, file) if is_held_out(row["id"])]


def build_teacher_docs(passages, transform=str):
    """Return a Doc for each passage whose text length `transform` preserves."""
    nlp, docs = spacy.blank("en"), []
    for passage in passages:
        if len(text := transform(passage["text"])) == len(passage["text"]):
            docs.append(doc := nlp(text))
            spans = (doc.char_span(*entity) for entity in passage["entities"])
            doc.set_ents(list(filter(None, spans)))
    return docs


def wrap_text(text):
    """Wrap `text` at 70 columns by replacing spaces with line breaks."""
    lines = textwrap.wrap(text, 70, drop_whitespace=False, break_on_hyphens=False)
    return "".join(line[:-1] + "\n" if line[-1] == " " else line for line in lines)


def measure_rates(docs, input_mode):
    """Return three samples of words per second for each of `MODEL_NAMES`."""
    measurements = [
        partial(measure_rate_after_loading, name, docs, input_mode, load_model)
        for name in MODEL_NAMES
    ]
    return run_interleaved(measurements, round_count=3)


def measure_points(docs):
    """Return each model's `Point`: its speed on `docs` and its mean coarse F1."""
    test_sets, points = read_test_sets().values(), {}
    for name, rates in zip(MODEL_NAMES, measure_rates(docs, "Docs"), strict=True):
        nlp = load_model(name)
        f1 = mean(compute_coarse_scores(nlp, gold).f1 for gold in test_sets)
        points[name] = Point(median(rates), f1, is_baseline=name in BASELINES)
    return points


def print_coarse_f1(pipelines, test_sets):
    case_columns = "PUD in upper case", "PUD in lower case"
    print_header("Coarse F1", *test_sets, "Mean", *case_columns)
    calibration_errors = []
    for name, nlp in pipelines.items():
        results = [compute_coarse_scores(nlp, gold) for gold in test_sets.values()]
        f1_scores = [scores.f1 for scores in results]
        f1_scores.append(mean(f1_scores))
        for change_case in str.upper, str.lower:
            f1_scores.append(
                compute_coarse_scores(nlp, test_sets["PUD"], change_case).f1
            )
        print_row(name, *(f"{f1:.1f}" for f1 in f1_scores))
        calibration_errors += [
            f"{compute_calibration_error(scores.predictions):.3f}"
            for scores in results
            if scores.predictions
        ]
    print(f"\nCalibration error on those sets: {', '.join(calibration_errors)}\n")


def print_teacher_agreement(pipelines, passages):
    print_header("F1 against the teacher", "As written", "Wrapped", "Calibration error")
    for name, nlp in pipelines.items():
        original, wrapped = (
            score_pipeline(
                nlp, build_teacher_docs(passages, transform), by_sentence=False
            )
            for transform in (str, wrap_text)
        )
        error = original.get("calibration_error")
        f1_cells = (f"{100 * scores['ents_f']:.1f}" for scores in (original, wrapped))
        print_row(name, *f1_cells, f"{error:.3f}" if error else "")
    print()


def print_speeds():
    """Print each pretrained model's speed-up over the `ner` of `en_core_web_lg`."""
    print(f"{BASELINE_SAMPLE_NOTE}\n")
    print_header("Words/s", "Input", *PRETRAINED_MODELS, "en_core_web_lg")
    for (title, docs), input_mode in product(
        [
            ("CoNLL-2003 sentences", read_sentences("conll", "test")),
            ("Held-out passages", build_teacher_docs(read_held_out_passages())),
        ],
        ["Docs", "raw text"],
    ):
        *model_rates, baseline_rates = measure_rates_with_baseline(
            PRETRAINED_MODELS, "en_core_web_lg", docs, input_mode, load_model
        )
        cells = (
            f"{format_median(rates)}: {format_ratio(rates, baseline_rates)}"
            for rates in model_rates
        )
        print_row(title, input_mode, *cells, format_median(baseline_rates))


def print_layout_cases(pipelines):
    results = {name: run_cases(nlp) for name, nlp in pipelines.items()}
    print_header("Cases passed", "Cases", *results)
    for kind, cases in results["english"].items():
        print_row(kind, len(cases), *(sum(passed[kind]) for passed in results.values()))
    print()


def compute_megabytes(*names):
    """Return the total size of the pretrained models with these names."""
    paths = (
        path for name in names for path in PRETRAINED_MODELS[name].directory.rglob("*")
    )
    return sum(path.stat().st_size for path in paths if path.is_file()) / 1e6


def main():
    pipelines = {name: load_model(name) for name in MODEL_NAMES}
    test_sets, passages = read_test_sets(), read_held_out_passages()
    print_coarse_f1(pipelines, test_sets)
    print_teacher_agreement(pipelines, passages)
    print_layout_cases(pipelines)
    fine_f1 = compute_f1(
        load_model("english_fine"), read_gold_file("few_nerd/dev.iob2.xz")
    )
    print(f"english_fine on Few-NERD's dev set: {fine_f1:.1f} F1\n")
    print_speeds()
    print(f"\nSize of both: {compute_megabytes('english', 'english_fine'):.1f} MB")
