"""Pseudo-labeling: runs a teacher on texts, and writes its entities to a file."""

import hashlib
import json
import logging
import os
import time
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import AbstractContextManager, closing
from functools import partial
from itertools import chain, islice
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any

import psutil
from filelock import FileLock, Timeout

from ..errors import CrfNerError
from ..execution.loading import PipelineSource
from ..execution.processes import map_on_processes
from ..nn.bfloat16 import Bfloat16LinearMode
from ..tokens.format_characters import strip_format_characters
from ..tokens.tokenizer import tokenize_text
from .fingerprint import compute_fingerprint
from .label_file import LabelFile, LabelingStats, get_sidecar_path
from .passages import split_passages
from .teachers import list_layers, list_unused_components, load_teacher

logger = logging.getLogger(__name__)

# A transformer labels 40,000 characters in seconds on one core. A killed run loses only
# the batches in progress.
_BATCH_CHARACTERS = 40_000
_CPU_PIPE_BATCH_SIZE = 16


def label_texts(
    teacher: PipelineSource,
    texts: Iterable[str],
    output: Path,
    *,
    lang: str = "en",
    processes: int | None = None,
    progress: Callable[[int, int], object] = lambda labeled, total: None,
) -> LabelingStats:
    """Split `texts` into passages, and write the teacher's entities as JSON Lines.

    Each line has `document` (the index in `texts`), `text` and `entities`, in input
    order. A call with the same arguments resumes an interrupted one, and labels nothing
    if `output` is complete.

    Args:
        teacher: As for `load_teacher`. It is loaded on the current device.
        texts: The documents, which are read once. Format characters are removed.
        output: The file to write.
        lang: The language of the tokenizer for a teacher that has none.
        processes: The number of processes on a CPU. None means as many as the cores and
            the available memory allow.
        progress: Called with the number of labeled passages, including those of earlier
            runs, and the total number.

    Returns:
        The totals of this run and of the runs that it resumed.

    Raises:
        CrfNerError: If `texts` is blank, another process is writing `output`, or its
            existing labels are from another teacher or other texts.
    """
    if processes is not None and processes < 1:
        raise CrfNerError(f"`processes` must be at least 1, not {processes}.")
    labeler = _BatchLabeler(teacher, lang)
    fingerprints = {"teacher": compute_fingerprint(labeler.nlp)}
    output.parent.mkdir(parents=True, exist_ok=True)
    # Spooling the passages allows them to be counted and hashed before labeling.
    with _lock_output(output), TemporaryFile(dir=output.parent) as spool:
        total = _write_passages(texts, spool)
        spool.seek(0)
        fingerprints["texts"] = hashlib.file_digest(spool, "sha256").hexdigest()
        label_file = LabelFile(output, fingerprints)
        if labeled := label_file.stats.passages:
            logger.info(f"{labeled:,} of {total:,} passages are already labeled.")
        progress(labeled, total)
        if not label_file.is_finished:
            spool.seek(0)
            batches = _iter_batches(islice(spool, labeled, None))
            with closing(_label_batches(labeler, batches, processes)) as results:
                for lines, stats in results:
                    label_file.append_batch(lines, stats)
                    progress(label_file.stats.passages, total)
            label_file.commit_file()
    return label_file.stats


def _lock_output(output: Path) -> AbstractContextManager:
    try:
        return FileLock(get_sidecar_path(output, "lock")).acquire(blocking=False)
    except Timeout:
        raise CrfNerError(f"Another process is writing labels to {output}.") from None


def _encode_row(row: dict) -> bytes:
    return json.dumps(row, ensure_ascii=False).encode() + b"\n"


def _write_passages(texts: Iterable[str], file: IO[bytes]) -> int:
    """Write a JSON line for each passage of `texts`, and return the passage count."""
    passage_count = 0
    for index, text in enumerate(texts):
        for passage in split_passages(strip_format_characters(text)):
            file.write(_encode_row({"document": index, "text": passage}))
            passage_count += 1
    if not passage_count:
        raise CrfNerError("There is no text to label: the input is empty or blank.")
    return passage_count


def _iter_batches(lines: Iterable[bytes]) -> Iterator[list[dict]]:
    batch, character_count = [], 0
    for line in lines:
        batch.append(row := json.loads(line))
        character_count += len(row["text"])
        if character_count >= _BATCH_CHARACTERS:
            yield batch
            batch, character_count = [], 0
    if batch:
        yield batch


def _label_batches(
    labeler: _BatchLabeler, batches: Iterator[list[dict]], processes: int | None
) -> Generator[tuple[bytes, LabelingStats]]:
    """Yield each batch's result in order, using no more processes than batches."""
    max_processes = 1 if labeler.is_on_gpu else processes or _choose_process_count()
    first_batches = list(islice(batches, max_processes))
    batches = chain(first_batches, batches)
    if len(first_batches) > 1:
        yield from map_on_processes(labeler, batches, len(first_batches))
    else:
        yield from map(labeler, batches)


def _choose_process_count() -> int:
    # The current RSS includes the loaded teacher. During inference, a worker uses up to
    # twice that RSS.
    bytes_per_worker = 2 * psutil.Process().memory_info().rss
    max_workers = psutil.virtual_memory().available // bytes_per_worker
    return max(min(os.process_cpu_count() or 1, max_workers), 1)


class _BatchLabeler:
    """A picklable callable that labels a batch of passages and encodes the rows."""

    def __init__(
        self, teacher: PipelineSource, lang: str, *, quiet: bool = False
    ) -> None:
        self._arguments = teacher, lang
        self.nlp = nlp = load_teacher(teacher, lang, quiet=quiet)
        self.is_on_gpu = any(
            layer.ops.device_type == "gpu"
            for _, pipe in nlp.pipeline
            for layer in list_layers(pipe)
        )
        self._unused_components = list_unused_components(nlp)
        self._bfloat16_mode = Bfloat16LinearMode()

    def __reduce__(self) -> tuple[Any, ...]:
        # Not every teacher can be pickled, so a worker reloads it from its source.
        return partial(_BatchLabeler, quiet=True), self._arguments

    def __call__(self, rows: list[dict]) -> tuple[bytes, LabelingStats]:
        start_time, word_count = time.perf_counter(), 0
        # Sorting by length reduces the padding in a transformer's batches.
        sorted_rows = sorted(rows, key=lambda row: len(row["text"]))
        docs = self.nlp.pipe(
            (tokenize_text(self.nlp, row["text"]) for row in sorted_rows),
            batch_size=len(rows) if self.is_on_gpu else _CPU_PIPE_BATCH_SIZE,
            disable=self._unused_components,
        )
        with self._bfloat16_mode:
            for row, doc in zip(sorted_rows, docs, strict=True):
                # The offsets refer to `doc.text`, whose whitespace may have changed.
                row["text"] = doc.text
                row["entities"] = [
                    [e.start_char, e.end_char, e.label_] for e in doc.ents
                ]
                word_count += sum(not token.is_space for token in doc)
        entity_count = sum(len(row["entities"]) for row in rows)
        seconds = time.perf_counter() - start_time
        stats = LabelingStats(len(rows), word_count, entity_count, seconds)
        return b"".join(map(_encode_row, rows)), stats
