"""Runs the network, and combines its emissions with the CRF's transitions."""

import zlib
from typing import TYPE_CHECKING

from spacy.tokens import Doc
from thinc.api import Model

from ..crf.entities import EntityDistribution
from ..crf.levels import NestingLevels
from ..crf.schemes import TagConstraints, TagSet
from ..layers.encoder import get_encoder
from ..layers.tagger import get_head_shim, uses_runtime
from ..tokens.batch import MAX_BATCH_TOKENS, Batch
from .distribution import BatchDistribution, build_entity_distribution
from .presets import read_external_presets

if TYPE_CHECKING:
    from .component import CrfEntityRecognizer
    from .document_context import DocumentContext

# Bounds the size of each (tokens, tags) array of a batch.
_MAX_BATCH_ELEMENTS = 600_000
# The NumPy runtime is fastest while a batch's arrays fit in the CPU cache.
_MAX_RUNTIME_BATCH_TOKENS = 8192
# The Doc count and minimum length of a single sentence and of a full batch.
_WARM_UP_BATCH_SHAPES = (1, 10), (64, 400)


def get_max_batch_tokens(model: Model, tags: TagSet) -> int:
    """Return the token count at which an inference batch ends."""
    max_tokens = _MAX_RUNTIME_BATCH_TOKENS if uses_runtime(model) else MAX_BATCH_TOKENS
    return min(max_tokens, _MAX_BATCH_ELEMENTS // len(tags))


def warm_up(pipe: CrfEntityRecognizer) -> None:
    """Tag placeholder Docs after loading, if the encoder benefits from it.

    This loads the CUDA and Numba kernels, which would otherwise delay the first batch.
    """
    encoder = get_encoder(pipe.model.get_ref("tok2vec"))
    if get_head_shim(pipe.model).is_built and encoder.needs_warm_up:
        for doc_count, word_count in _WARM_UP_BATCH_SHAPES:
            lengths = range(word_count, word_count + doc_count)
            list(pipe.pipe(Doc(pipe.vocab, ["a"] * length) for length in lengths))


def compute_model_id(pipe: CrfEntityRecognizer) -> str:
    """Return the component's name and a checksum of its output layer's weights.

    The checksum distinguishes the entities of two components with the same name.
    """
    shim = get_head_shim(pipe.model)
    checksum = shim.inference_cache.get_or_compute(
        "checksum", lambda: zlib.crc32(shim.get_parameter("output.weight").tobytes())
    )
    return f"{pipe.name}:{checksum:08x}"


def predict_entities(
    pipe: CrfEntityRecognizer,
    batch: Batch,
    presets: TagConstraints | None,
    temperature: float,
    is_nested: bool,
) -> EntityDistribution:
    """Return the distribution over word spans, with scores divided by `temperature`."""
    emissions, transitions = pipe.model.predict(batch)
    cache = get_head_shim(pipe.model).inference_cache
    levels = cache.get_or_compute(
        ("levels", temperature),
        lambda: NestingLevels(
            pipe.tags, transitions / temperature, allow_approximation=True
        ),
    )
    context = None
    if pipe.document_context:
        context = cache.get_or_compute(
            ("context", temperature), lambda: _create_context(pipe.tags, temperature)
        )
    return build_entity_distribution(
        levels, batch, emissions / temperature, presets, is_nested, context
    )


def _create_context(tags: TagSet, temperature: float) -> DocumentContext:
    from .document_context import DocumentContext

    return DocumentContext(tags, temperature)


def predict_distribution(
    pipe: CrfEntityRecognizer, batch: Batch, presets: TagConstraints | None
) -> BatchDistribution:
    """Return the calibrated distribution over the entities that satisfy `presets`."""
    temperature, is_nested = pipe.cfg["temperature"], pipe.entity_store.is_nested
    entities = predict_entities(pipe, batch, presets, temperature, is_nested)
    return BatchDistribution(batch, entities, presets)


def predict_doc_distribution(pipe: CrfEntityRecognizer, doc: Doc) -> BatchDistribution:
    """Return the distribution for `doc`, ignoring entities that `pipe` wrote to it."""
    batch = Batch([doc])
    presets = read_external_presets(batch, pipe.labels, compute_model_id(pipe))
    return predict_distribution(pipe, batch, presets)
