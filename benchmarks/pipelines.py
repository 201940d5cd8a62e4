"""Creates, scores and times the pipelines that the benchmarks compare."""

import gc
from collections import deque
from functools import partial
from time import perf_counter, process_time

import spacy
from spacy.cli.init_config import init_config
from spacy.training import Example

from spacy_crf_ner.evaluation.compare import compare_predictions
from spacy_crf_ner.evaluation.scores import compute_overall_scores, compute_scores
from spacy_crf_ner.tokens.sentences import copy_without_annotations

from .corpora import read_sentences, select_leading_docs
from .runs import build_config
from .timing import run_interleaved, time_call

# A baseline takes about a second for this many words, and has no cache of results.
BASELINE_WORD_COUNT = 10_000
BASELINE_SAMPLE_NOTE = (
    f"The baseline is timed on the first {BASELINE_WORD_COUNT:,} words of each text."
)


def copy_docs_without_annotations(nlp, docs):
    """Return copies of `docs` that have only the tokens, in the vocab of `nlp`."""
    return [copy_without_annotations(nlp.vocab, doc) for doc in docs]


def make_examples(nlp, gold_docs):
    return list(
        map(
            Example,
            copy_docs_without_annotations(nlp, gold_docs),
            gold_docs,
            strict=True,
        )
    )


def initialize_pipeline(config, gold_docs=None):
    """Return an untrained pipeline, initialized on `gold_docs` or a CoNLL sample."""
    nlp = spacy.util.load_model_from_config(config, auto_fill=True)
    gold_docs = gold_docs or read_sentences("conll", "dev")[:200]
    nlp.initialize(lambda: make_examples(nlp, gold_docs))
    return nlp


def create_transformer_pipeline(encoder_name):
    """Return an untrained pipeline with the `transformer` config."""
    overrides = {"paths.transformer": encoder_name}
    return initialize_pipeline(build_config("transformer", "en", overrides))


def create_transformer_baseline(encoder_name, **model_settings):
    """Return an untrained pipeline of spacy-transformers and `ner`."""
    config = init_config(pipeline=["ner"], gpu=True, silent=True)
    model_config = config["components"]["transformer"]["model"]
    model_config.update(name=encoder_name, **model_settings)
    return initialize_pipeline(config)


def score_pipeline(nlp, gold_docs, **options):
    """Return all evaluation scores. `options` go to `compare_predictions`."""
    return compute_scores(compare_predictions(nlp, gold_docs, **options))


def compute_f1(nlp, gold_docs, **options):
    """Return the exact-span F1 in percent. `options` go to `compare_predictions`."""
    comparison = compare_predictions(nlp, gold_docs, **options)
    return 100 * compute_overall_scores(comparison)["ents_f"]


def load_warm_pipeline(model_path, load=spacy.load):
    """Load a pipeline, and run one warm-up call to load its compiled kernels."""
    nlp = load(model_path)
    nlp("The first call loads compiled code.")
    return nlp


def measure_tagging_rate(nlp, docs, input_mode="Docs", clock=perf_counter):
    """Return the words per second at which `nlp` tags unannotated copies of `docs`.

    Args:
        nlp: The pipeline.
        docs: The Docs to tag, which are not modified.
        input_mode: "Docs" or "raw text" for `nlp.pipe`, or "one Doc per call".
        clock: The timer function.
    """
    if input_mode == "raw text":
        inputs = [doc.text for doc in docs]
    else:
        inputs = copy_docs_without_annotations(nlp, docs)
    gc.collect()
    outputs = map(nlp, inputs) if input_mode == "one Doc per call" else nlp.pipe(inputs)
    return sum(map(len, docs)) / time_call(deque, outputs, 0, clock=clock)


def measure_rate_after_loading(model_path, docs, input_mode="Docs", load=spacy.load):
    """Return the words per CPU second of a newly loaded pipeline, with cold caches."""
    nlp = load_warm_pipeline(model_path, load)
    return measure_tagging_rate(nlp, docs, input_mode, process_time)


def measure_rates_with_baseline(models, baseline, docs, input_mode, load=spacy.load):
    """Return three interleaved rates for each of `models`, and then for `baseline`.

    The baseline tags only the first `BASELINE_WORD_COUNT` words of `docs`.
    """
    measure = partial(measure_rate_after_loading, input_mode=input_mode, load=load)
    measurements = [partial(measure, model, docs) for model in models]
    sample = select_leading_docs(docs, BASELINE_WORD_COUNT)
    return run_interleaved([*measurements, partial(measure, baseline, sample)], 3)
