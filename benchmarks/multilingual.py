"""The multilingual model against spaCy's pipeline for each language.

The baselines must be installed. They run only their `ner`.
"""

from itertools import product

import spacy

import spacy_crf_ner
from spacy_crf_ner.pretrained import PRETRAINED_MODELS

from .coarse_f1 import compute_calibration_error, compute_coarse_scores
from .corpora import get_data_directory, read_gold_file, split_into_sentences
from .english import compute_megabytes
from .pipelines import BASELINE_SAMPLE_NOTE, measure_rates_with_baseline
from .raw_text import compute_raw_text_scores
from .tables import format_median, format_ratio, print_header, print_row

# The largest of spaCy's pipelines on conda-forge, by file under `multilingual`.
BASELINES = {
    "test/de_pud": "de_core_news_lg",
    "test/es_conll": "es_core_news_md",
    "test/nl_conll": "nl_core_news_md",
    "dev/fr_winer": "fr_core_news_md",
    "test/zh_pud": "zh_core_web_md",
}
MULTILINGUAL_BASELINE = "xx_ent_wiki_sm"


def load_model(name):
    if name in PRETRAINED_MODELS:
        return spacy_crf_ner.load(name)
    return spacy.load(name, enable=["ner"])


def read_sentences(name):
    return split_into_sentences(read_gold_file(f"multilingual/{name}.iob2.xz"))


def get_language(name):
    return name.partition("/")[2][:2]


def print_comparison(nlp, gold_sets):
    columns = "spaCy", MULTILINGUAL_BASELINE, "multilingual", "Raw text"
    print_header("F1", *columns, "Calibration error")
    multilingual_baseline = load_model(MULTILINGUAL_BASELINE)
    for name, gold in gold_sets.items():
        lang, baseline = get_language(name), load_model(BASELINES[name])
        scores = compute_coarse_scores(nlp, gold)
        f1_scores = (
            # The Chinese gold has characters, but that baseline needs its own words.
            compute_raw_text_scores(baseline, gold, lang).f1
            if lang == "zh"
            else compute_coarse_scores(baseline, gold).f1,
            compute_coarse_scores(multilingual_baseline, gold).f1,
            scores.f1,
            compute_raw_text_scores(nlp, gold, lang).f1,
        )
        error = compute_calibration_error(scores.predictions)
        print_row(name, *(f"{f1:.1f}" for f1 in f1_scores), f"{error:.3f}")
    print()


def print_dev_scores(nlp):
    print_header("F1", "Gold tokens", "Raw text", "Upper case", "Lower case")
    for path in sorted((get_data_directory() / "multilingual" / "dev").iterdir()):
        name = f"dev/{path.name.partition('.')[0]}"
        gold = read_sentences(name)
        f1_scores = (
            compute_coarse_scores(nlp, gold).f1,
            compute_raw_text_scores(nlp, gold, get_language(name)).f1,
            *(compute_coarse_scores(nlp, gold, f).f1 for f in (str.upper, str.lower)),
        )
        print_row(name, *(f"{f1:.1f}" for f1 in f1_scores))
    print()


def print_speeds(gold_sets):
    print(f"{BASELINE_SAMPLE_NOTE}\n")
    print_header("Words/s", "Input", "multilingual", "spaCy", "Speed-up")
    for (name, docs), input_mode in product(gold_sets.items(), ["Docs", "raw text"]):
        rates = measure_rates_with_baseline(
            ["multilingual"], BASELINES[name], docs, input_mode, load_model
        )
        print_row(name, input_mode, *map(format_median, rates), format_ratio(*rates))


def main():
    nlp = load_model("multilingual")
    gold_sets = {name: read_sentences(name) for name in BASELINES}
    print_comparison(nlp, gold_sets)
    print_dev_scores(nlp)
    print_speeds(gold_sets)
    print(f"\nSize: {compute_megabytes('multilingual'):.1f} MB")
