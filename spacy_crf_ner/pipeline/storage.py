"""Serializes the component as JSON and safetensors files, without pickle.

`layers.migrations` maps the weight names of earlier formats.
"""

import json
import zlib
from collections.abc import Callable, Sequence
from copy import deepcopy
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
import srsly
from safetensors import SafetensorError
from spacy.vocab import Vocab
from thinc.api import Model, to_numpy

from ..errors import CrfNerError
from ..layers.shim import ModuleShim
from ..layers.vectors import VECTOR_PROBE_ATTRIBUTE
from ..layers.word_table import TableShim
from ..pretrained import resolve_shared_file

FORMAT_VERSION = 3
SETTINGS_FILE = "cfg"
_LAYERS_FILE = "layers.json"
_THINC_FILE = "thinc.safetensors"
_VOCAB_ENTRY = "vocab"

# Every key of the component's `cfg`, as stored in SETTINGS_FILE. Each maps to its value
# for a file from a release that lacked the key.
_DEFAULT_SETTINGS: dict[str, Any] = {
    "scheme": "BILUO",
    "labels": [],
    "levels": 1,
    "is_tied": False,
    "temperature": 1.0,
    "seen_names": [],
    "document_context": False,
}

# Returns the content of the file with the given name.
type FileReader = Callable[[str], bytes]


def complete_settings(settings: dict[str, Any]) -> dict[str, Any]:
    """Return `settings` with a default value for each missing key."""
    return deepcopy(_DEFAULT_SETTINGS) | settings


def save_to_bytes(
    settings: dict[str, Any], model: Model, vocab: Vocab, exclude: Sequence[str]
) -> bytes:
    """Return the component's files as one msgpack message."""
    files = _serialize_files(settings, model, vocab)
    if _VOCAB_ENTRY not in exclude:
        files[_VOCAB_ENTRY] = vocab.to_bytes(exclude=exclude)
    return srsly.msgpack_dumps(files)


def load_from_bytes(
    data: bytes, model: Model, vocab: Vocab, exclude: Sequence[str]
) -> dict[str, Any]:
    """Load `model` and `vocab` from `save_to_bytes` output, and return the settings."""
    files = srsly.msgpack_loads(data)
    if _VOCAB_ENTRY in files and _VOCAB_ENTRY not in exclude:
        vocab.from_bytes(files[_VOCAB_ENTRY], exclude=exclude)
    return _load_files(files.__getitem__, model, vocab, "bytes")


def save_to_directory(
    directory: Path,
    settings: dict[str, Any],
    model: Model,
    vocab: Vocab,
    exclude: Sequence[str],
) -> None:
    """Write the component's files to `directory`, which is created if necessary."""
    directory.mkdir(exist_ok=True)
    for name, content in _serialize_files(settings, model, vocab).items():
        (directory / name).write_bytes(content)
    if _VOCAB_ENTRY not in exclude:
        vocab.to_disk(directory / _VOCAB_ENTRY, exclude=exclude)


def load_from_directory(
    directory: Path, model: Model, vocab: Vocab, exclude: Sequence[str]
) -> dict[str, Any]:
    """Load `model` and `vocab` from `directory`, and return the settings.

    Raises:
        CrfNerError: If a file is missing or corrupt, or has a newer format version.
    """
    if (directory / _VOCAB_ENTRY).exists() and _VOCAB_ENTRY not in exclude:
        vocab.from_disk(directory / _VOCAB_ENTRY, exclude=exclude)
    return _load_files(
        lambda name: resolve_shared_file(directory / name).read_bytes(),
        model,
        vocab,
        str(directory),
    )


def _serialize_files(
    settings: dict[str, Any], model: Model, vocab: Vocab
) -> dict[str, bytes]:
    """Return the content of each file by name."""
    files = _serialize_model(model)
    header = {
        "format_version": FORMAT_VERSION,
        "checksums": {name: zlib.crc32(data) for name, data in files.items()},
        "vectors": _compute_vectors_checksum(model, vocab),
    }
    return {SETTINGS_FILE: json.dumps(header | settings).encode(), **files}


