"""Leaked names against needless masks in court judgments, through Presidio's engines.

Presidio's patterns are omitted, because they are the same for every engine.
"""

import hashlib
import json
import lzma
import re
from pathlib import Path
from typing import NamedTuple

import numpy as np
import spacy
from matplotlib import rc_context
from matplotlib.figure import Figure

import spacy_crf_ner

from .corpora import VECTORS_PIPELINE, get_data_directory
from .runs import CACHE_DIRECTORY
from .tables import print_header, print_row

PLOT_PATH = Path(__file__).parent.parent / "docs/guides/redaction.svg"
THRESHOLDS = 0.5, 0.2, 0.1, 0.05, 0.02, 0.01, 0.005
MAX_LEAK_RATE = 0.01
LEAK_TICKS = 0, 5, 10, 30, 100, 300
SPLITS = {"dev": slice(0, None, 2), "test": slice(1, None, 2)}
NAME_LABELS = "PERSON", "ORG", "LOC"
# The gold mentions include titles, which identify nobody.
GENERIC_WORDS = {"Mr", "Mrs", "Ms", "Miss", "Dr", "Sir", "Judge", "The"}
WORD = re.compile(r"\w+")
UNMASKED = "Nothing masked"
BASELINE = "`en_core_web_lg`"
BASELINE_WITH_ORGANIZATIONS = "`en_core_web_lg`, with organizations"
VITERBI = "`english`, `threshold=None`"


class Counts(NamedTuple):
    leaked_people: int
    leaked_names: int
    needless_words: int


def read_judgments():
    path = get_data_directory() / "court_en" / "dev.jsonl.xz"
    with lzma.open(path, "rt", encoding="utf-8") as file:
        return list(map(json.loads, file))


def predict_masks(engine, texts):
    """Return the (start, end, entity type) of the masks of each text."""
    return [
        [(span.start_char, span.end_char, span.label_) for span in artifacts.entities]
        for _, artifacts in engine.process_batch(texts, "en")
    ]


def get_or_predict_baseline_masks(texts):
    """Return the masks of Presidio's default engine, with organizations enabled."""
    from presidio_analyzer.nlp_engine import (
        NerModelConfiguration,
        NlpEngineProvider,
        SpacyNlpEngine,
    )

    settings = NlpEngineProvider().nlp_configuration["ner_model_configuration"]
    settings["labels_to_ignore"].remove("ORGANIZATION")
    settings["low_score_entity_names"] = []
    key = json.dumps([Path(VECTORS_PIPELINE).name, settings, texts]).encode()
    path = CACHE_DIRECTORY / f"redaction-{hashlib.sha256(key).hexdigest()[:12]}.json"
    if not path.exists():
        engine = SpacyNlpEngine(None, NerModelConfiguration(**settings))
        # `engine.load` would download a missing pipeline.
        engine.nlp = {"en": spacy.load(VECTORS_PIPELINE)}
        path.parent.mkdir(exist_ok=True)
        path.write_text(json.dumps(predict_masks(engine, texts)))
    return json.loads(path.read_text())


def count_errors(judgment, masks):
    """Return the `Counts` of one judgment.

    A name that the annotators masked leaks if part of a capitalized word stays visible.
    A masked word is needless if the annotators masked no part of it.
    """
    text = judgment["text"]
    is_masked, is_sensitive = np.zeros((2, len(text)), bool)
    for start, end, _ in masks:
        is_masked[start:end] = True
    leaked_labels = []
    for mention in judgment["entities"]:
        if mention["identifier_type"] == "NO_MASK":
            continue
        is_sensitive[mention["start"] : mention["end"]] = True
        if mention["label"] in NAME_LABELS and any(
            word[0][0].isupper()
            and word[0] not in GENERIC_WORDS
            and not is_masked[slice(*word.span())].all()
            for word in WORD.finditer(text, mention["start"], mention["end"])
        ):
            leaked_labels.append(mention["label"])
    starts = [word.start() for word in WORD.finditer(text)]
    needless_count = np.count_nonzero(is_masked[starts] & ~is_sensitive[starts])
    return Counts(leaked_labels.count("PERSON"), len(leaked_labels), needless_count)


