"""The scaled forward-backward algorithm and the Viterbi algorithm, as Numba kernels.

Import this lazily: Numba is slow to load. The kernels don't check bounds. They write
into arrays that the caller allocates, because Numba is slow to compile allocation.

The backward recursion runs first, and is the only one that can underflow, because the
forward recursion then multiplies true probabilities. If a weight leaves the safe range,
the caller uses `log_space` instead.

The kernels share these parameters:
    emissions: (token_count, tag_count), the scores of all sequences, concatenated.
    offsets: (sequence_count + 1,). Sequence `s` has rows `offsets[s]:offsets[s + 1]`.
    transitions, weights: `Transitions.scores` and `TransitionWeights.matrix`. Index
        `tag_count` is the sequence boundary.
    values, rows, bounds, tied_terms, dense_rows, row_gains: A `BlockSparseMatrix`.
    beta: The backward variables: the weight of all suffixes after a tag at a token.
    emitted_beta: `beta` times the emission weights, normalized to sum to 1 per token.
    alpha: The forward variables, scaled so that `alpha * beta` is the marginals.

`alpha`, `beta`, `emitted_beta` and `viterbi_scores` are trellises: float64 arrays of
shape (token_count, get_trellis_width(tag_count)).
"""

import numpy as np
from numpy.typing import NDArray

from ..jit.block_sparse import (
    add_dense_row,
    add_dense_row_max_plus,
    add_outer_product,
    multiply_max_plus,
    multiply_vector,
)
from ..jit.compiler import make_jit_decorator
from ..jit.constants import LANE_COUNT
from .transitions import MIN_SAFE_SCORE, MIN_SAFE_WEIGHT, PRUNING_TOLERANCE

# Reassociation lets LLVM vectorize sums. Full fastmath would assume finite scores.
kernel = make_jit_decorator(fastmath={"reassoc", "contract"})
inner_kernel = make_jit_decorator(fastmath={"contract"}, is_inner=True)
# LLVM vectorizes a maximum only if it may assume that no value is NaN.
maximum_kernel = make_jit_decorator(fastmath={"nnan", "nsz", "reassoc"}, is_inner=True)

# Adding this constant to a float64 rounds it to the nearest integer, and stores the
# result as a biased exponent in the low mantissa bits.
_EXPONENT_ROUNDING_BIAS = 1.5 * 2**52 + 1023
_LOG_2 = float(np.log(2))
# Below the rounding error of float32 emissions, and above that of their float64 sums.
_MAX_SHIFT_ERROR = 1e-7


@inner_kernel
def approximate_exp(x: float) -> float:
    """Compute `exp(x)` to within 1e-12, for `x` from `MIN_SAFE_SCORE` to 0.

    It uses range reduction and a Taylor polynomial, which vectorize, unlike libm's.
    """
    exponent = np.float64(x * (1 / _LOG_2) + _EXPONENT_ROUNDING_BIAS)
    x -= (exponent - _EXPONENT_ROUNDING_BIAS) * _LOG_2
    y = (((x * (1 / 3628800) + 1 / 362880) * x + 1 / 40320) * x + 1 / 5040) * x
    y = ((((y + 1 / 720) * x + 1 / 120) * x + 1 / 24) * x + 1 / 6) * x + 1 / 2
    power_of_two = np.int64(exponent.view(np.int64) << 52).view(np.float64)
    return ((y * x + 1) * x + 1) * power_of_two


@maximum_kernel
def find_row_maximum(matrix: NDArray, row: int) -> float:
    """Return `matrix[row].max()`."""
    maximum = -np.inf
    for column in range(matrix.shape[1]):
        maximum = matrix[row, column] if matrix[row, column] > maximum else maximum
    return maximum


