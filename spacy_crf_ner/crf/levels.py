"""Nested entities: one CRF per nesting level, stored as blocks of one score matrix.

Level 0 tags a whole sequence. Each further level tags the tokens of every entity of the
previous level, as a separate sequence.

The network emits `len(tags)` scores per level. In the transition matrix, a level's
diagonal block has its transitions. The block above that scores each tag given the tag
of the enclosing entity at the same token. A flat model has one level, and so the
standard emission and transition matrices.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .chain import LinearChainDistribution
from .schemes import Spans, TagSet
from .transitions import Transitions


class InnerDistribution(NamedTuple):
    """The distribution over the tags inside a set of parent entities.

    Attributes:
        chain: Has one sequence for each parent.
        tokens: For each row of `chain`, its token index in the batch.
        parent_tags: For each row of `chain`, the parent's tag at that token.
    """

    chain: LinearChainDistribution
    tokens: NDArray
    parent_tags: NDArray


class NestingLevels:
    """The transitions of all nesting levels. Its length is the number of levels.

    Args:
        tags: The tag set of each level.
        transitions: A square matrix of size `level_count * len(tags) + 1`. The entries
            of illegal transitions are ignored.
        allow_approximation: As for `Transitions`.
    """

    def __init__(
        self, tags: TagSet, transitions: NDArray, allow_approximation: bool = False
    ) -> None:
        self.tags, self.transitions = tags, transitions
        levels = range((len(transitions) - 1) // len(tags))
        blocks = (transitions[self._get_block_index(level)] for level in levels)
        self._level_transitions = [
            Transitions(
                np.where(tags.legal, block, -np.inf), tags.is_tied, allow_approximation
            )
            for block in blocks
        ]

    def __len__(self) -> int:
        return len(self._level_transitions)

    def _get_columns(self, level: int) -> slice:
        return slice(level * len(self.tags), (level + 1) * len(self.tags))

    def _get_block_index(self, level: int) -> tuple[NDArray, ...]:
        """Return the index of `level`'s diagonal block, with start and end scores."""
        indices = np.r_[self._get_columns(level), -1]
        return np.ix_(indices, indices)

    def build_outermost_distribution(
        self, emissions: NDArray, offsets: NDArray
    ) -> LinearChainDistribution:
        """Build the distribution of level 0.

        Args:
            emissions: (token_count, level_count * len(tags)).
            offsets: (sequence_count + 1,), the start of each sequence, then the total.
        """
        return LinearChainDistribution(
            emissions[:, self._get_columns(0)], offsets, self._level_transitions[0]
        )

    def build_inner_distribution(
        self, emissions: NDArray, level: int, parents: Spans
    ) -> InnerDistribution:
        """Build the distribution of `level` inside each of `parents`.

        Args:
            emissions: (token_count, level_count * len(tags)).
            level: At least 1.
            parents: Entities of the previous level. They may overlap, as alternative
                candidates do.
        """
        tokens, parent_tags = (
            parents.expand_tokens()[0],
            self.tags.encode_spans(parents),
        )
        columns = self._get_columns(level)
        parent_scores = self.transitions[self._get_columns(level - 1), columns]
        chain = LinearChainDistribution(
            emissions[tokens, columns] + parent_scores[parent_tags],
            parents.compute_offsets(),
            self._level_transitions[level],
        )
        return InnerDistribution(chain, tokens, parent_tags)

    def add_gradient(
        self,
        total: tuple[NDArray, NDArray],
        gradient: tuple[NDArray, NDArray],
        level: int = 0,
        inner: InnerDistribution | None = None,
    ) -> None:
        """Add the gradient of one level's distribution to that of all levels, in place.

        Args:
            total: The gradients for the emissions and transitions of all levels.
            gradient: The result of `compute_loss_gradient` for `level`.
            level: The level that `gradient` belongs to.
            inner: The distribution that `gradient` belongs to, unless `level` is 0.
        """
        total_d_emissions, total_d_transitions = total
        d_emissions, d_transitions = gradient
        columns = self._get_columns(level)
        total_d_transitions[self._get_block_index(level)] += d_transitions
        if inner is None:
            total_d_emissions[:, columns] += d_emissions
        else:
            np.add.at(total_d_emissions[:, columns], inner.tokens, d_emissions)
            d_parent_scores = total_d_transitions[self._get_columns(level - 1), columns]
            np.add.at(d_parent_scores, inner.parent_tags, d_emissions)


def compute_nesting_levels(spans: Spans) -> NDArray:
    """Count the spans that enclose each of `spans`.

    Of spans with the same boundaries, the first encloses the others.

    Returns:
        (span_count,), with -1 for a span that crosses a longer span, or an earlier span
        of the same length.
    """
    starts, ends = spans.starts.tolist(), spans.ends.tolist()
    # `levels[-1]` is a sentinel for span ID -1, which means no enclosing span.
    levels = [-1] * (len(starts) + 1)
    innermost_span_ids = [-1] * max(ends, default=0)
    for span_id in np.lexsort((spans.starts, spans.starts - spans.ends)).tolist():
        start, end = starts[span_id], ends[span_id]
        if len(set(innermost_span_ids[start:end])) == 1:
            levels[span_id] = levels[innermost_span_ids[start]] + 1
            innermost_span_ids[start:end] = [span_id] * (end - start)
    return np.array(levels[:-1], np.int64)