def count_errors_by_split(judgments, masks):
    counts = np.array(list(map(count_errors, judgments, masks, strict=True)))
    return {
        split: Counts(*counts[rows].sum(axis=0).tolist())
        for split, rows in SPLITS.items()
    }


def select_threshold(results):
    """Return the highest threshold whose dev leak rates are below `MAX_LEAK_RATE`."""
    totals = results[UNMASKED]["dev"]
    for threshold in THRESHOLDS:
        counts = results[threshold]["dev"]
        if (
            counts.leaked_people < MAX_LEAK_RATE * totals.leaked_people
            and counts.leaked_names < MAX_LEAK_RATE * totals.leaked_names
        ):
            return threshold
    return None


def save_plot(results, default_threshold):
    """Plot `results`, a dict from threshold or row title to `Counts` by split."""
    figure = Figure(figsize=(10, 7.5), layout="constrained")
    titles = {"leaked_people": "People", "leaked_names": "All names"}
    for row, split in zip(
        figure.subplots(2, 2, sharex=True, sharey=True), SPLITS, strict=True
    ):
        for axes, (field, title) in zip(row, titles.items(), strict=True):
            points = {
                key: (counts[split].needless_words, getattr(counts[split], field))
                for key, counts in results.items()
            }
            draw_panel(axes, points, default_threshold)
            axes.set(title=f"{title}, {split} half")
    figure.legend(
        *axes.get_legend_handles_labels(), loc="outside upper center", ncols=2
    )
    figure.supxlabel("Needlessly masked words", fontsize="medium")
    figure.supylabel("Leaked names (logarithmic above 10)", fontsize="medium")
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "0"}):
        figure.savefig(PLOT_PATH, metadata={"Date": None, "Creator": None})


def draw_panel(axes, points, default_threshold):
    curve = np.transpose([points[threshold] for threshold in THRESHOLDS])
    axes.plot(*curve, "o-", color="C0", markersize=4, label="english, by threshold")
    for threshold in THRESHOLDS:
        axes.annotate(
            threshold,
            points[threshold],
            (4, 5),
            textcoords="offset points",
            fontsize="small",
            fontweight="bold" if threshold == default_threshold else "normal",
        )
    for title, style in (
        (VITERBI, "C0x"),
        (BASELINE, "C1s"),
        (
            BASELINE_WITH_ORGANIZATIONS,
            "C1^",
        ),
    ):
        axes.plot(*points[title], style, label=title.replace("`", ""))
    axes.set_yscale("symlog", linthresh=10)
    axes.set_yticks(LEAK_TICKS, labels=map(str, LEAK_TICKS))
    axes.margins(0.1)
    axes.set_ylim(-0.5, 400)
    axes.grid(alpha=0.3)


def main():
    # Presidio has no build for Python 3.15, where this module must still import.
    from spacy_crf_ner.presidio import DEFAULT_THRESHOLD, CrfNerNlpEngine

    judgments, nlp = read_judgments(), spacy_crf_ner.load("english")
    texts = [judgment["text"] for judgment in judgments]
    baseline_masks = get_or_predict_baseline_masks(texts)
    masks_by_key = {
        UNMASKED: [[] for _ in texts],
        BASELINE: [
            [mask for mask in masks if mask[2] != "ORGANIZATION"]
            for masks in baseline_masks
        ],
        BASELINE_WITH_ORGANIZATIONS: baseline_masks,
    }
    for threshold in None, *THRESHOLDS:
        engine = CrfNerNlpEngine(nlp, threshold=threshold)
        masks_by_key[threshold or VITERBI] = predict_masks(engine, texts)
    results = {
        key: count_errors_by_split(judgments, masks)
        for key, masks in masks_by_key.items()
    }

    print_header("Engine", "Leaked people", "Leaked names", "Needlessly masked words")
    for key, counts in results.items():
        title = f"`english`, `threshold={key}`" if key in THRESHOLDS else key
        print_row(title, *(f"{count:,}" for count in counts["test"]))
    word_count = sum(len(WORD.findall(text)) for text in texts[SPLITS["test"]])
    print(f"\nThe table is for the test half, which has {word_count:,} words.")
    print(f"The dev half selects the threshold {select_threshold(results)}.")
    print(f"The default is {DEFAULT_THRESHOLD}.")
    save_plot(results, DEFAULT_THRESHOLD)
