"""Detects that an English pretrained model is given text in another language."""

import warnings
from collections.abc import Callable, Sequence

from ..pretrained import PretrainedModel
from ..tokens.batch import Batch
from ..tokens.languages import measure_foreign_fraction, sample_passages, sample_slices

# The input is sampled each time that its total size has grown by this factor, so the
# cost is logarithmic in that size.
_GROWTH_FACTOR = 1.1
_MAX_SAMPLE_PASSAGES = 8
_PASSAGE_WORDS = 48


class LanguageMonitor:
    """Estimates whether most of the text that a model has received is not English.

    Attributes:
        size: The number of characters or words observed.
        message: The warning for the user.
    """

    def __init__(self, model: PretrainedModel) -> None:
        self.size = self._sampled_size = 0
        self.message = (
            f"Most of the text is not English, so the model '{model.name}' will miss "
            "many entities. Use the model 'multilingual' instead."
        )
        self._foreign_size = 0.0
        self._has_warned = False

    @classmethod
    def create(cls, model: PretrainedModel | None) -> LanguageMonitor | None:
        """Return a new monitor if `model` is an English one."""
        return cls(model) if model and model.lang == "en" else None

    @property
    def is_mostly_foreign(self) -> bool:
        """Whether over half of the observed text is prose in another language."""
        return self._foreign_size > self._sampled_size / 2

    def observe_texts(self, texts: Sequence[str]) -> None:
        """Add `texts` to the estimate."""
        size = sum(map(len, texts))
        self._observe(size, lambda: sample_passages(texts, _MAX_SAMPLE_PASSAGES))

    def check_batch(self, batch: Batch) -> None:
        """Add `batch` to the estimate, and issue `message` once if it applies."""
        if self._has_warned:
            return
        self._observe(len(batch), lambda: _sample_batch_passages(batch))
        if self.is_mostly_foreign:
            self._has_warned = True
            warnings.warn(self.message, stacklevel=2)

    def _observe(self, size: int, get_passages: Callable[[], list[str]]) -> None:
        self.size += size
        if size and self.size > _GROWTH_FACTOR * self._sampled_size:
            # The sample also stands for the input that was skipped since the last one.
            new_size, self._sampled_size = self.size - self._sampled_size, self.size
            self._foreign_size += new_size * measure_foreign_fraction(get_passages())


def _sample_batch_passages(batch: Batch) -> list[str]:
    slices = sample_slices(len(batch), _PASSAGE_WORDS, _MAX_SAMPLE_PASSAGES)
    return [" ".join(batch.get_texts(batch.word_indices[words])) for words in slices]
