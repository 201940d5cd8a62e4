"""F1, training time, speed and size of every config, and the README's plot.

Rows named with --row are trained and scored, and their results are written to
recorded.json with the revision and the overrides. The other rows keep their recorded
results. All speeds are measured in this run.
"""

import json
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import mean, median
from tempfile import TemporaryDirectory
from typing import NamedTuple

import spacy

from spacy_crf_ner.layers.transformer import quantize_transformers
from spacy_crf_ner.layers.vectors import prune_vectors
from spacy_crf_ner.layers.words import count_words
from tests.random_elmo import ElmoSizes, write_random_elmo

from . import english
from .corpora import VECTORS_PIPELINE, read_documents, read_sentences
from .distillation import get_or_distill_model
from .pipelines import compute_f1, initialize_pipeline, measure_rate_after_loading
from .plot import Point, save_plot
from .runs import BASELINE_CONFIGS, TrainingRun, get_or_train_model, get_revision
from .tables import format_median, print_header, print_row
from .timing import run_interleaved

RECORDS_PATH = Path(__file__).with_name("recorded.json")
PLOT_PATH = Path(__file__).parents[1] / "docs" / "reference" / "speed-and-f1.svg"
PUBLISHED_ELMO_SIZES = ElmoSizes(
    projection_size=512,
    cell_size=4096,
    character_size=16,
    filters=[[1, 32], [2, 32], [3, 64], [4, 128], [5, 256], [6, 512], [7, 1024]],
)
MODEL_SECTION = "components.crf_ner.model"
WITH_VECTORS = {"paths.vectors": VECTORS_PIPELINE}


class Row(NamedTuple):
    """One row of the table of configs.

    Attributes:
        config_name: A built-in config, or one of `BASELINE_CONFIGS`.
        overrides: Config overrides, by dotted name.
        seed_count: The number of training runs whose F1 is averaged.
        stride: The row is timed on every `stride`-th test sentence.
        is_plotted: Whether the README's plot shows the row.
        train: Takes the config name, the corpus name and the overrides, and returns a
            `TrainedModel`.
        postprocess: Modifies the trained pipeline in place.
        write_random_weights: For a row whose pretrained weights are unavailable, which
            is timed but cannot be trained. It takes a directory and returns overrides.
    """

    config_name: str
    overrides: dict = {}
    seed_count: int = 1
    stride: int = 1
    is_plotted: bool = False
    train: Callable = get_or_train_model
    postprocess: Callable | None = None
    write_random_weights: Callable | None = None


def quantize_pipeline(nlp):
    quantize_transformers(nlp.get_pipe("crf_ner").model)


def prune_pipeline_vectors(nlp):
    """Prune as the `prune_vectors` setting does, which keeps every training word."""
    counts = count_words(read_documents("conll", "train"))
    prune_vectors(nlp.vocab, 50_000, [word for word, _ in counts.most_common()])


def write_full_size_elmo(directory):
    """Write random ELMo weights of the published sizes, and return their overrides."""
    options, weights = map(str, write_random_elmo(directory, PUBLISHED_ELMO_SIZES))
    return {"paths.elmo_options": options, "paths.elmo_weights": weights}


ROWS = {
    "bilstm": Row("bilstm", seed_count=3, is_plotted=True),
    "bilstm-no-crf": Row("bilstm", {f"{MODEL_SECTION}.crf": False}),
    "bilstm-no-characters": Row(
        "bilstm", {f"{MODEL_SECTION}.tok2vec.characters": "none"}
    ),
    "bilstm_vectors": Row(
        "bilstm_vectors", WITH_VECTORS, seed_count=3, is_plotted=True
    ),
    "bilstm_vectors-pruned": Row(
        "bilstm_vectors", WITH_VECTORS, postprocess=prune_pipeline_vectors
    ),
    "english": Row("english", is_plotted=True),
    "distilled": Row("english", train=get_or_distill_model),
    "lample": Row("lample"),
    "elmo": Row("elmo", stride=25, write_random_weights=write_full_size_elmo),
    "transformer": Row("transformer", stride=25, is_plotted=True),
    "transformer-int8": Row(
        "transformer", stride=25, is_plotted=True, postprocess=quantize_pipeline
    ),
    "ner": Row("ner", is_plotted=True),
    "ner-accuracy": Row("ner_accuracy", WITH_VECTORS, stride=5, is_plotted=True),
}


