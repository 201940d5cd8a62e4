"""The BIO and BILUO tag schemes: legal transitions, and span encoding and decoding."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..errors import CrfNerError

# The values of `TagConstraints.labels` that are not label indices.
OUTSIDE, ANY_LABEL = -1, -2
# The values of `TagConstraints.links`.
ANY_LINK, BREAKS, CONTINUES = 0, 1, 2

# The tag prefix of a one-token entity, then those of the first, middle and last tokens
# of a longer entity.
PREFIXES = {"BIO": "BBII", "BILUO": "UBIL"}


class Spans(NamedTuple):
    """Labelled token ranges, as parallel arrays of shape (span_count,).

    Attributes:
        starts: The index of each span's first token.
        ends: The index after each span's last token.
        labels: The index of each span's label.
    """

    starts: NDArray
    ends: NDArray
    labels: NDArray

    @classmethod
    def concatenate(cls, parts: Sequence[Spans]) -> Spans:
        """Concatenate `parts`. Labels must be int64 indices, not uint64 hashes."""
        return cls(*np.hstack([np.empty((3, 0), np.int64), *parts]))

    def compute_keys(self, token_count: int, label_count: int) -> NDArray:
        """Return an integer for each span that identifies its start, end and label."""
        range_keys = self.starts * (token_count + 1) + self.ends
        return range_keys * (label_count + 1) + self.labels

    def select(self, indices: NDArray) -> Spans:
        """Return the spans at `indices`, which may also be a boolean mask."""
        return Spans(self.starts[indices], self.ends[indices], self.labels[indices])

    def compute_offsets(self) -> NDArray:
        """Return each span's offset in `expand_tokens()`, then the token count."""
        return np.append(0, (self.ends - self.starts).cumsum())

    def expand_tokens(self) -> tuple[NDArray, NDArray]:
        """Return the token indices of all spans, and the span index of each token."""
        lengths = self.ends - self.starts
        span_ids = np.arange(len(lengths)).repeat(lengths)
        shifts = self.ends - lengths.cumsum()
        return np.arange(len(span_ids)) + shifts[span_ids], span_ids


@dataclass
class TagConstraints:
    """Per-token constraints that are independent of the tag scheme.

    `TagSet.get_allowed_tags` converts them to a mask over tags.

    Attributes:
        labels: (token_count,), a label index, `OUTSIDE` or `ANY_LABEL`.
        links: (token_count,), `CONTINUES` if the token must continue the entity of the
            previous token, `BREAKS` if it must not, and otherwise `ANY_LINK`.
    """

    labels: NDArray
    links: NDArray

    @classmethod
    def create_unconstrained(cls, length: int) -> TagConstraints:
        """Create constraints that allow every tag at each of `length` tokens."""
        return cls(np.full(length, ANY_LABEL), np.full(length, ANY_LINK))

    def require_spans(self, spans: Spans) -> None:
        """Require each of `spans` as an entity, or as O tags if labelled `OUTSIDE`."""
        tokens, span_ids = spans.expand_tokens()
        labels = spans.labels[span_ids]
        self.labels[tokens] = labels
        self.links[tokens] = np.where(labels == OUTSIDE, BREAKS, CONTINUES)
        boundaries = np.append(spans.starts, spans.ends)
        self.links[boundaries[boundaries < len(self.links)]] = BREAKS

    def is_required(self, spans: Spans) -> NDArray:
        """Return which of `spans` were passed to `require_spans`, as a boolean mask.

        All of `spans` must satisfy the constraints.
        """
        may_break = np.append(self.links != CONTINUES, True)
        is_complete = may_break[spans.starts] & may_break[spans.ends]
        return is_complete & (self.labels[spans.starts] == spans.labels)


class TagSet:
    """The tags of a model: O, then the tags that start an entity, then the others.

    In this order the legal successors of a BILUO tag are contiguous, so the
    block-sparse kernels skip the illegal transitions at no cost.

    Args:
        scheme: "BILUO" or "BIO".
        labels: The entity labels.
        is_tied: Whether the transition between adjacent entities is scored as if an O
            stood between them. See `Transitions`.

    Attributes:
        names: The name of each tag, such as "B-PER".
        label_ids: (tag_count,), the label index of each tag, or `OUTSIDE`.
        is_continuation: (tag_count,), whether each tag continues an entity.
        span_tags: (label_count, 4), each label's tags in the order of `PREFIXES`.
        legal: (tag_count + 1, tag_count + 1), the legal transitions, in the layout of
            `Transitions.scores`.

    Raises:
        CrfNerError: If `scheme` is unknown.
    """

    def __init__(
        self, scheme: str, labels: Sequence[str], is_tied: bool = False
    ) -> None:
        if scheme not in PREFIXES:
            raise CrfNerError(f'scheme must be "BILUO" or "BIO", not {scheme!r}')
        self.scheme, self.is_tied = scheme, is_tied
        self.labels = tuple(labels)
        prefixes, label_ids = PREFIXES[scheme], range(len(labels))
        tags = [("O", OUTSIDE)]
        for pair in prefixes[:2], prefixes[2:]:
            tags += [(prefix, i) for i in label_ids for prefix in dict.fromkeys(pair)]
        self.names = ["O", *(f"{prefix}-{labels[i]}" for prefix, i in tags[1:])]
        tag_ids = {tag: tag_id for tag_id, tag in enumerate(tags)}
        self.span_tags = np.array(
            [tag_ids[prefix, i] for i in label_ids for prefix in prefixes], np.int64
        ).reshape(-1, 4)
        self.label_ids = np.array([label_id for _, label_id in tags])
        self.is_continuation = np.array([prefix in "IL" for prefix, _ in tags])
        self._is_start = np.array([prefix in "BU" for prefix, _ in tags])

        may_continue = np.array([prefix in "BI" for prefix, _ in tags])
        may_end = ~may_continue | (scheme == "BIO")
        has_same_label = self.label_ids[:, None] == self.label_ids
        self.legal = np.zeros((len(tags) + 1, len(tags) + 1), bool)
        self.legal[:-1, :-1] = np.where(
            self.is_continuation,
            may_continue[:, None] & has_same_label,
            may_end[:, None],
        )
        self.legal[-1, :-1] = ~self.is_continuation
        self.legal[:-1, -1] = may_end

    def __len__(self) -> int:
        return len(self.names)

    def get_allowed_tags(self, constraints: TagConstraints) -> NDArray:
        """Return the (token_count, tag_count) tag mask that `constraints` imply."""
        labels, links = constraints.labels[:, None], constraints.links[:, None]
        matches_label = (labels == ANY_LABEL) | (labels == self.label_ids)
        matches_link = (links == CONTINUES) == self.is_continuation
        return matches_label & ((links == ANY_LINK) | matches_link)

    def encode_spans(self, spans: Spans) -> NDArray:
        """Return the tag of each token in `spans.expand_tokens()`."""
        tokens, span_ids = spans.expand_tokens()
        is_first = tokens == spans.starts[span_ids]
        is_last = tokens == spans.ends[span_ids] - 1
        prefix_ids = np.where(is_first, 1 - is_last, 2 + is_last)
        return self.span_tags[spans.labels[span_ids], prefix_ids]

    def decode_spans(self, tags: NDArray) -> Spans:
        """Return the entities of `tags`: one legal path, or several concatenated."""
        (starts,) = self._is_start[tags].nonzero()
        is_last = tags != 0
        is_last[:-1] &= ~self.is_continuation[tags[1:]]
        return Spans(starts, is_last.nonzero()[0] + 1, self.label_ids[tags[starts]])
