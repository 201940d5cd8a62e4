"""The driver of a tagging job on Ray.

Tasks read the input files into shards, and actors tag and save the shards. The driver
receives only each shard's manifest, unless no other node can write to the output
directory. It then receives the shard's rows as well.
"""

import hashlib
import logging
import os
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import replace
from functools import partial
from math import ceil
from pathlib import Path
from typing import Any

from spacy.language import Language

from ..about import __version__
from ..errors import CrfNerError, InputError
from ..execution.loading import PipelineSource, find_pretrained_source, load_pipeline
from ..files import StrPath
from ..formats.record import OutputFormat, OutputOptions, ReaderOptions
from ..pipeline.language_monitor import LanguageMonitor
from ..tagging.selection import validate_selection
from ..tagging.stats import TaggingStats
from .output import OutputDirectory, ShardManifest, map_in_threads
from .retries import RetryLimiter
from .schemas import cast_shard, merge_schemas, read_schema
from .session import LOCAL_ADDRESS, connect_to_ray
from .shards import choose_shard_size, group_files
from .storage import InputFile, Location, list_input_files
from .tasks import ShardWorker, iter_results, pack_row, read_shards, run_task
from .workers import PipelineHandle, ship

logger = logging.getLogger(__name__)

_PREFETCH_BYTES_PER_WORKER = 2**25


def run_ray_tagging_job(
    model: PipelineSource,
    source: StrPath,
    output: StrPath,
    reader_options: ReaderOptions,
    output_options: OutputOptions,
    stats: TaggingStats,
    *,
    address: str,
    workers: int | None,
    on_gpus: bool,
) -> None:
    """Tag `source` on a Ray cluster, and publish the shards in `output`.

    Args:
        model: The pipeline, which only the driver needs to be able to read.
        source: The path or URI of the input file or directory.
        output: The path or URI of the output directory.
        reader_options: How to parse the input files.
        output_options: The output format, which must be JSONL or Parquet.
        stats: Receives each shard's counts, errors and log messages.
        address: The head node's HOST:PORT, "auto", or "local" to start Ray.
        workers: The maximum number of actors. None means one per CPU or GPU.
        on_gpus: Whether each actor reserves a GPU instead of a CPU.

    Raises:
        CrfNerError: If the cluster is unreachable, `output` contains unrelated files,
            or a shard fails.
    """
    if output_options.to not in (OutputFormat.jsonl, OutputFormat.parquet):
        raise CrfNerError("With `ray`, `to` must be jsonl or parquet.")
    source_location = Location.from_path_or_uri(source)
    files = list_input_files(source_location)
    is_directory = not source_location.get_info().is_file
    reader_options = replace(reader_options, in_directory=is_directory)
    directory = OutputDirectory(Location.from_path_or_uri(output), files)
    nlp = model if isinstance(model, Language) else load_pipeline(model)
    validate_selection(nlp, output_options)
    with connect_to_ray(address, workers) as ray:
        is_single_node = address == LOCAL_ADDRESS
        job = _TaggingJob(ray, directory, workers, on_gpus, is_single_node)
        logger.info(f"Device: Ray's {'GPUs' if on_gpus else 'CPUs'}.")
        stats.start_timer()
        monitor = LanguageMonitor.create(find_pretrained_source(model))
        manifests = job.tag_files(
            ship(nlp), files, reader_options, output_options, stats, monitor
        )
        if monitor and monitor.is_mostly_foreign:
            logger.warning(monitor.message)
        stats.raise_if_all_skipped()
        # If there are no rows, one empty shard keeps the directory readable.
        manifests = [m for m in manifests if m.row_count] or manifests[:1]
        directory.validate_shards(manifests)
        if output_options.to == OutputFormat.parquet:
            manifests = job.unify_schemas(manifests)
        directory.publish_shards(manifests, output_options.to)