def train_and_score_row(row):
    """Train `row` with each of its seeds, and return its entry for recorded.json."""
    f1_scores, durations = [], []
    for seed in range(row.seed_count):
        overrides = row.overrides | {"system.seed": seed}
        model = row.train(row.config_name, "conll", overrides)
        nlp = spacy.load(model.path)
        if row.postprocess:
            row.postprocess(nlp)
        f1_scores.append(round(compute_f1(nlp, read_documents("conll", "test")), 2))
        durations.append(model.seconds)
    return {
        "commit": get_revision(),
        "config": row.config_name,
        "settings": row.overrides,
        "f1": f1_scores,
        "seconds": min(durations),
    }


def update_records(row_names):
    """Train and score the rows named `row_names`, saving the records after each."""
    trainable = [name for name, row in ROWS.items() if not row.write_random_weights]
    if invalid := set(row_names) - set(trainable):
        sys.exit(f"Can't train {sorted(invalid)}. The trainable rows are {trainable}.")
    for name in row_names:
        record = train_and_score_row(ROWS[name])
        records = json.loads(RECORDS_PATH.read_text()) | {name: record}
        RECORDS_PATH.write_text(json.dumps(records, indent=2) + "\n")


def prepare_timed_model(row, output_path):
    """Return the path of a pipeline with the speed and size of `row`.

    It is the trained pipeline if one is cached. Otherwise an untrained one is written
    to `output_path`, since the values of the weights affect neither measurement.
    """
    overrides = row.overrides
    if row.write_random_weights:
        overrides = overrides | row.write_random_weights(output_path.parent)
    run = TrainingRun(row.config_name, "conll", overrides)
    if not run.is_finished:
        nlp = initialize_pipeline(run.config, read_sentences("conll", "train"))
    elif row.postprocess:
        nlp = spacy.load(run.model_path)
    else:
        return run.model_path
    if row.postprocess:
        row.postprocess(nlp)
    nlp.to_disk(output_path)
    return output_path


def format_record(record):
    """Return the table cells for an entry of recorded.json, which may be None."""
    if not record:
        return "unmeasured", "", ""
    f1_scores = record["f1"]
    return (
        f"{mean(f1_scores):.1f}",
        ", ".join(f"{f1:.1f}" for f1 in f1_scores) if len(f1_scores) > 1 else "one",
        f"{record['seconds']:,.0f}" if record["seconds"] else "",
    )


def main(row_names=()):
    update_records(row_names)
    records = json.loads(RECORDS_PATH.read_text())
    docs, points = read_sentences("conll", "test"), {}
    with TemporaryDirectory() as directory:
        measurements, megabytes = [], {}
        for name, row in ROWS.items():
            path = prepare_timed_model(row, Path(directory, name))
            megabytes[name] = sum(file.stat().st_size for file in path.rglob("*")) / 1e6
            sample = docs[:: row.stride]
            measurements.append(partial(measure_rate_after_loading, path, sample))
        all_rates = run_interleaved(measurements, 3)
    record_columns = "Test F1", "Seeds", "Training, s"
    print_header("Row", "Words/s", "Size, MB", *record_columns)
    for (name, row), rates in zip(ROWS.items(), all_rates, strict=True):
        record = records.get(name)
        cells = format_median(rates), f"{megabytes[name]:,.0f}"
        print_row(f"`{name}`", *cells, *format_record(record))
        if record and row.is_plotted:
            is_baseline = row.config_name in BASELINE_CONFIGS
            points[name] = Point(median(rates), mean(record["f1"]), is_baseline)
    save_plot(points, english.measure_points(docs), PLOT_PATH)
