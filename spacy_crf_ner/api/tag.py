"""The `tag` function."""

import json
import logging
import os
import sys
import textwrap
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, closing, nullcontext
from dataclasses import dataclass, replace
from io import BytesIO
from pathlib import Path
from typing import BinaryIO, TypeGuard

from spacy.language import Language
from spacy.tokens import Doc

from ..errors import CrfNerError, InputError
from ..execution.devices import load_for_tagging
from ..execution.loading import PipelineSource, list_pipeline_files
from ..files import StrPath, is_uri, validate_output_paths, write_file_atomically
from ..formats.chunks import Chunk
from ..formats.directories import list_files
from ..formats.doc_copies import read_docs_with_user_data
from ..formats.record import OutputFormat, OutputOptions, ReaderOptions
from ..formats.writers import WRITERS
from ..formats.writers.labeling_config import write_labeling_config
from ..formats.writers.tagged import Writer
from ..tagging.options import build_output_options
from ..tagging.selection import get_entity_labels, validate_selection
from ..tagging.stats import TaggingProgress, TaggingStats
from ..tagging.stream import tag_chunks
from ..tagging.uncertainty_sampling import UncertaintySampler
from .language_check import iter_checked_chunks
from .sources import (
    TextSource,
    build_reader_options,
    list_source_files,
    read_source_chunks,
)

logger = logging.getLogger(__name__)

_STANDARD_STREAM = Path("-")


def tag(
    model: PipelineSource,
    source: TextSource | None = None,
    output: StrPath | None = None,
    *,
    text: str | None = None,
    to: str | None = None,
    each: str | None = None,
    threshold: float | None = None,
    labels: str | Iterable[str] = (),
    least_sure: int | None = None,
    processes: int | None = None,
    ray: str | None = None,
    gpu_id: int | None = None,
    format: str | None = None,
    encoding: str | None = None,
    text_column: str | int | None = None,
    progress: TaggingProgress | None = None,
) -> list[Doc] | None:
    """Tag a file, a directory, a data frame, texts or Docs.

    Args:
        model: A pipeline, or its path or name. It is not modified.
        source: A path, with "-" for standard input; an iterable of texts, Docs or
            dicts; or a pandas, Polars, Arrow or Hugging Face table or column.
        output: The path to write, with "-" for standard output.
        text: A single text to tag, in place of `source`.
        to: The output format. Defaults to the suffix of `output`.
        each: The unit of an output row: "text" or "entity".
        threshold: The minimum confidence of an entity. It replaces the threshold of
            every `crf_ner` component, whether that is higher or lower.
        labels: The labels to keep, as an iterable or a comma-separated string.
        least_sure: The number of texts to select by uncertainty sampling.
        processes: The number of worker processes.
        ray: The address of a Ray cluster, "auto" or "local".
        gpu_id: The index of the GPU to use, or -1 for the CPU.
        format: The input format, if it should not be detected.
        encoding: The input encoding, if it should not be detected.
        text_column: The name or 1-based number of the column that has the text.
        progress: Called with the number of texts tagged since its last call.

    Returns:
        A new Doc for each input row, or None if `output` is given.

    Raises:
        CrfNerError: If an argument is invalid, or a row is unreadable. If `output` is
            given, all readable rows are written first.
    """
    if (source is None) == (text is None):
        raise CrfNerError("Give either `text` or a file to tag.")
    is_sentence = isinstance(source, str) and " " in source and not is_uri(source)
    if is_sentence and not Path(str(source)).exists():
        reason = "there is no such file or directory. To tag a string, pass `text`."
        raise InputError(textwrap.shorten(str(source), 200), None, reason)
    if processes is not None and processes < 1:
        raise CrfNerError(f"`processes` must be at least 1, not {processes}.")
    path = None if output is None else Path(output)
    job = _TaggingJob(
        model=model,
        source=[text] if source is None else source,
        reader_options=build_reader_options(
            format, encoding, text_column, annotated=False
        ),
        output_options=build_output_options(
            path,
            to=to,
            each=each,
            threshold=threshold,
            labels=labels,
            least_sure=least_sure,
            is_directory=bool(ray),
        ),
        processes=processes,
        gpu_id=gpu_id,
        stats=TaggingStats(progress, is_strict=path is None),
    )
    if ray:
        job.run_ray_job(ray, output)
    elif is_uri(source) or is_uri(output):
        raise CrfNerError("A URI needs `ray`. To run locally, set `ray='local'`.")
    elif path is None:
        return job.collect_tagged_docs()
    else:
        job.write_tagged_file(path)
    job.stats.finish()
    return None


