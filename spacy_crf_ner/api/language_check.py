"""Logs a warning if a command gives an English pretrained model another language.

The check runs in the command's own process, so it warns once for any number of workers.
"""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import batched

from ..execution.loading import PipelineSource, find_pretrained_source
from ..formats.chunks import Chunk
from ..formats.languages import get_record_text
from ..pipeline.language_monitor import LanguageMonitor

logger = logging.getLogger(__name__)

# A longer stream is reported as soon as it is mostly foreign, rather than at its end.
_MIN_EARLY_WARNING_CHARACTERS = 1_000_000
_BATCH_SIZE = 1000


def check_language(model: PipelineSource, texts: Iterable[str]) -> None:
    """Warn if `model` names an English pretrained model, and `texts` is not English."""
    batches = batched(texts, _BATCH_SIZE, strict=False)
    for _ in _iter_checked_batches(model, batches, lambda batch: batch):
        pass


def iter_checked_chunks(
    model: PipelineSource, chunks: Iterable[Chunk]
) -> Iterator[Chunk]:
    """Yield `chunks`, and apply the check of `check_language` to their texts."""
    return _iter_checked_batches(
        model, chunks, lambda chunk: list(map(get_record_text, chunk.records))
    )


def _iter_checked_batches[Batch](
    model: PipelineSource,
    batches: Iterable[Batch],
    get_texts: Callable[[Batch], Sequence[str]],
) -> Iterator[Batch]:
    batches = iter(batches)
    if monitor := LanguageMonitor.create(find_pretrained_source(model)):
        for batch in batches:
            monitor.observe_texts(get_texts(batch))
            yield batch
            is_long = monitor.size > _MIN_EARLY_WARNING_CHARACTERS
            if is_long and monitor.is_mostly_foreign:
                break
        if monitor.is_mostly_foreign:
            logger.warning(monitor.message)
    yield from batches
