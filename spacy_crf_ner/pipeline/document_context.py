"""Document context: a mention's scores depend on its name's other occurrences.

Import this lazily: it loads Numba.
"""

import numpy as np
from numpy.typing import NDArray

from ..crf import LinearChainDistribution
from ..crf.schemes import TagSet
from ..runtime.context import adjust_emissions, allocate_buffers
from ..runtime.mentions import (
    LOCATION,
    NO_MENTION,
    NUMERIC,
    ORGANIZATION,
    OTHER,
    PERSON,
)
from ..runtime.word_codes import encode_words
from ..tokens.batch import Batch
from ..tokens.name_types import NameType, get_name_type

# OntoNotes' labels for values. Equal values need not have equal labels: "2000" is a
# date or a count.
_NUMERIC_LABELS = "CARDINAL", "DATE", "MONEY", "ORDINAL", "PERCENT", "QUANTITY", "TIME"
_MENTION_TYPES = {
    NameType.person: PERSON,
    NameType.organization: ORGANIZATION,
    NameType.location: LOCATION,
    None: OTHER,
}


class DocumentContext:
    """Applies the adjustments of `runtime.context` to a model's distributions.

    Args:
        tags: The model's tag set.
        temperature: The number that the scores have been divided by.
    """

    def __init__(self, tags: TagSet, temperature: float) -> None:
        self._temperature = float(temperature)
        types = np.array([*map(_get_mention_type, tags.labels), NO_MENTION])
        columns = tags.label_ids, types[tags.label_ids], tags.is_continuation
        self._tag_table = np.column_stack(columns).astype(np.int64)
        self._span_tags = np.pad(tags.span_tags, [(0, 1), (0, 0)])

    def adjust_chain(
        self, chain: LinearChainDistribution, batch: Batch, unconstrained: NDArray
    ) -> None:
        """Modify the emissions of `chain`, which has not been queried yet, in place.

        Args:
            chain: The distribution over the outermost tags of `batch`.
            batch: The Docs.
            unconstrained: The emissions before presets were applied.
        """
        chain.revise_emissions(
            lambda path, is_changed: adjust_emissions(
                chain.emissions,
                unconstrained,
                chain.transitions.scores,
                self._temperature,
                chain.offsets,
                path,
                encode_words(batch),
                self._tag_table,
                self._span_tags,
                is_changed,
                *allocate_buffers(path, len(self._tag_table)),
            )
        )


def _get_mention_type(label: str) -> int:
    if label.upper() in _NUMERIC_LABELS:
        return NUMERIC
    return _MENTION_TYPES[get_name_type(label)]