@dataclass(frozen=True)
class _TaggingJob:
    """The validated arguments of one `tag` call."""

    model: PipelineSource
    source: TextSource
    reader_options: ReaderOptions
    output_options: OutputOptions
    processes: int | None
    gpu_id: int | None
    stats: TaggingStats

    @property
    def uses_gpu(self) -> bool:
        return self.gpu_id is not None and self.gpu_id >= 0

    def run_ray_job(self, address: str, output: StrPath | None) -> None:
        from ..cluster.job import run_ray_tagging_job

        if self.output_options.least_sure:
            raise CrfNerError("`least_sure` cannot be combined with `ray`.")
        if not (_is_file_path(self.source) and _is_file_path(output)):
            raise CrfNerError("`ray` requires an input path and an output directory.")
        run_ray_tagging_job(
            self.model,
            self.source,
            output,
            self.reader_options,
            self.output_options,
            self.stats,
            address=address,
            workers=self.processes,
            on_gpus=self.uses_gpu,
        )

    def collect_tagged_docs(self) -> list[Doc]:
        nlp = self._write_output(buffer := BytesIO(), self._read_chunks())
        docs = read_docs_with_user_data(buffer.getvalue(), nlp.vocab)
        for doc in docs:
            if isinstance(fields := doc.user_data.get("fields"), str):
                doc.user_data["fields"] = json.loads(fields)
        return docs

    def write_tagged_file(self, path: Path) -> None:
        inputs = list_source_files(self.source) + list_pipeline_files(self.model)
        is_stdout = path == _STANDARD_STREAM
        validate_output_paths(inputs, [Path("/dev/stdout") if is_stdout else path])
        # The output is opened first, so that an unwritable path fails before tagging.
        with _open_output(path) as file:
            nlp = self._write_output(file, self._read_chunks())
        if self.output_options.to == OutputFormat.label_studio and not is_stdout:
            self._write_labeling_config(nlp, path)

    def _read_chunks(self) -> Iterator[Chunk]:
        options = self.reader_options
        if isinstance(self.source, str | os.PathLike):
            path = Path(self.source)
            for message in list_files(path).skipped_files:
                logger.info(message)
            options = replace(options, in_directory=path.is_dir())
        return iter_checked_chunks(self.model, read_source_chunks(self.source, options))

    def _write_output(self, file: BinaryIO, chunks: Iterable[Chunk]) -> Language:
        """Load the pipeline, write the tagged `chunks`, and return the pipeline."""
        options, processes = self.output_options, self.processes or 1
        if processes > 1 and self.uses_gpu:
            raise CrfNerError("`processes` above 1 cannot be combined with `gpu_id`.")
        with load_for_tagging(self.model, -1 if processes > 1 else self.gpu_id) as nlp:
            validate_selection(nlp, options)
            writer = self._create_writer(file)
            is_shared = nlp is self.model
            results = tag_chunks(nlp, options, chunks, processes, is_shared=is_shared)
            self.stats.start_timer()
            with closing(results):
                for result in results:
                    self.stats.add(result.counts, result.errors, result.notes)
                    writer.write(result.rendered)
            self.stats.raise_if_all_skipped()
            writer.close()
        return nlp

    def _create_writer(self, file: BinaryIO) -> Writer | UncertaintySampler:
        writer = WRITERS[self.output_options.to](file, self.output_options.each)
        sample_size = self.output_options.least_sure
        return UncertaintySampler(writer, sample_size) if sample_size else writer

    def _write_labeling_config(self, nlp: Language, tasks_path: Path) -> None:
        labels = dict.fromkeys(self.output_options.labels or get_entity_labels(nlp))
        # Skip the config for a device or pipe, such as /dev/stdout, which has no output
        # directory.
        if labels and tasks_path.is_file() and tasks_path.parent != Path("/dev"):
            config_path = write_labeling_config(tasks_path, labels)
            logger.info(f"Label Studio labeling config: {config_path}")


def _is_file_path(path: object) -> TypeGuard[StrPath]:
    return isinstance(path, str | os.PathLike) and Path(path) != _STANDARD_STREAM


def _open_output(path: Path) -> AbstractContextManager[BinaryIO]:
    if path == _STANDARD_STREAM:
        return nullcontext(sys.stdout.buffer)
    return write_file_atomically(path)
