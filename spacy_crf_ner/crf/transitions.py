"""A CRF's transition matrix, in the block-sparse layouts that the kernels read."""

from functools import cache, cached_property
from importlib import import_module
from types import ModuleType
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..jit.alignment import allocate_aligned
from ..jit.constants import LANE_COUNT

# A product of three weights of at least 1e-100 is still a normal float64.
MIN_SAFE_WEIGHT = 1e-100
MIN_SAFE_SCORE = float(np.log(MIN_SAFE_WEIGHT))
# With fewer tags, the mispredicted branches of pruning cost more than the skipped rows.
MIN_PRUNED_TAG_COUNT = 128
# A sum omits a term that is below this fraction of its term for tag 0.
PRUNING_TOLERANCE = 1e-6


@cache
def import_kernels(name: str = "kernels") -> ModuleType:
    """Import a kernel module of this package on first use: Numba is slow to load."""
    return import_module(f".{name}", __package__)


def get_trellis_width(tag_count: int) -> int:
    """Round `tag_count` up to whole SIMD vectors, which the kernels read and write."""
    return -(-tag_count // LANE_COUNT) * LANE_COUNT


class BlockSparseMatrix(NamedTuple):
    """The transitions between tags, without those that are illegal or tied.

    Without tying, the columns that are legal in row 0 form a dense submatrix, whose
    size is quadratic in the number of labels. With pruning, a product skips each of its
    rows that is negligible beside row 0, which is usually that of the most likely tag.

    Attributes:
        values, rows, bounds: The stored blocks, as `jit.block_sparse` describes them.
        tied_terms: (tag_count,), the score or weight of each column relative to column
            0, which gives the tied transitions into it. Empty without tying.
        dense_rows: (tag_count, width), the dense submatrix, which the blocks then omit.
            Its other columns are illegal. Empty without pruning.
        row_gains: (tag_count,), the maximum score or weight of each row of `dense_rows`
            relative to row 0. Empty without pruning.
    """

    values: NDArray
    rows: NDArray
    bounds: NDArray
    tied_terms: NDArray
    dense_rows: NDArray
    row_gains: NDArray


class TransitionWeights(NamedTuple):
    """The transitions in probability space.

    Attributes:
        matrix: `exp(scores - shift)`.
        shift: The maximum score.
        forward, backward: The block-sparse forms of `matrix` and of its transpose.
    """

    matrix: NDArray
    shift: float
    forward: BlockSparseMatrix
    backward: BlockSparseMatrix


class Transitions:
    """Transition scores, and the layouts derived from them, computed on first use.

    Args:
        scores: (tag_count + 1, tag_count + 1), the score of the column's tag following
            the row's. The last row has the start scores, and the last column the end
            scores. A score of -inf makes a transition illegal.
        is_tied: Whether to replace `scores[a, b]` by `scores[a, 0] + scores[0, b] -
            scores[0, 0]` wherever tag 0 may stand between `a` and `b`. A time step
            of a tag scheme then takes linear time in `tag_count`, not quadratic.
        allow_approximation: Whether probabilities may be computed with pruning. Their
            relative error per token is then below `tag_count * PRUNING_TOLERANCE`, and
            there is no gradient. Pruning never changes the Viterbi path.
    """

    def __init__(
        self, scores: NDArray, is_tied: bool = False, allow_approximation: bool = False
    ) -> None:
        self.scores = np.array(scores, np.float64, order="C")
        self.tag_count, self.is_tied = len(scores) - 1, is_tied
        self._can_prune = not is_tied and self.tag_count >= MIN_PRUNED_TAG_COUNT
        self.is_approximate = allow_approximation and self._can_prune
        if is_tied:
            inner = self.scores[:-1, :-1]
            tied_scores = inner[1:, :1] + (inner[0, 1:] - inner[0, 0])
            np.copyto(inner[1:, 1:], tied_scores, where=tied_scores > -np.inf)

    def apply_temperature(self, temperature: float) -> Transitions:
        """Return these transitions with every score divided by `temperature`."""
        return Transitions(self.scores / temperature, self.is_tied, self.is_approximate)

    def backpropagate_tying(self, gradient: NDArray) -> None:
        """Move the gradient of tied entries to the scores that define them, in place.

        Only the log-space kernels need this. The scaled kernel never forms the dense
        gradient, which takes quadratic time in `tag_count`: 1.8 times as long at 265
        tags.
        """
        if self.is_tied:
            is_legal = self.scores[:-1, :-1] > -np.inf
            d_tied = gradient[1:-1, 1:-1] * (is_legal[1:, :1] & is_legal[0, 1:])
            gradient[1:-1, 1:-1] -= d_tied
            gradient[1:-1, 0] += d_tied.sum(axis=1)
            gradient[0, 1:-1] += d_tied.sum(axis=0)
            gradient[0, 0] -= d_tied.sum()

    def _pack_blocks(
        self, matrix: NDArray, illegal_value: float, transpose: bool, prune: bool
    ) -> BlockSparseMatrix:
        pack_blocks = import_kernels("transition_kernels").pack_blocks
        if not prune:
            arrays = pack_blocks(matrix, illegal_value, transpose, self.is_tied)
            return BlockSparseMatrix(*arrays)
        remainder = (matrix.T if transpose else matrix).copy()
        (columns,) = (remainder[0, :-1] != illegal_value).nonzero()
        dense = remainder[:-1, columns]
        remainder[:-1, columns] = illegal_value
        width = get_trellis_width(columns.max(initial=-1) + 1)
        dense_rows = allocate_aligned(self.tag_count, width, np.float64)
        dense_rows.fill(illegal_value)
        dense_rows[:, columns] = dense
        gains = dense / dense[0] if illegal_value == 0.0 else dense - dense[0]
        return self._pack_blocks(remainder, illegal_value, False, False)._replace(
            dense_rows=dense_rows, row_gains=gains.max(axis=1, initial=illegal_value)
        )

    @cached_property
    def transposed(self) -> NDArray:
        """A C-contiguous copy of `scores.T`."""
        return self.scores.T.copy()

    @cached_property
    def sparse_scores(self) -> BlockSparseMatrix:
        """The block-sparse form of `scores`, for the Viterbi algorithm."""
        return self._pack_blocks(self.scores, -np.inf, False, self._can_prune)

    @cached_property
    def weights(self) -> TransitionWeights | None:
        """The transition weights, or None if a legal one is < `MIN_SAFE_WEIGHT`."""
        kernels = import_kernels("transition_kernels")
        matrix, shift, is_safe = kernels.compute_weights(self.scores)
        if not is_safe:
            return None
        forward = self._pack_blocks(matrix, 0.0, False, self.is_approximate)
        backward = self._pack_blocks(matrix, 0.0, True, self.is_approximate)
        return TransitionWeights(matrix, shift, forward, backward)