@inner_kernel
def propagate_weights(
    source: NDArray, target: NDArray, matrix: tuple, source_row: int, target_row: int
) -> None:
    """Compute `target[target_row] = source[source_row] @ matrix`.

    Args:
        matrix: The fields of a `BlockSparseMatrix` of weights.
    """
    values, rows, bounds, tied_terms, dense_rows, row_gains = matrix
    multiply_vector(source, target, values, rows, bounds, source_row, target_row)
    outside_weight = target[target_row, 0]
    for b in range(tied_terms.shape[0]):
        target[target_row, b] += outside_weight * tied_terms[b]
    threshold = PRUNING_TOLERANCE * source[source_row, 0]
    for a in range(row_gains.shape[0]):
        if source[source_row, a] * row_gains[a] > threshold:
            add_dense_row(source, target, dense_rows, a, source_row, target_row)


@kernel
def run_backward(
    emissions: NDArray,
    offsets: NDArray,
    weights: NDArray,
    weight_shift: float,
    values: NDArray,
    rows: NDArray,
    bounds: NDArray,
    tied_terms: NDArray,
    dense_rows: NDArray,
    row_gains: NDArray,
    emitted_beta: NDArray,
    beta: NDArray,
    log_partition: NDArray,
) -> bool:
    """Run the backward recursion, filling `emitted_beta`, `beta` and `log_partition`.

    The block-sparse matrix is `TransitionWeights.backward`. The entry of an empty
    sequence in `log_partition` is left unchanged.

    Returns:
        False if a weight could have underflowed, in which case the outputs are invalid.
    """
    tag_count, width = emissions.shape[1], emitted_beta.shape[1]
    matrix = values, rows, bounds, tied_terms, dense_rows, row_gains
    for sequence in range(offsets.shape[0] - 1):
        start, t = offsets[sequence], offsets[sequence + 1] - 1
        if t < start:
            continue
        for a in range(width):
            beta[t, a] = weights[a, tag_count] if a < tag_count else 0.0
        log_scale, scale = (t - start + 2) * weight_shift, 1.0
        while t >= start:
            # The loops include the padding lanes, to avoid a scalar remainder.
            # `add_outer_product` also reads those lanes, and is slow on subnormals.
            for lane in range(LANE_COUNT):
                emitted_beta[t, np.uint64(width - LANE_COUNT + lane)] = -np.inf
            shift, total, unsafe_count = find_row_maximum(emissions, t), 0.0, 0
            for a in range(tag_count):
                emitted_beta[t, a] = emissions[t, a] - shift
            for a in range(width):
                score = emitted_beta[t, a]
                is_too_low = score < MIN_SAFE_SCORE
                unsafe_count += is_too_low & (score > -np.inf)
                weight = approximate_exp(score) * beta[t, a]
                emitted_beta[t, a] = weight = 0.0 if is_too_low else weight
                total += weight
            reciprocal = 1.0 / total
            for a in range(width):
                weight = emitted_beta[t, a] = emitted_beta[t, a] * reciprocal
                unsafe_count += (weight > 0.0) & (weight < MIN_SAFE_WEIGHT)
            if unsafe_count or not total >= MIN_SAFE_WEIGHT:
                return False
            log_scale, scale = log_scale + shift, scale * total
            if not MIN_SAFE_WEIGHT < scale < 1 / MIN_SAFE_WEIGHT:
                log_scale, scale = log_scale + np.log(scale), 1.0
            if t > start:
                propagate_weights(emitted_beta, beta, matrix, t, t - 1)
            t -= 1
        total = 0.0
        for b in range(tag_count):
            total += weights[tag_count, b] * emitted_beta[start, b]
        if total == 0.0:
            return False
        log_partition[sequence] = log_scale + np.log(scale) + np.log(total)
    return True


