"""Tables of pretrained vectors as Thinc layers, saved inside the component."""

import random
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError
from thinc.api import Model, Optimizer, Shim

from ..errors import CrfNerError
from ..nn.word_cache import WordCache
from ..runtime.module_state import EMPTY_STATE, ModuleState
from ..runtime.piece_table import PieceTable
from ..runtime.word_table import WordTable
from ..tokens.batch import Batch

# Rows are sorted by frequency. Dropout simulates unknown words, which are rare ones.
_MIN_DROPPED_ROW = 5000
_MAX_CACHED_WORDS = 50_000

type Table = WordTable | PieceTable
# A table layer's input: the words, and their context IDs if the table has found any.
type TableInput = tuple[list[str], NDArray | None]


class TableShim(Shim):
    """Holds a frozen table in host memory, and a cache of decoded vectors."""

    def __init__(self, table_class: type[Table]) -> None:
        super().__init__(None)
        self._table_class = table_class
        self.table: Table | None = None
        self.vector_cache = WordCache[NDArray](_MAX_CACHED_WORDS)

    def finish_update(self, optimizer: Optimizer) -> None:
        pass

    def to_device(self, device_type: str, device_id: int) -> None:
        pass

    def to_bytes(self) -> bytes:
        return self.table.state.to_bytes() if self.table else EMPTY_STATE

    def from_bytes(self, data: bytes) -> Self:
        state = ModuleState.from_bytes(data)
        self.table = self._table_class(state) if state else None
        self.vector_cache.clear()
        return self


def build_word_table(path: str | None = None, dropout: float = 0.1) -> Model:
    """Build `spacy_crf_ner.WordTable.v1`, which maps words to pretrained vectors.

    Args:
        path: The table's file. It is read only at initialization.
        dropout: In training, the probability of zeroing a rare word's own embedding.
    """
    return _build_layer(WordTable, path, partial(_forward_with_dropout, dropout))


def build_piece_table(path: str | None = None) -> Model:
    """Build `spacy_crf_ner.PieceTable.v1`, which maps words of any language to vectors.

    Args:
        path: The table's file. It is read only at initialization.
    """
    return _build_layer(PieceTable, path, _forward)


def _build_layer(
    table_class: type[Table], path: str | None, forward: Callable
) -> Model:
    return Model(
        "word_table",
        forward,
        init=partial(_load_table, path),
        shims=[TableShim(table_class)],
        dims={"nO": None},
    )


def get_word_table(layer: Model) -> Table:
    """Return the table of an initialized or loaded table layer."""
    table = _get_table_shim(layer).table
    assert table is not None
    return table


def find_context_ids(layer: Model, batch: Batch) -> NDArray | None:
    """Return `PieceTable.find_context_ids`, or None for any other table."""
    table = get_word_table(layer)
    return table.find_context_ids(batch) if isinstance(table, PieceTable) else None


def compute_table_vectors(
    layer: Model, words: list[str], context_ids: NDArray | None
) -> NDArray:
    """Return the vectors of `words`, without dropout and without the layer's cache."""
    table = get_word_table(layer)
    return table(words, context_ids) if isinstance(table, PieceTable) else table(words)


def _get_table_shim(layer: Model) -> TableShim:
    (shim,) = layer.shims
    assert isinstance(shim, TableShim)
    return shim


def _load_table(path: str | None, layer: Model, X: None = None, Y: None = None) -> None:
    if not path:
        raise CrfNerError("The word table requires paths.table or paths.pretrained.")
    try:
        _get_table_shim(layer).from_bytes(Path(path).read_bytes())
        layer.set_dim("nO", get_word_table(layer).width, force=True)
    except (SafetensorError, KeyError) as error:
        raise CrfNerError(f"{path} is not a word table ({error!r}).") from None


def _forward(
    layer: Model, inputs: TableInput, is_train: bool
) -> tuple[NDArray, Callable]:
    return compute_table_vectors(layer, *inputs), lambda _: []


def _forward_with_dropout(
    dropout: float, layer: Model, inputs: TableInput, is_train: bool
) -> tuple[NDArray, Callable]:
    table, (words, _) = get_word_table(layer), inputs
    assert isinstance(table, WordTable)
    vectors = np.array(_get_table_shim(layer).vector_cache.look_up(words, table))
    for index, word in enumerate(words if is_train else ()):
        is_sampled = random.random() < dropout
        if is_sampled and (table.find_row(word) or 0) >= _MIN_DROPPED_ROW:
            vectors[index, : table.words.width] = 0
    return vectors, lambda _: []
