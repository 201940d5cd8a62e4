"""Validates training data, and splits off a dev set.

`spacy debug data` skips its NER checks for any factory but `ner`.
"""

import logging
import random
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from itertools import accumulate

from spacy.tokens import Doc

from ..errors import CrfNerError, MissingAnnotationError
from ..tokens.entities import FLAT_STORE, EntityStore
from ..tokens.sentences import iter_sentence_docs, iter_sentence_texts

logger = logging.getLogger(__name__)

# A warning is logged for each label with fewer than 20 training entities.
RARE_LABEL_THRESHOLD = 20
MAX_LABELS = 500
# Below 200 dev entities, the sampling error of F1 exceeds the differences between
# checkpoints.
MIN_DEV_ENTITIES = 200
DEV_FRACTION = 0.1
_DISTILL_ADVICE = (
    "If the texts are not annotated yet, label them with a list of names, entity_ruler "
    "patterns or another pipeline, as in: crf-ner distill patterns.jsonl TEXTS "
    'OUTPUT_DIR. See the guide "No annotations yet".'
)
# Below 20 documents, a dev set of whole documents would cover too few topics.
MIN_DOCUMENTS_TO_SPLIT = 20


def can_hold_out_dev_set(docs: Sequence[Doc]) -> bool:
    """Return whether `DEV_FRACTION` of `docs` has at least `MIN_DEV_ENTITIES`."""
    totals = accumulate(len(doc.ents) for doc in docs)
    return any(DEV_FRACTION * total >= MIN_DEV_ENTITIES for total in totals)


def split_dev_set(docs: Sequence[Doc], seed: int) -> tuple[list[Doc], list[Doc]]:
    """Return (train_docs, dev_docs), holding out about `DEV_FRACTION` of `docs`.

    The split is by document, or by sentence if there are too few documents.

    Raises:
        CrfNerError: If `docs` has only one sentence.
    """
    docs = [doc for doc in docs if len(doc)]
    if len(docs) < MIN_DOCUMENTS_TO_SPLIT:
        docs = [sentence for doc in docs for _, sentence in iter_sentence_docs(doc)]
    if len(docs) < 2:
        raise CrfNerError("Cannot hold out dev data from a single text. Pass `dev`.")
    dev_indices = _sample_dev_indices(docs, seed)
    logger.info(f"Held out {len(dev_indices):,} of {len(docs):,} texts as dev data.")
    return (
        [doc for index, doc in enumerate(docs) if index not in dev_indices],
        [docs[index] for index in sorted(dev_indices)],
    )


def _sample_dev_indices(docs: Sequence[Doc], seed: int) -> set[int]:
    """Sample indices into `docs`, stratified so that both splits have each label."""
    shuffled = random.Random(seed).sample(range(len(docs)), len(docs))
    indices_by_label: dict[str, list[int]] = defaultdict(list)
    for index in shuffled:
        for label in dict.fromkeys(entity.label_ for entity in docs[index].ents):
            indices_by_label[label].append(index)
    train_indices = {indices[0] for indices in indices_by_label.values()}
    dev_indices: set[int] = set()
    for indices in sorted(indices_by_label.values(), key=len):
        candidates = [index for index in indices if index not in train_indices]
        if dev_indices.isdisjoint(candidates):
            dev_indices.update(candidates[:1])
    if not dev_indices:
        # Every Doc with an entity is in `train_indices`, so add one to `dev_indices`.
        dev_indices.update([index for index in shuffled if index in train_indices][1:2])
    remaining = [i for i in shuffled if i not in train_indices and i not in dev_indices]
    dev_size = max(1, round(DEV_FRACTION * len(docs)))
    return dev_indices.union(remaining[: max(dev_size - len(dev_indices), 0)])


@contextmanager
def suggest_distillation() -> Iterator[None]:
    """Add the command for raw text to a `MissingAnnotationError` from the block."""
    try:
        yield
    except MissingAnnotationError as error:
        reason = f"{error.reason}\n{_DISTILL_ADVICE}"
        raise MissingAnnotationError(error.file, error.line, reason) from None


