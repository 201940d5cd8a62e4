"""The steps that the recipes share: creating, scoring and training the components."""

import gc
import logging
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import chain
from typing import Any

import spacy
from spacy.language import Language
from spacy.scorer import PRFScore
from spacy.tokens import Doc

from spacy_crf_ner.layers.tagger import get_head_shim
from spacy_crf_ner.pipeline.component import CrfEntityRecognizer
from spacy_crf_ner.pipeline.lookup import get_only_recognizer
from spacy_crf_ner.training.augment import TokenSplitter
from spacy_crf_ner.training.batcher import build_token_splitter
from spacy_crf_ner.training.builtin_configs import find_config
from spacy_crf_ner.training.mixture import WeightedCorpus, iter_mixed_batches
from spacy_crf_ner.training.segmentation import build_packed_example
from spacy_crf_ner.training.segments import SegmentedText

from .corpora import Documents, build_sentence, flatten_sentence

logger = logging.getLogger("spacy_crf_ner")

# The vocabulary has the most frequent words of this many batches of 4,000 tokens.
_SAMPLE_BATCH_COUNT = 400


def build_gold_splitter(lang: str) -> TokenSplitter:
    """Return `build_token_splitter(lang)`, but skip the alphabetic tokens for speed."""
    split_token = build_token_splitter(lang)
    return lambda token: (token,) if token[:-1].isalpha() else split_token(token)


def list_corpora(corpora: Iterable[WeightedCorpus]) -> list[WeightedCorpus]:
    """Load `corpora`, and keep their millions of objects from the garbage collector."""
    gc.disable()
    loaded = list(corpora)
    gc.freeze()
    gc.enable()
    return loaded


def create_pipeline(config_name: str, overrides: Mapping[str, Any] = {}) -> Language:
    """Return the uninitialized pipeline of a built-in config."""
    config = spacy.util.load_config(find_config(config_name), dict(overrides))
    return spacy.util.load_model_from_config(config, auto_fill=True)


def sample_docs(nlp: Language, corpora: Sequence[WeightedCorpus]) -> list[Doc]:
    """Return augmented texts of all corpora, from which to build a vocabulary."""
    batches = zip(
        range(_SAMPLE_BATCH_COUNT), iter_mixed_batches(corpora, 4000), strict=False
    )
    return [
        build_packed_example(nlp.vocab, texts, False).predicted
        for _, (_, texts) in batches
    ]


def copy_recognizer(
    source: CrfEntityRecognizer, config_name: str, labels: Iterable[str] | None = None
) -> CrfEntityRecognizer:
    """Return a copy of `source`. With `labels`, it has a new output layer for them."""
    recognizer = get_only_recognizer(create_pipeline(config_name))
    recognizer.from_bytes(source.to_bytes(exclude=["vocab"]))
    if labels is not None:
        recognizer.reset_layout(sorted(labels), 1)
        get_head_shim(recognizer.model).module.reset_output(recognizer.layout.width)
    return recognizer


def compute_f1(
    recognizer: CrfEntityRecognizer,
    docs: Documents,
    convert: Callable[[SegmentedText], SegmentedText] = lambda sentence: sentence,
) -> float:
    """Return the F1 in percent on gold sentences. `convert` maps the predictions."""
    sentences, score = list(map(flatten_sentence, chain(*docs))), PRFScore()
    inputs = (
        Doc(recognizer.vocab, [t[:-1] for t in tokens]) for tokens, _ in sentences
    )
    for (tokens, gold), doc in zip(sentences, recognizer.pipe(inputs), strict=True):
        predicted = build_sentence(
            tokens, ((e.start, e.end, e.label_) for e in doc.ents)
        )
        score.score_set(set(flatten_sentence(convert(predicted))[1]), set(gold))
    return 100 * score.fscore


def log_scores(scores: Mapping[str, float]) -> None:
    listed = ", ".join(f"{name} {score:.1f}" for name, score in scores.items())
    logger.info(f"Dev F1: {listed}; mean {sum(scores.values()) / len(scores):.2f}")
