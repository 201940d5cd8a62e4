"""Splits the input into shards, the unit of both scheduling and resumption."""

import hashlib
import pickle
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from ..formats.chunks import Chunk
from ..formats.languages import get_record_text
from ..tokens.languages import sample_passages
from .storage import InputFile

# 256 shards keep a cluster's workers utilized with low scheduling overhead.
_TARGET_SHARD_COUNT = 256
_MIN_SHARD_BYTES, _MAX_SHARD_BYTES = 2**17, 2**23
_SHARDS_PER_GROUP = 8
_MAX_SAMPLE_PASSAGES = 8


class Shard(NamedTuple):
    """Consecutive input rows that one worker tags in one call.

    Attributes:
        position: The index of the shard's file group, and its index in that group.
        key: A hash of the rows and of every setting that affects their output.
        description: The first and last input line, for error messages.
        chunks: The pickled `Chunk`s. Empty if an earlier run completed the shard.
        passages: A sample of the text, for the driver's language check.
    """

    position: tuple[int, int]
    key: str
    description: str
    chunks: list[bytes]
    passages: list[str]


def choose_shard_size(files: Sequence[InputFile]) -> int:
    """Return the target size of a shard, in bytes.

    It is a power of two, so that editing or adding a file rarely changes it.
    """
    exact_size = sum(file.size for file in files) // _TARGET_SHARD_COUNT
    rounded_size = 2 ** exact_size.bit_length() // 2
    return min(max(rounded_size, _MIN_SHARD_BYTES), _MAX_SHARD_BYTES)


def group_files(files: Sequence[InputFile], shard_size: int) -> list[list[InputFile]]:
    """Group consecutive files for one read task, so that small files share a shard."""
    groups: list[list[InputFile]] = []
    remaining_bytes = 0
    for file in files:
        if remaining_bytes <= 0:
            groups.append([])
            remaining_bytes = _SHARDS_PER_GROUP * shard_size
        groups[-1].append(file)
        remaining_bytes -= file.size
    return groups


def iter_shards(
    chunks: Iterable[Chunk], group_index: int, shard_size: int, settings_checksum: bytes
) -> Iterator[Shard]:
    """Yield the shards of one file group. There is always at least one.

    Args:
        chunks: The parsed contents of the group's files.
        group_index: The index of the group in the result of `group_files`.
        shard_size: The size of the pickled chunks at which a shard ends, in bytes.
        settings_checksum: A hash of the pipeline and the options, for the shard keys.
    """
    batches = _batch_chunks(chunks, shard_size)
    for index, (description, pickles, texts) in enumerate(batches):
        digest = hashlib.sha256(settings_checksum)
        for data in pickles:
            digest.update(data)
        key, passages = (
            digest.hexdigest()[:32],
            sample_passages(texts, _MAX_SAMPLE_PASSAGES),
        )
        yield Shard((group_index, index), key, description, pickles, passages)


def _batch_chunks(
    chunks: Iterable[Chunk], shard_size: int
) -> Iterator[tuple[str, list[bytes], list[str]]]:
    """Yield the description, the pickled chunks and the texts of each shard."""
    pickles: list[bytes] = []
    texts: list[str] = []
    first_line = last_line = ""
    remaining_bytes = shard_size
    for chunk in chunks:
        if chunk.records:
            if first_line and remaining_bytes <= 0:
                yield f"{first_line} to {last_line}", pickles, texts
                pickles, texts, first_line, remaining_bytes = [], [], "", shard_size
            chunk_first_line, last_line = (
                f"{chunk.get_file_name(record)}:{record.line}"
                for record in (chunk.records[0], chunk.records[-1])
            )
            first_line = first_line or chunk_first_line
            texts += map(get_record_text, chunk.records)
        pickles.append(pickle.dumps(chunk))
        remaining_bytes -= len(pickles[-1])
    yield f"{first_line} to {last_line}", pickles, texts