def validate_training_data(
    train_docs: Sequence[Doc],
    dev_docs: Sequence[Doc] | None,
    model_labels: Collection[str] = (),
    store: EntityStore = FLAT_STORE,
) -> None:
    """Log the entity counts by label, and warn about likely mistakes in the data.

    Args:
        train_docs: The gold training data.
        dev_docs: The gold dev data, if any.
        model_labels: The labels of the model that is being fine-tuned.
        store: The location of the entities that the model will learn.

    Raises:
        CrfNerError: If the training data has no entities or over `MAX_LABELS` labels,
            or if the dev data can't rank checkpoints.
    """
    train_counts, dev_counts = (
        Counter(entity.label_ for doc in docs for entity in store.read(doc))
        for docs in (train_docs, dev_docs or ())
    )
    if not train_counts:
        raise CrfNerError(
            f"The training data has no entities. Check `tag_column`.\n{_DISTILL_ADVICE}"
        )
    if dev_docs is not None:
        _validate_dev_labels(train_counts, dev_counts, model_labels)
    if len(train_counts) > MAX_LABELS:
        raise CrfNerError(
            f"The training data has {len(train_counts):,} labels, and the limit is "
            f"{MAX_LABELS}. Check `tag_column`."
        )
    _log_label_counts(train_counts, dev_counts)
    _warn_about_labels(train_counts, dev_counts, model_labels)
    _warn_about_dev_overlap(train_docs, dev_docs or ())


def _validate_dev_labels(
    train_counts: Counter[str], dev_counts: Counter[str], model_labels: Collection[str]
) -> None:
    if not dev_counts:
        raise CrfNerError(
            "The dev data has no entities, so it can't rank checkpoints. "
            "Pass an annotated file as `dev`."
        )
    new_labels = sorted(train_counts.keys() - model_labels)
    if model_labels and new_labels and dev_counts.keys().isdisjoint(new_labels):
        raise CrfNerError(
            f"The dev data has no {', '.join(new_labels)} entities, so it would favour "
            "checkpoints that have not learned the new labels. Annotate more of them, "
            "or pass a file that has some as `dev`."
        )
    if train_counts.keys().isdisjoint(dev_counts):
        raise CrfNerError(
            "The dev data shares no label with the training data, so it can't rank "
            f"checkpoints. It has {_format_top_labels(dev_counts)}, and the training "
            f"data has {_format_top_labels(train_counts)}. Pass a file with the same "
            "labels as `dev`."
        )


def _format_top_labels(counts: Counter[str]) -> str:
    return ", ".join(label for label, _ in counts.most_common(10))


def _log_label_counts(train_counts: Counter[str], dev_counts: Counter[str]) -> None:
    labels = sorted(train_counts | dev_counts)
    width = max(map(len, labels)) + 2
    logger.info(f"{'':{width}}{'train':>10}{'dev':>10}")
    for label in labels:
        logger.info(f"{label:{width}}{train_counts[label]:10,}{dev_counts[label]:10,}")


def _warn_about_labels(
    train_counts: Counter[str], dev_counts: Counter[str], model_labels: Collection[str]
) -> None:
    if rare_labels := sorted(
        label for label, count in train_counts.items() if count < RARE_LABEL_THRESHOLD
    ):
        logger.warning(
            f"rare labels (under {RARE_LABEL_THRESHOLD} entities): "
            f"{', '.join(rare_labels)}"
        )
    case_variants = defaultdict(list)
    for label in sorted({*train_counts, *dev_counts, *model_labels}):
        case_variants[label.casefold()].append(label)
    for variants in case_variants.values():
        if len(variants) > 1:
            logger.warning(f"labels that differ only in case: {', '.join(variants)}")
    if dev_only_labels := sorted(dev_counts.keys() - {*train_counts, *model_labels}):
        logger.warning(
            f"dev labels missing from the training data: {', '.join(dev_only_labels)}"
        )


def _warn_about_dev_overlap(train_docs: Sequence[Doc], dev_docs: Sequence[Doc]) -> None:
    if not (dev_texts := list(map(str.strip, iter_sentence_texts(dev_docs)))):
        return
    train_texts = map(str.strip, iter_sentence_texts(train_docs))
    shared_texts = set(dev_texts).intersection(train_texts)
    if duplicates := [text for text in dev_texts if text in shared_texts]:
        logger.warning(
            f"{len(duplicates):,} of {len(dev_texts):,} dev sentences are also in the "
            f"training data, which inflates the scores. The first: "
            f"{duplicates[0][:60]!r}"
        )
