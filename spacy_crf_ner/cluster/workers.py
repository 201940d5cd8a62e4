"""Distributes a pipeline to Ray's workers, each of which loads it once."""

import gc
import hashlib
from typing import Any, NamedTuple

import spacy
from spacy.language import Language
from thinc.api import Config

from ..execution.loading import PipelineSource, get_threshold_overrides, load_pipeline
from ..execution.process_setup import raise_collection_threshold
from ..extras import import_extra
from ..formats.chunks import Chunk
from ..formats.record import Record
from ..formats.writers import TaggedRecord, get_entity_fields, rename_conflicting_fields
from ..formats.writers.parquet import get_entities_type
from ..nn.threads import use_one_thread
from ..tagging.stream import ChunkTagger


class PipelineHandle(NamedTuple):
    """A pipeline in Ray's object store, from which each node fetches it once.

    Attributes:
        config: The pipeline's config, without interpolation.
        data_reference: The `ray.ObjectRef` of `nlp.to_bytes()`.
        checksum: The SHA-256 hash of the config and the data.
    """

    config: str
    data_reference: Any
    checksum: str

    def load_pipeline(self) -> Language:
        """Load the pipeline in a worker, on the worker's GPU if it reserved one."""
        ray = import_extra("ray", "ray")
        use_one_thread()
        if ray.get_gpu_ids():
            spacy.require_gpu()
        config = Config().from_str(self.config, interpolate=False)
        nlp = spacy.util.load_model_from_config(config)
        nlp.from_bytes(ray.get(self.data_reference))
        gc.freeze()
        raise_collection_threshold()
        return nlp


def ship(pipeline: PipelineSource) -> PipelineHandle:
    """Put a pipeline in Ray's object store, so that workers need no shared disk.

    Args:
        pipeline: A `Language`, or the path or name of a pipeline to load.

    Returns:
        The value for the `shipment` argument of `EntityTagger`.

    Raises:
        CrfNerError: If `pipeline` cannot be loaded.
    """
    nlp = pipeline if isinstance(pipeline, Language) else load_pipeline(pipeline)
    config, data = _serialize_config(nlp), nlp.to_bytes()
    (digest := hashlib.sha256(config.encode())).update(data)
    data_reference = import_extra("ray", "ray").put(data)
    return PipelineHandle(config, data_reference, digest.hexdigest())


def _serialize_config(nlp: Language) -> str:
    config = nlp.config.copy()
    for name, threshold in get_threshold_overrides(nlp).items():
        spacy.util.set_dot_to_object(config, name, threshold)
    return config.to_str(interpolate=False)


class EntityTagger:
    """A `Dataset.map_batches` class that adds `entities` and `tagging_error` columns.

    A row that cannot be tagged is kept, with null `entities` and the reason in
    `tagging_error`.

    Args:
        shipment: The result of `ship`.
        text_column: The name of the column to tag.
    """

    def __init__(self, shipment: PipelineHandle, text_column: str = "text") -> None:
        self._tagger = ChunkTagger(shipment.load_pipeline(), _render_indexed_entities)
        self._text_column = text_column

    def __call__(self, batch: Any) -> Any:
        """Return `batch` as a `pyarrow.Table` with the two new columns."""
        arrow = import_extra("pyarrow", "ray")
        table = batch if isinstance(batch, arrow.Table) else arrow.table(batch)
        entities, errors = self._tag_values(table[self._text_column].to_pylist())
        for name, column in (
            ("entities", arrow.array(entities, get_entities_type())),
            ("tagging_error", arrow.array(errors, arrow.string())),
        ):
            column_names = rename_conflicting_fields(table.column_names, [name])
            table = table.rename_columns(column_names).append_column(name, column)
        return table

    def _tag_values(self, values: list[Any]) -> tuple[list[Any], list[str | None]]:
        """Return (entities, None) or (None, error message) for each value."""
        records = [
            Record(index, value)
            for index, value in enumerate(values)
            if isinstance(value, str)
        ]
        rendered, errors, *_ = self._tagger(Chunk("", records=records))
        entities = dict(rendered)
        reasons = {error.line: error.reason for error in errors}
        type_error = f"The value of {self._text_column!r} must be a string."
        indices = range(len(values))
        return (
            [entities.get(i) for i in indices],
            [None if i in entities else reasons.get(i, type_error) for i in indices],
        )


def _render_indexed_entities(tagged: TaggedRecord) -> tuple[int, list[dict[str, Any]]]:
    return tagged.record.line, get_entity_fields(tagged)
