"""Selects the passages to label, preferring those with the most unseen names."""

import heapq
import re
from collections import Counter, defaultdict
from collections.abc import Iterable

from spacy_crf_ner.distillation.passages import PASSAGE_LENGTH, split_passages

# Matches a sequence of capitalized words that does not start a sentence.
_NAME_PATTERN = re.compile(r"(?<=[a-z,;] )[A-Z][\w'-]+(?: [A-Z][\w'-]+)*")
# The upper bound on a passage's density of unseen names. A passage above the bound is
# probably a list of names.
_MAX_NAME_DENSITY = 6


def select_passages(
    documents: Iterable[tuple[str, float]], word_count: int
) -> list[str]:
    """Select passages by lazy greedy search, until they total `word_count` words.

    Args:
        documents: (text, weight) pairs. The weight multiplies each passage's score.
        word_count: The number of words to select.

    Returns:
        The selected passages of each document, joined by blank lines.
    """
    name_counts: Counter[str] = Counter()

    def score_passage(passage: str, weight: float) -> float:
        names = set(_NAME_PATTERN.findall(passage))
        novelty = sum(1 / (1 + name_counts[name]) for name in names)
        density = novelty * PASSAGE_LENGTH / max(len(passage), PASSAGE_LENGTH / 2)
        return weight * (1 + min(density, _MAX_NAME_DENSITY))

    heap = [
        (-score_passage(passage, weight), document_index, passage, weight)
        for document_index, (text, weight) in enumerate(documents)
        for passage in split_passages(text)
    ]
    heapq.heapify(heap)
    selected = defaultdict(list)
    while heap and word_count > 0:
        _, document_index, passage, weight = heapq.heappop(heap)
        # Scores only decrease, so a passage is rescored only at the top of the heap.
        priority = -score_passage(passage, weight)
        if heap and priority > 0.95 * heap[0][0]:
            heapq.heappush(heap, (priority, document_index, passage, weight))
        else:
            selected[document_index].append(passage)
            name_counts.update(_NAME_PATTERN.findall(passage))
            word_count -= len(passage.split())
    return ["\n\n".join(passages) for passages in selected.values()]