@kernel
def run_forward(
    offsets: NDArray,
    weights: NDArray,
    values: NDArray,
    rows: NDArray,
    bounds: NDArray,
    tied_terms: NDArray,
    dense_rows: NDArray,
    row_gains: NDArray,
    emitted_beta: NDArray,
    beta: NDArray,
    alpha: NDArray,
) -> None:
    """Run the forward recursion on the outputs of `run_backward`, filling `alpha`.

    The block-sparse matrix is `TransitionWeights.forward`.
    """
    tag_count = weights.shape[0] - 1
    matrix = values, rows, bounds, tied_terms, dense_rows, row_gains
    for sequence in range(offsets.shape[0] - 1):
        start, end = offsets[sequence], offsets[sequence + 1]
        for t in range(start, end):
            if t == start:
                for b in range(tag_count):
                    alpha[t, b] = weights[tag_count, b]
            else:
                propagate_weights(alpha, alpha, matrix, t - 1, t)
            # Normalizing at every token keeps the error of pruning from accumulating.
            total = 0.0
            for b in range(tag_count):
                total += alpha[t, b] * emitted_beta[t, b]
            for b in range(tag_count):
                weight = alpha[t, b] * emitted_beta[t, b] / (total * beta[t, b])
                alpha[t, b] = weight if emitted_beta[t, b] > 0.0 else 0.0


@kernel
def accumulate_expected_counts(
    offsets: NDArray,
    weights: NDArray,
    values: NDArray,
    rows: NDArray,
    bounds: NDArray,
    tied_terms: NDArray,
    dense_rows: NDArray,
    row_gains: NDArray,
    emitted_beta: NDArray,
    beta: NDArray,
    alpha: NDArray,
    factors: NDArray,
    marginals: NDArray,
    counts: NDArray,
) -> None:
    """Add the gradient of `(factors * log_partition).sum()` to the last two arguments.

    The arguments up to `alpha` are those of `run_forward`, after it has run. The matrix
    must have no pruning.

    Args:
        factors: (sequence_count,).
        marginals: (token_count, tag_count), accumulates the expected tag counts.
        counts: The shape of `weights`, accumulates the expected transition counts. The
            count of a tied transition goes to the three scores that define it.
    """
    tag_count, is_tied = len(weights) - 1, tied_terms.shape[0] > 0
    outer_products, scaled_alpha = np.zeros(values.shape), np.empty((1, tag_count))
    # If `is_tied`, `successors` is a copy of one `emitted_beta` row in which column 0
    # also accumulates the tied columns.
    successors = np.zeros((1, emitted_beta.shape[1])) if is_tied else emitted_beta
    for sequence in range(len(factors)):
        first, last = offsets[sequence], offsets[sequence + 1] - 1
        factor = factors[sequence]
        for t in range(first, last + 1):
            for a in range(tag_count):
                scaled_alpha[0, a] = factor * alpha[t, a]
                marginals[t, a] += scaled_alpha[0, a] * beta[t, a]
            if t < last:
                for b in range(tied_terms.shape[0]):
                    successors[0, b] = emitted_beta[t + 1, b]
                for b in range(tied_terms.shape[0]):
                    if tied_terms[b] > 0.0:
                        successors[0, 0] += tied_terms[b] * emitted_beta[t + 1, b]
                        count = factor * alpha[t + 1, b] * beta[t + 1, b]
                        counts[0, b] += count
                        counts[0, 0] -= count
                row = 0 if is_tied else t + 1
                add_outer_product(
                    scaled_alpha, successors, outer_products, rows, bounds, 0, row
                )
        for a in range(tag_count if first <= last else 0):
            counts[tag_count, a] += factor * alpha[first, a] * beta[first, a]
            counts[a, tag_count] += factor * alpha[last, a] * beta[last, a]
    for strip in range(len(bounds) - 1):
        for block in range(bounds[strip], bounds[strip + 1]):
            for lane in range(min(LANE_COUNT, tag_count - strip * LANE_COUNT)):
                count = outer_products[block, lane] * values[block, lane]
                counts[rows[block], strip * LANE_COUNT + lane] += count