class _TaggingJob:
    """Builds and runs the Ray datasets of one `run_ray_tagging_job` call."""

    def __init__(
        self,
        ray: Any,
        directory: OutputDirectory,
        max_workers: int | None,
        on_gpus: bool,
        is_single_node: bool,
    ) -> None:
        resource = "GPU" if on_gpus else "CPU"
        if not (available := int(ray.cluster_resources().get(resource, 0))):
            raise CrfNerError(f"The Ray cluster has no {resource} resources.")
        logging.getLogger("ray.data").setLevel(logging.ERROR)
        self._ray, self._directory, self._on_gpus = ray, directory, on_gpus
        self._worker_count = min(max_workers or available, available)
        self._driver_node = {"ray.io/node-id": ray.get_runtime_context().get_node_id()}
        self._workers_can_write = is_single_node or directory.location.is_shared

    def tag_files(
        self,
        pipeline: PipelineHandle,
        files: Sequence[InputFile],
        reader_options: ReaderOptions,
        output_options: OutputOptions,
        stats: TaggingStats,
        monitor: LanguageMonitor | None,
    ) -> list[ShardManifest]:
        """Tag the shards that no earlier run completed.

        `stats` and `monitor` observe every shard, including the reused ones.

        Returns:
            The manifests of all shards, including the reused ones, in input order.
        """
        completed = self._directory.prepare_run()
        dataset = self._build_tagging_dataset(
            pipeline, files, reader_options, output_options, set(completed)
        )
        manifests = {}
        for shard, manifest, data in iter_results(dataset):
            if data is not None:
                self._directory.staging.save_shard(manifest, data)
            manifests[shard.position] = manifest = manifest or completed[shard.key]
            errors = [InputError(*error) for error in manifest.errors]
            # The words of a reused shard must not count towards this run's throughput.
            counts = manifest.counts | ({"words": 0} if shard.key in completed else {})
            stats.add(counts, errors, manifest.messages)
            if monitor:
                monitor.observe_texts(shard.passages)
        if reused_count := sum(m.key in completed for m in manifests.values()):
            logger.info(
                f"Reused {reused_count:,} of {len(manifests):,} shards from an "
                "earlier run."
            )
        return [manifests[position] for position in sorted(manifests)]

    def unify_schemas(self, manifests: list[ShardManifest]) -> list[ShardManifest]:
        """Cast all Parquet shards to one schema, and return their new manifests."""
        files = {m.key: self._directory.locate_shard(m.key) for m in manifests}
        schemas = dict(
            zip(files, map_in_threads(read_schema, files.values()), strict=True)
        )
        staging = self._directory.staging.directory
        string_columns: set[str] = set()
        while True:
            schema = merge_schemas(dict.fromkeys(schemas.values()), string_columns)
            # A cast shard gets a new key, because its schema depends on other shards,
            # which a later run may not have.
            new_keys = {
                key: f"{key}-unified" for key in files if schemas[key] != schema
            }
            if not new_keys:
                return manifests
            calls = [
                (files[old], staging / new, schema) for old, new in new_keys.items()
            ]
            dataset = self._build_task_dataset(cast_shard, calls, staging)
            if not (uncastable_columns := set(iter_results(dataset))):
                return [m._replace(key=new_keys.get(m.key, m.key)) for m in manifests]
            string_columns |= uncastable_columns

    def _build_tagging_dataset(
        self,
        pipeline: PipelineHandle,
        files: Sequence[InputFile],
        reader_options: ReaderOptions,
        output_options: OutputOptions,
        completed_keys: Collection[str],
    ) -> Any:
        """Return a lazy dataset with the `ShardWorker` result of each shard."""
        shard_size = choose_shard_size(files)
        retry_limiter = RetryLimiter(self._ray, self._driver_node)
        # `settings` must include every value that affects the output. Otherwise a later
        # run reuses stale shards.
        settings = __version__, pipeline.checksum, reader_options, output_options
        read_group = partial(
            read_shards,
            working_directory=Path.cwd(),
            options=reader_options,
            shard_size=shard_size,
            settings_checksum=hashlib.sha256(repr(settings).encode()).digest(),
            completed_keys=completed_keys,
            retry_limiter=retry_limiter,
        )
        groups = enumerate(group_files(files, shard_size))
        shards = self._build_task_dataset(
            read_group, groups, files[0].location, shard_size
        )
        staging = self._directory.staging if self._workers_can_write else None
        return shards.map(
            ShardWorker,
            fn_constructor_args=(retry_limiter, staging, pipeline, output_options),
            compute=self._ray.data.ActorPoolStrategy(
                min_size=1, max_size=self._worker_count, initial_size=self._worker_count
            ),
            num_cpus=0 if self._on_gpus else 1,
            num_gpus=int(self._on_gpus),
        )

    def _build_task_dataset(
        self,
        function: Callable[..., Iterable],
        calls: Iterable[tuple],
        location: Location,
        block_size: int = 2**20,
    ) -> Any:
        """Return a lazy dataset of the values that `function` yields.

        Args:
            function: The function that each task calls.
            calls: The positional arguments of each task.
            location: The storage that the tasks access. If it is not shared, they run
                on the driver's node.
            block_size: The approximate size of one value, in bytes.
        """
        rows = [pack_row(arguments) for arguments in calls]
        dataset = self._ray.data.from_items(rows, override_num_blocks=len(rows))
        # `dataset.context` is a copy, so the caller's other datasets keep their
        # settings.
        context = dataset.context
        context.enable_progress_bars = context.print_on_execution_start = False
        context.target_max_block_size = block_size // 2
        # Limit prefetching, or the read tasks would fill Ray's object store.
        prefetch_bytes = max(_PREFETCH_BYTES_PER_WORKER, 8 * block_size)
        context.execution_options.resource_limits = (
            self._ray.data.ExecutionResources.for_limits(
                object_store_memory=self._worker_count * prefetch_bytes
            )
        )
        concurrency = ceil(self._worker_count / 2)
        if not location.is_shared:
            concurrency = min(concurrency, os.process_cpu_count() or 1)
        return dataset.flat_map(
            run_task,
            fn_args=(function,),
            compute=self._ray.data.TaskPoolStrategy(concurrency),
            # The actors reserve all CPUs, so the tasks must reserve none.
            num_cpus=0,
            label_selector=None if location.is_shared else self._driver_node,
        )
