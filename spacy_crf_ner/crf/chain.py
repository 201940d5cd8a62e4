"""A linear-chain CRF over a batch of unpadded sequences."""

import heapq
from collections.abc import Callable
from functools import cached_property
from itertools import count, pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..jit.alignment import allocate_aligned
from .transitions import Transitions, get_trellis_width, import_kernels

# The token count times the tag count at which three trellises fit in an L2 cache.
_GROUP_ELEMENTS = 32_000


class _BackwardPass(NamedTuple):
    """The outputs of the backward recursion, as `kernels` describes them."""

    log_partition: NDArray
    emitted_beta: NDArray
    beta: NDArray
    is_log_space: bool


class LinearChainDistribution:
    """The distribution over the tag paths of each sequence in a batch.

    Results are computed on first use, and cached. A score of -inf makes a tag or a
    transition impossible.

    Args:
        emissions: (token_count, tag_count), the scores of all sequences, concatenated.
        offsets: (sequence_count + 1,), the start of each sequence, then `token_count`.
        transitions: The scores that `Transitions` takes, or an instance of it, which
            lets several distributions share its cached layouts.

    Raises:
        ValueError: If the shapes of the arguments are inconsistent.
    """

    def __init__(
        self, emissions: NDArray, offsets: NDArray, transitions: NDArray | Transitions
    ) -> None:
        if not isinstance(transitions, Transitions):
            transitions = Transitions(transitions)
        # Validate the shapes here, because the Numba kernels do no bounds checking.
        size = emissions.shape[1] + 1
        if transitions.scores.shape != (size, size) or offsets[-1] != len(emissions):
            raise ValueError(
                f"emissions of shape {emissions.shape} need transitions of shape "
                f"{(size, size)} and offsets that end at {len(emissions)}, not "
                f"{transitions.scores.shape} and {offsets[-1]}"
            )
        self.emissions = np.ascontiguousarray(emissions)
        self.offsets = np.ascontiguousarray(offsets, np.int64)
        self.transitions = transitions
        self._revised_path: NDArray | None = None

    def constrain(self, allowed: NDArray) -> LinearChainDistribution:
        """Restrict the paths to `allowed`, a (token_count, tag_count) mask."""
        emissions = np.where(allowed, self.emissions, -np.inf)
        return LinearChainDistribution(emissions, self.offsets, self.transitions)

    def apply_temperature(self, temperature: float) -> LinearChainDistribution:
        """Divide every score by `temperature`, which keeps the ranking of paths."""
        transitions = self.transitions.apply_temperature(temperature)
        return LinearChainDistribution(
            self.emissions / temperature, self.offsets, transitions
        )

    @cached_property
    def is_boundary(self) -> NDArray:
        """(token_count + 1,), whether a sequence starts or ends before each token."""
        is_boundary = np.zeros(len(self.emissions) + 1, bool)
        is_boundary[self.offsets] = True
        return is_boundary

    def _allocate_trellis(self) -> NDArray:
        token_count, tag_count = self.emissions.shape
        return allocate_aligned(token_count, get_trellis_width(tag_count), np.float64)

    @cached_property
    def _backward_pass(self) -> _BackwardPass:
        """The scaled backward recursion, with a log-space fallback on underflow."""
        inputs, weights = (self.emissions, self.offsets), self.transitions.weights
        emitted_beta, beta = self._allocate_trellis(), self._allocate_trellis()
        log_partition = np.zeros(len(self.offsets) - 1)
        outputs = emitted_beta, beta, log_partition
        is_log_space = not weights or not import_kernels().run_backward(
            *inputs, weights.matrix, weights.shift, *weights.backward, *outputs
        )
        if is_log_space:
            scores = self.transitions.scores
            import_kernels("log_space").run_backward(*inputs, scores, *outputs)
        return _BackwardPass(log_partition, emitted_beta, beta, is_log_space)

    @property
    def log_partition(self) -> NDArray:
        """(sequence_count,), log Z of each sequence, or -inf with no legal path."""
        return self._backward_pass.log_partition

    @cached_property
    def _forward_pass(self) -> tuple:
        """The argument tuple of `run_forward`, ending in the computed `alpha`."""
        weights, backward = self.transitions.weights, self._backward_pass
        assert weights
        trellises = backward.emitted_beta, backward.beta, self._allocate_trellis()
        arguments = self.offsets, weights.matrix, *weights.forward, *trellises
        import_kernels().run_forward(*arguments)
        return arguments

    def _accumulate_expected_counts(
        self, factors: NDArray, d_emissions: NDArray, d_transitions: NDArray
    ) -> None:
        """Add the gradient of `(factors * log_partition).sum()` to two arrays.

        Args:
            factors: (sequence_count,).
            d_emissions: (token_count, tag_count).
            d_transitions: (tag_count + 1, tag_count + 1), float64.
        """
        log_partition, emitted_beta, beta, is_log_space = self._backward_pass
        assert is_log_space or not self.transitions.is_approximate
        outputs = factors, d_emissions, d_transitions
        if is_log_space:
            scores = self.transitions.scores
            import_kernels("log_space").accumulate_expected_counts(
                self.offsets, scores, emitted_beta, beta, log_partition, *outputs
            )
            self.transitions.backpropagate_tying(d_transitions)
        else:
            import_kernels().accumulate_expected_counts(*self._forward_pass, *outputs)

    @cached_property
    def marginals(self) -> NDArray:
        """(token_count, tag_count), the probability of each tag at each token."""
        if self._backward_pass.is_log_space:
            marginals = np.zeros(self.emissions.shape)
            factors = np.ones(len(self.offsets) - 1)
            counts = np.zeros_like(self.transitions.scores)
            self._accumulate_expected_counts(factors, marginals, counts)
            return marginals
        alpha, beta = self._forward_pass[-1], self._backward_pass.beta
        tag_count = self.transitions.tag_count
        return alpha[:, :tag_count] * beta[:, :tag_count]

    def compute_loss(self, gold: LinearChainDistribution) -> NDArray:
        """Compute the negative log marginal likelihood of the paths in `gold`.

        Args:
            gold: This distribution, constrained to the full or partial annotation.

        Returns:
            (sequence_count,).
        """
        return np.maximum(self.log_partition - gold.log_partition, 0.0)

    def compute_loss_gradient(
        self, gold: LinearChainDistribution, factors: NDArray | None = None
    ) -> tuple[NDArray, NDArray]:
        """Compute the gradient of the sum of the losses for `gold`.

        Args:
            gold: The distribution whose expected counts are subtracted.
            factors: (sequence_count,), the weight of each loss. Defaults to ones.

        Returns:
            The gradients for the emissions and for the transition scores.
        """
        if factors is None:
            factors = np.ones(len(self.offsets) - 1)
        d_emissions = np.zeros_like(self.emissions)
        d_transitions = np.zeros_like(self.transitions.scores)
        self._accumulate_expected_counts(factors, d_emissions, d_transitions)
        gold._accumulate_expected_counts(-factors, d_emissions, d_transitions)
        return d_emissions, d_transitions

    @cached_property
    def _group_bounds(self) -> list[int]:
        """The first sequence of each group, then the sequence count.

        Running all passes over one group before the next keeps its trellises in the CPU
        cache. A group exceeds `_GROUP_ELEMENTS` only by the size of its last sequence.
        """
        token_count, tag_count = self.emissions.shape
        sequence_count = len(self.offsets) - 1
        if self.emissions.size <= _GROUP_ELEMENTS:
            return [0, sequence_count]
        tokens = np.arange(0, token_count, max(_GROUP_ELEMENTS // tag_count, 1))
        return sorted({*self.offsets.searchsorted(tokens).tolist(), sequence_count})

    def _run_viterbi(self) -> tuple[NDArray, NDArray]:
        """Return the best prefix score of each token and tag, and the best paths."""
        kernels, transitions = import_kernels(), self.transitions
        viterbi_scores = self._allocate_trellis()
        tags = np.empty(len(self.emissions), np.int64)
        arguments = transitions.scores, *transitions.sparse_scores, viterbi_scores
        for first, last in pairwise(self._group_bounds):
            offsets = self.offsets[first : last + 1]
            kernels.compute_viterbi_scores(self.emissions, offsets, *arguments)
            kernels.backtrack(
                viterbi_scores,
                offsets,
                transitions.transposed,
                transitions.tag_count,
                tags,
            )
        return viterbi_scores, tags

    def viterbi_decode(self) -> NDArray:
        """Return the most probable path of each sequence: (token_count,) tags."""
        if self._revised_path is not None:
            return self._revised_path
        return self._run_viterbi()[1]

    def revise_emissions(self, revise: Callable[[NDArray, NDArray], None]) -> None:
        """Let `revise` modify `emissions` in place, given their Viterbi path.

        Only the tokens near a modified row are decoded again. Call this before any
        other query, because cached results are not recomputed.

        Args:
            revise: Takes the path and a (token_count,) mask, in which it marks each row
                that it modifies. It must only add finite values.
        """
        (viterbi_scores, path), transitions = self._run_viterbi(), self.transitions
        is_changed = np.zeros(len(path), bool)
        revise(path, is_changed)
        if np.count_nonzero(is_changed):
            import_kernels().update_viterbi_path(
                self.emissions,
                self.offsets,
                transitions.scores,
                *transitions.sparse_scores,
                transitions.transposed,
                is_changed,
                np.empty(transitions.tag_count),
                viterbi_scores,
                path,
            )
        self._revised_path = path

    def compute_span_marginals(
        self, starts: NDArray, ends: NDArray, span_tags: NDArray
    ) -> NDArray:
        """Compute the probability that each token range is exactly one tagged span.

        Args:
            starts, ends: (span_count,), token indices. `ends` is exclusive.
            span_tags: (span_count, 4), the tag of a one-token span, then the first,
                middle and last tags of a longer one. A path doesn't count if the middle
                tag follows the range, because the span then continues.

        Returns:
            (span_count,).
        """
        if len(self._group_bounds) > 2 and "_backward_pass" not in vars(self):
            return self._compute_span_marginals_by_group(starts, ends, span_tags)
        return self._compute_span_marginals(starts, ends, span_tags)

    def _compute_span_marginals_by_group(
        self, starts: NDArray, ends: NDArray, span_tags: NDArray
    ) -> NDArray:
        """Discard each group's trellises after use, so that their memory is reused."""
        probabilities, order = np.empty(len(starts)), starts.argsort(kind="stable")
        span_bounds = starts[order].searchsorted(self.offsets[self._group_bounds])
        for (first, last), (first_span, last_span) in zip(
            pairwise(self._group_bounds), pairwise(span_bounds.tolist()), strict=True
        ):
            offsets, spans = self.offsets[first : last + 1], order[first_span:last_span]
            start, end = offsets[0], offsets[-1]
            group = LinearChainDistribution(
                self.emissions[start:end], offsets - start, self.transitions
            )
            probabilities[spans] = group._compute_span_marginals(
                starts[spans] - start, ends[spans] - start, span_tags[spans]
            )
        return probabilities

    def _compute_span_marginals(
        self, starts: NDArray, ends: NDArray, span_tags: NDArray
    ) -> NDArray:
        probabilities = np.empty(len(starts))
        if len(starts):
            _, emitted_beta, beta, is_log_space = self._backward_pass
            matrix = self.transitions.scores if is_log_space else self._forward_pass[1]
            alpha = self.marginals if is_log_space else self._forward_pass[-1]
            trellises, spans = (emitted_beta, beta, alpha), (starts, ends, span_tags)
            import_kernels().compute_span_marginals(
                self.is_boundary,
                matrix,
                *trellises,
                is_log_space,
                *spans,
                probabilities,
            )
        return probabilities

    def decode_nbest(self, k: int) -> list[tuple[float, NDArray]]:
        """Find the `k` most probable paths of a distribution over a single sequence.

        This is a best-first search over deviations. Each path shares a suffix with a
        better path, deviates from it at one token, and has the Viterbi prefix before
        that token, so the Viterbi scores give the exact cost of every deviation.

        Returns:
            Up to `k` pairs of a probability and a path, most probable first.
        """
        (length,) = np.diff(self.offsets)
        if length == 0:
            return [(1.0, np.empty(0, np.int64))][:k]
        kernels, transitions = import_kernels(), self.transitions
        boundary = tag_count = transitions.tag_count
        viterbi_scores, _ = self._run_viterbi()
        paths: list[tuple[float, NDArray]] = []
        tie_breaker = count()
        # Each heap entry is (cost, tie_breaker, parent path, token index, tag at that
        # token).
        deviations: list[tuple] = [
            (0.0, next(tie_breaker), np.full(length + 1, boundary), length, boundary)
        ]
        while deviations and len(paths) < k:
            cost, _, path, token, tag = heapq.heappop(deviations)
            path = path.copy()
            path[token] = tag
            prefix = np.array([0, token])
            kernels.backtrack(viterbi_scores, prefix, transitions.transposed, tag, path)
            score = kernels.compute_path_score(
                self.emissions, transitions.scores, path, 0, length
            )
            probability = np.exp(min(score - self.log_partition[0], 0.0))
            paths.append((float(probability), path[:-1]))

            next_transitions = transitions.transposed[path[1 : token + 1], :tag_count]
            prefix_scores = viterbi_scores[:token, :tag_count] + next_transitions
            path_entries = np.arange(token), path[:token]
            costs = prefix_scores[path_entries][:, None] - prefix_scores
            costs[path_entries] = np.inf
            limit = min(k - len(paths), costs.size)
            for index in np.argpartition(costs, limit - 1, axis=None)[:limit]:
                if np.isfinite(extra_cost := costs.flat[index]):
                    priority = cost + extra_cost, next(tie_breaker)
                    deviation = *priority, path, *divmod(index, tag_count)
                    heapq.heappush(deviations, deviation)
        # Rounding error in the Viterbi scores can swap paths that are nearly tied.
        return sorted(paths, key=lambda pair: -pair[0])
