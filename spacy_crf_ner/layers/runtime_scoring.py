"""Computes a tagger's emissions on the NumPy runtime."""

from functools import partial
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray
from spacy.tokens import Doc
from spacy.util import get_lang_class

from ..pretrained import DEFAULT_MODEL, read_frequent_words
from ..runtime.gazetteer import Gazetteer
from ..tokens.batch import Batch
from ..tokens.separators import SEPARATOR_TYPE_COUNT
from ..tokens.windows import WindowConfig, fits_one_batch, iter_window_batches
from .encoder import ContextFreeEncoder
from .shim import ModuleShim

if TYPE_CHECKING:
    from ..runtime.head import RuntimeHead, WordLookup

RUNTIME_WINDOWS = WindowConfig(1024, 64, max_batch_tokens=40_000, max_padding=None)


def compute_runtime_emissions(
    encoder: ContextFreeEncoder, head: ModuleShim, gazetteer: Gazetteer, batch: Batch
) -> NDArray:
    """Return the emissions of the words in `batch`, with shape (words, tags)."""

    def create_runtime() -> RuntimeHead:
        # Importing the runtime imports Numba, which is slow.
        from ..runtime.head import RuntimeHead

        runtime = RuntimeHead(head.state, gazetteer.match_features)
        # In training, the next update would discard the cache. Creating the lexemes
        # also saves spaCy from recreating them in every memory zone.
        if not head.has_module:
            doc = Doc(batch.vocab, _list_frequent_words(batch.vocab.lang))
            runtime.project_words(*encoder.index_words(Batch([doc])))
        return runtime

    runtime = head.inference_cache.get_or_compute(
        "runtime", create_runtime, encoder.inference_cache, gazetteer
    )
    keys, look_up_words = encoder.index_words(batch)
    feature_ids = batch.line_break_features
    if gazetteer.labels:
        match_ids = gazetteer.match_words(batch)
        feature_ids = feature_ids + SEPARATOR_TYPE_COUNT**2 * match_ids
    if fits_one_batch(batch.word_offsets, RUNTIME_WINDOWS):
        return runtime(keys, look_up_words, feature_ids, batch.word_offsets)
    emissions = np.empty((len(batch), runtime.tag_count), np.float32)
    window_batches = iter_window_batches(batch.word_offsets, RUNTIME_WINDOWS)
    for items, lengths, is_scored in window_batches:
        offsets = np.append(0, lengths.cumsum())
        look_up_items = partial(_look_up_items, look_up_words, items)
        outputs = runtime(keys[items], look_up_items, feature_ids[items], offsets)
        emissions[items[is_scored]] = outputs[is_scored]
    return emissions


def _look_up_items(lookup: WordLookup, items: NDArray, indices: NDArray) -> NDArray:
    return lookup(items[indices])


def _list_frequent_words(lang: str | None) -> list[str]:
    """Return the words to cache on the first call, in lowercase and capitalized.

    They come from the default model for its language, and otherwise from spaCy's stop
    words, because a pipeline does not store its own training words.
    """
    if lang == DEFAULT_MODEL.lang:
        words = read_frequent_words()
    else:
        stop_words = get_lang_class(lang or "xx").Defaults.stop_words
        words = sorted(filter(str.isalpha, stop_words))
    return [*words, *map(str.capitalize, words)]