@kernel
def compute_span_marginals(
    is_boundary: NDArray,
    matrix: NDArray,
    emitted_beta: NDArray,
    beta: NDArray,
    alpha: NDArray,
    is_log_space: bool,
    starts: NDArray,
    ends: NDArray,
    span_tags: NDArray,
    probabilities: NDArray,
) -> None:
    """Fill `probabilities` for `LinearChainDistribution.compute_span_marginals`.

    By the chain rule, a span's probability is the marginal of its first tag times the
    conditional probability of each following tag.

    Args:
        is_boundary: (token_count + 1,), whether a sequence ends before each token.
        matrix: The transition weights, or the scores if `is_log_space`.
        alpha: The forward variables, or the marginals if `is_log_space`.
    """
    for span in range(starts.shape[0]):
        t, end = starts[span], ends[span]
        tag = span_tags[span, 0] if end - t == 1 else span_tags[span, 1]
        probability = alpha[t, tag] * (1.0 if is_log_space else beta[t, tag])
        while t < end and probability > 0.0 and not is_boundary[t + 1]:
            next_tag = span_tags[span, 3] if t == end - 2 else span_tags[span, 2]
            transition, suffix = matrix[tag, next_tag], emitted_beta[t + 1, next_tag]
            if is_log_space:
                conditional = np.exp(transition + suffix - beta[t, tag])
            else:
                conditional = transition * suffix / beta[t, tag]
            # The token after the span must not continue it.
            probability *= 1.0 - conditional if t == end - 1 else conditional
            t, tag = t + 1, next_tag
        probability = 1.0 if probability > 1.0 else probability
        probabilities[span] = 0.0 if probability < 0.0 else probability


@kernel
def compute_path_score(
    emissions: NDArray, transitions: NDArray, tags: NDArray, start: int, end: int
) -> float:
    """Return the unnormalized score of the path `tags[start:end]`, or 0 if empty."""
    boundary = emissions.shape[1]
    score, previous_tag = 0.0, boundary
    for t in range(start, end):
        score += transitions[previous_tag, tags[t]] + emissions[t, tags[t]]
        previous_tag = tags[t]
    return score + transitions[previous_tag, boundary] if start < end else 0.0


@inner_kernel
def advance_viterbi(arrays: tuple, sequence_start: int, start: int, end: int) -> None:
    """Compute the rows of `viterbi_scores` from `start` to `end`, in one sequence."""
    emissions, transitions, matrix, viterbi_scores = arrays
    values, rows, bounds, tied_terms, dense_rows, row_gains = matrix
    tag_count = emissions.shape[1]
    for t in range(start, end):
        if t == sequence_start:
            for b in range(tag_count):
                viterbi_scores[t, b] = transitions[tag_count, b]
        else:
            multiply_max_plus(
                viterbi_scores, viterbi_scores, values, rows, bounds, t - 1, t
            )
            outside_score = viterbi_scores[t, 0]
            for b in range(tied_terms.shape[0]):
                score, maximum = outside_score + tied_terms[b], viterbi_scores[t, b]
                viterbi_scores[t, b] = score if score > maximum else maximum
            threshold = viterbi_scores[t - 1, 0]
            for a in range(row_gains.shape[0]):
                # The difference is NaN if both scores are -inf.
                if viterbi_scores[t - 1, a] + row_gains[a] - threshold >= 0.0:
                    add_dense_row_max_plus(
                        viterbi_scores, viterbi_scores, dense_rows, a, t - 1, t
                    )
        for b in range(tag_count):
            viterbi_scores[t, b] += emissions[t, b]


@maximum_kernel
def find_best_tag(
    viterbi_scores: NDArray, transposed: NDArray, t: int, next_tag: int
) -> int:
    """Return the tag at token `t` of the best path that continues with `next_tag`."""
    tag_count, best_score = transposed.shape[0] - 1, -np.inf
    for a in range(tag_count):
        score = viterbi_scores[t, a] + transposed[next_tag, a]
        best_score = score if score > best_score else best_score
    # One loop for both would not vectorize. This one usually ends at O, the first tag.
    for a in range(tag_count):
        if viterbi_scores[t, a] + transposed[next_tag, a] == best_score:
            return a
    return 0