def _serialize_model(model: Model) -> dict[str, bytes]:
    """Split Thinc's state into a layer list, a parameter file and a file per shim."""
    state = model.to_dict()
    files: dict[str, bytes] = {}
    layers, arrays = [], {}
    for index, node in enumerate(model.walk()):
        params, shim_files = state["params"][index], []
        for name, array in params.items():
            if array is not None:
                arrays[f"{index}.{name}"] = np.ascontiguousarray(to_numpy(array))
        for shim_index, shim in enumerate(node.shims):
            if isinstance(shim, ModuleShim | TableShim):
                shim_files.append(f"{node.name}.{index}.safetensors")
            else:
                shim_files.append(f"{index}.{shim_index}.bin")
        files.update(zip(shim_files, state["shims"][index], strict=True))
        attrs = {name: data.hex() for name, data in state["attrs"][index].items()}
        contents = {"attrs": attrs, "params": list(params), "shims": shim_files}
        layers.append(state["nodes"][index] | contents)
    files[_LAYERS_FILE] = json.dumps(layers).encode()
    files[_THINC_FILE] = safetensors.numpy.save(arrays)
    return files


def _compute_vectors_checksum(model: Model, vocab: Vocab) -> list[int] | None:
    """Return the size and CRC-32 of `vocab.vectors`, or None if they are unused."""
    if not any(VECTOR_PROBE_ATTRIBUTE in layer.attrs for layer in model.walk()):
        return None
    vectors = np.ascontiguousarray(to_numpy(vocab.vectors.data))
    return [vectors.size, zlib.crc32(vectors.data)]


def _load_files(
    read_file: FileReader, model: Model, vocab: Vocab, source: str
) -> dict[str, Any]:
    """Load the weights and return the settings. `source` is used in error messages."""
    try:
        settings = json.loads(read_file(SETTINGS_FILE))
        version = settings.pop("format_version")
        if version == 1:
            # Format 1 has no checksums.
            _load_model(read_file, model)
        elif version in (2, FORMAT_VERSION):
            checksums = settings.pop("checksums")
            _load_model(_wrap_checksum_reader(read_file, checksums), model)
            _verify_vectors(settings.pop("vectors"), model, vocab)
        else:
            raise CrfNerError(
                f"Can't load crf_ner from {source}: it has format version {version}, "
                f"and this release reads up to {FORMAT_VERSION}. Upgrade spacy-crf-ner."
            )
    except CrfNerError:
        raise
    except (OSError, LookupError, ValueError, RuntimeError, SafetensorError) as error:
        raise CrfNerError(
            f"Can't load crf_ner from {source}: it is damaged, or doesn't match its "
            f"config ({type(error).__name__}: {error}). Copy or train it again."
        ) from error
    return complete_settings(settings)


def _verify_vectors(expected: list[int] | None, model: Model, vocab: Vocab) -> None:
    actual = _compute_vectors_checksum(model, vocab)
    # Compare checksums only at equal sizes. A different size means that the vectors
    # were excluded or replaced, which inference reports.
    if expected and actual and expected[0] == actual[0] and expected != actual:
        raise ValueError("the word vectors fail their checksum")


def _wrap_checksum_reader(
    read_file: FileReader, checksums: dict[str, int]
) -> FileReader:
    def read_verified_file(name: str) -> bytes:
        if zlib.crc32(data := read_file(name)) != checksums[name]:
            raise ValueError(f"{name} fails its checksum")
        return data

    return read_verified_file


def _load_model(read_file: FileReader, model: Model) -> None:
    layers = json.loads(read_file(_LAYERS_FILE))
    arrays = safetensors.numpy.load(read_file(_THINC_FILE))
    state: dict[str, list] = {"nodes": layers, "attrs": [], "params": [], "shims": []}
    for index, layer in enumerate(layers):
        attrs, params = layer["attrs"].items(), layer["params"]
        state["attrs"].append({name: bytes.fromhex(data) for name, data in attrs})
        state["params"].append({name: arrays.get(f"{index}.{name}") for name in params})
        state["shims"].append([read_file(name) for name in layer["shims"]])
    model.from_dict(state)
