"""Random access to a file of pseudo-labels, without loading its texts into memory."""

import json
import random
from array import array
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np
from spacy.language import Language
from spacy.pipeline import Sentencizer
from spacy.tokens import Doc
from spacy.util import filter_spans

from ..errors import CrfNerError, InputError
from ..training.checks import MIN_DOCUMENTS_TO_SPLIT

# The fraction and the character limit apply separately to the dev set and the test set.
_HELD_OUT_FRACTION = 0.05
# 220,000 characters of English prose contain about 4,000 entities.
_MAX_HELD_OUT_CHARACTERS = 220_000


class PseudoLabelCorpus:
    """The passages of a file that `label_texts` wrote, addressed by index.

    Attributes:
        label_counts: The number of entities with each label.
        passage_lengths: (passage_count,), the length of each passage in characters.

    Raises:
        InputError: If a line of the file at `path` is not a labeled passage.
    """

    def __init__(self, path: Path) -> None:
        self._path = path
        self.label_counts: Counter[str] = Counter()
        index = array("q")
        with path.open("rb") as file:
            offset = 0
            for line_number, line in enumerate(file, 1):
                try:
                    row = json.loads(line)
                    self.label_counts.update(label for _, _, label in row["entities"])
                    index.extend([offset, row["document"], len(row["text"])])
                except (ValueError, LookupError, TypeError) as error:
                    reason = (
                        "expected a JSON object with document, text and entities "
                        f"({error!r})."
                    )
                    raise InputError(str(path), line_number, reason) from None
                offset += len(line)
        self._byte_offsets, self._document_ids, self.passage_lengths = (
            np.array(index).reshape(-1, 3).T
        )

    def split_indices(self, seed: int) -> tuple[list[int], list[int], list[int]]:
        """Return the passage indices of the training, dev and test sets.

        Whole documents are held out if there are enough, and otherwise passages.

        Raises:
            CrfNerError: If there are fewer than three passages.
        """
        lengths = self.passage_lengths
        if len(lengths) < 3:
            raise CrfNerError(
                "There is too little text: training, dev and test sets require at "
                f"least 3 passages, but the texts have {len(lengths)}."
            )
        indices = np.arange(len(lengths))
        documents = np.split(indices, np.diff(self._document_ids).nonzero()[0] + 1)
        target_size = min(_HELD_OUT_FRACTION * lengths.sum(), _MAX_HELD_OUT_CHARACTERS)
        # A document that exceeds `target_size` always goes to the training set.
        candidates = [d for d in documents if lengths[d].sum() <= target_size]
        if len(candidates) < MIN_DOCUMENTS_TO_SPLIT:
            candidates = np.split(indices, len(indices))
        random.Random(seed).shuffle(candidates)
        dev: list[int] = []
        test: list[int] = []
        for held_out in dev, test:
            while len(candidates) > 1 and lengths[held_out].sum() < target_size:
                held_out += candidates.pop().tolist()
        return np.setdiff1d(indices, dev + test).tolist(), dev, test

    def iter_docs(self, nlp: Language, indices: Iterable[int]) -> Iterator[Doc]:
        """Yield the passages at `indices` as annotated Docs, tokenized by `nlp`."""
        sentencizer = Sentencizer()
        for row in self._iter_rows(indices):
            doc = sentencizer(nlp.make_doc(row["text"]))
            _set_entities(doc, row["entities"])
            yield doc

    def sample_texts(self, max_count: int) -> list[str]:
        """Return the texts of up to `max_count` evenly spaced passages."""
        passage_count = len(self.passage_lengths)
        indices = range(0, passage_count, passage_count // max_count + 1)
        return [row["text"] for row in self._iter_rows(indices)]

    def _iter_rows(self, indices: Iterable[int]) -> Iterator[dict]:
        with self._path.open("rb") as file:
            for index in indices:
                file.seek(self._byte_offsets[index])
                yield json.loads(file.readline())


def _set_entities(doc: Doc, entities: Sequence[tuple[int, int, str]]) -> None:
    """Set `doc.ents`. The tokens of a misaligned entity are marked as unannotated."""
    aligned, missing = [], []
    for start, end, label in entities:
        if (span := doc.char_span(start, end, label)) is not None:
            aligned.append(span)
        else:
            missing.append(doc.char_span(start, end, alignment_mode="expand"))
    doc.set_ents(aligned, missing=filter_spans(filter(None, missing)))