@kernel
def compute_viterbi_scores(
    emissions: NDArray,
    offsets: NDArray,
    transitions: NDArray,
    values: NDArray,
    rows: NDArray,
    bounds: NDArray,
    tied_terms: NDArray,
    dense_rows: NDArray,
    row_gains: NDArray,
    viterbi_scores: NDArray,
) -> None:
    """Fill `viterbi_scores` with the score of the best prefix to each token and tag.

    The block-sparse matrix is `Transitions.sparse_scores`.
    """
    matrix = values, rows, bounds, tied_terms, dense_rows, row_gains
    arrays = emissions, transitions, matrix, viterbi_scores
    for sequence in range(offsets.shape[0] - 1):
        start = offsets[sequence]
        advance_viterbi(arrays, start, start, offsets[sequence + 1])


@kernel
def backtrack(
    viterbi_scores: NDArray,
    offsets: NDArray,
    transposed: NDArray,
    final_tag: int,
    tags: NDArray,
) -> None:
    """Run the Viterbi traceback, which recomputes the backpointers that it follows.

    Args:
        transposed: `Transitions.transposed`.
        final_tag: The tag after each sequence's last token, or `tag_count` for the
            sequence boundary.
        tags: (token_count,), receives the best path of each sequence.
    """
    for sequence in range(offsets.shape[0] - 1):
        next_tag, t = final_tag, offsets[sequence + 1] - 1
        while t >= offsets[sequence]:
            tags[t] = next_tag = find_best_tag(viterbi_scores, transposed, t, next_tag)
            t -= 1


@kernel
def update_viterbi_path(
    emissions: NDArray,
    offsets: NDArray,
    transitions: NDArray,
    values: NDArray,
    rows: NDArray,
    bounds: NDArray,
    tied_terms: NDArray,
    dense_rows: NDArray,
    row_gains: NDArray,
    transposed: NDArray,
    is_changed: NDArray,
    old_row: NDArray,
    viterbi_scores: NDArray,
    tags: NDArray,
) -> None:
    """Update the results of `compute_viterbi_scores` and `backtrack`, in place.

    The recursion restarts at each changed row of `emissions`, and stops once a row of
    `viterbi_scores` changes by a constant, which affects no later decision. Afterwards
    each row is therefore correct only up to a constant.

    Args:
        is_changed: (token_count,), the changed rows. The recomputed rows are added.
        old_row: (tag_count,), a buffer.
    """
    matrix = values, rows, bounds, tied_terms, dense_rows, row_gains
    arrays = emissions, transitions, matrix, viterbi_scores
    tag_count = emissions.shape[1]
    for sequence in range(offsets.shape[0] - 1):
        start, end, differing_count = offsets[sequence], offsets[sequence + 1], 0
        for t in range(start, end):
            if not (is_changed[t] or differing_count):
                continue
            for b in range(tag_count):
                old_row[b] = viterbi_scores[t, b]
            advance_viterbi(arrays, start, t, t + 1)
            shift, differing_count = viterbi_scores[t, 0] - old_row[0], 0
            for b in range(tag_count):
                error = abs(viterbi_scores[t, b] - old_row[b] - shift)
                differing_count += (old_row[b] > -np.inf) & ~(error < _MAX_SHIFT_ERROR)
            is_changed[t] = True
        next_tag, is_next_changed = tag_count, False
        for t in range(end - 1, start - 1, -1):
            if is_changed[t] or is_next_changed:
                tag = find_best_tag(viterbi_scores, transposed, t, next_tag)
                is_next_changed, tags[t] = tag != tags[t], tag
            next_tag = tags[t]
