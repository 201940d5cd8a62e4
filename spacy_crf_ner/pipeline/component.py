"""The `crf_ner` component: spaCy's pipe interface and the public methods."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

from spacy.language import Language
from spacy.pipeline import TrainablePipe
from spacy.tokens import Doc, Span
from spacy.training import Example, validate_examples
from spacy.vocab import Vocab
from thinc.api import Model, Optimizer, set_dropout_rate

from ..crf.schemes import TagSet
from ..errors import CrfNerError
from ..layers import gazetteer
from ..layers.tagger import Scores
from ..tokens.batch import Batch, iter_batches
from ..tokens.entities import DEFAULT_SPANS_KEY, FLAT_STORE, EntityStore
from ..tokens.packing import unpack_sequences
from ..tokens.rejected_spans import INCORRECT_SPANS_KEY
from . import confidence, inference, storage
from .annotations import Predictions, write_predictions
from .calibration import fit_temperature, sample_calibration_examples
from .fine_tuning import prepare_fine_tuning
from .gold import AlignedAnnotations, align_annotations, get_gold_labels
from .initialization import initialize_component, read_examples
from .language_monitor import LanguageMonitor
from .loss import compute_loss
from .microbatching import Microbatcher
from .output_layout import OutputLayout, resize_output
from .presets import read_presets
from .scoring import remove_predicted_labels, score_nested_entities
from .skipped_entities import SkippedEntityCounts
from .teacher import Teacher


class CrfEntityRecognizer(TrainablePipe):
    """A named entity recognizer with a neural CRF and calibrated confidences.

    Args:
        vocab: The shared vocabulary.
        model: The network, as built by `spacy_crf_ner.Tagger.v1`.
        name: The component's name in the pipeline.
        scheme: The tagging scheme, "BILUO" or "BIO".
        threshold: The minimum confidence of a predicted entity, from 0 to 1.
        document_context: Whether other occurrences of a name in the Doc affect its
            label. With None, a new component has it on, and a loaded one as saved.
        nested: Whether to predict nested entities. With None, the gold decides.
        spans_key: The span group that a nested model reads gold from and writes to.
        incorrect_spans_key: The span group of rejected spans in the gold, or None.
        scorer: The function that scores `doc.ents`.

    Attributes:
        layout: The labels and nesting levels of the output layer.
        teacher: The original model, while fine-tuning preserves unannotated labels.
        language_monitor: Set by `spacy_crf_ner.load` for an English model, until it is
            updated. It warns once if the input is mostly in another language.
        last_learn_rate: The learning rate of the last update. spaCy does not pass the
            optimizer to loggers.
    """

    def __init__(
        self,
        vocab: Vocab,
        model: Model,
        name: str = "crf_ner",
        *,
        scheme: str = "BILUO",
        threshold: float = 0.0,
        document_context: bool | None = None,
        nested: bool | None = None,
        spans_key: str = DEFAULT_SPANS_KEY,
        incorrect_spans_key: str | None = INCORRECT_SPANS_KEY,
        scorer: Callable | None = None,
    ) -> None:
        self.vocab = vocab
        self.model = model
        self.name = name
        self.threshold = threshold
        self.nested = nested
        self.spans_key = spans_key
        self.incorrect_spans_key = incorrect_spans_key
        self.scorer = scorer
        self.last_learn_rate: float | None = None
        self.teacher: Teacher | None = None
        self.language_monitor: LanguageMonitor | None = None
        self._microbatcher = Microbatcher()
        self._context_override = document_context
        settings = {"scheme": scheme, "document_context": True}
        self._apply_settings(storage.complete_settings(settings))

    def __setstate__(self, state: tuple) -> None:
        super().__setstate__(state)  # type: ignore[misc]
        # A spawned process unpickles the component without calling `__init__`.
        confidence.register_extension()

    def _apply_settings(self, settings: dict[str, Any]) -> None:
        self.cfg: dict[str, Any] = settings
        if self._context_override is not None:
            self.document_context = self._context_override
        self.layout = OutputLayout.from_settings(settings)
        for label in self.labels:
            self.vocab.strings.add(label, allow_transient=False)  # type: ignore[call-arg]
        self._needs_calibration = False
        self._skipped_counts = SkippedEntityCounts()
        confidence.register_extension()

    @property
    def threshold(self) -> float:
        """The minimum confidence of a predicted entity."""
        return self._threshold

    @threshold.setter
    def threshold(self, value: float) -> None:
        if not 0.0 <= value <= 1.0:
            raise CrfNerError(f"`threshold` must be between 0 and 1, not {value}.")
        self._threshold = value

    @property
    def document_context(self) -> bool:
        """Whether other occurrences of a name in the Doc affect its label."""
        return self.cfg["document_context"]

    @document_context.setter
    def document_context(self, value: bool) -> None:
        if value not in (True, False):
            raise CrfNerError(f"`document_context` must be a boolean, not {value!r}.")
        self._context_override = self.cfg["document_context"] = bool(value)

    @property
    def tags(self) -> TagSet:
        """The tag set of one nesting level."""
        return self.layout.tags

    @property
    def labels(self) -> tuple[str, ...]:
        """The entity labels, in the order of their ids."""
        return self.layout.tags.labels

    @property
    def label_data(self) -> list[str]:
        """The labels in the format of `spacy init labels`."""
        return list(self.labels)

    @property
    def entity_store(self) -> EntityStore:
        """The location that this component reads gold from and writes entities to."""
        is_nested = self.layout.levels > 1 if self.nested is None else self.nested
        return EntityStore(self.spans_key) if is_nested else FLAT_STORE

    @property
    def seen_names(self) -> list[int]:
        """The sorted `hash_name` values of the training entities."""
        return self.cfg["seen_names"]

    @property
    def is_resizable(self) -> bool:
        """True, because labels can be added to a trained model."""
        return True

    def add_label(self, label: str) -> int:
        """Add a label, keeping all weights. Return 1 if it is new, and otherwise 0."""
        is_new = label not in self.labels
        self.extend_layout([label], 1)
        return int(is_new)

    def extend_layout(self, labels: Iterable[str], levels: int) -> None:
        """Ensure that the output has `labels` and `levels`, keeping all weights."""
        if (layout := self.layout.copy_extended(labels, levels)) is not self.layout:
            resize_output(self.model, self.layout, layout)
            if self.teacher:
                resize_output(self.teacher.model, self.layout, layout)
            self._apply_settings(self.cfg | layout.to_settings())

    def reset_layout(self, labels: Sequence[str], levels: int) -> None:
        """Replace the layout and calibration. The caller must rebuild the output."""
        layout = OutputLayout.create(self.tags.scheme, labels, levels)
        self._apply_settings(self.cfg | layout.to_settings() | {"temperature": 1.0})

    def add_names(self, label: str, names: Iterable[str]) -> None:
        """Add `names` to the gazetteer for `label`, without retraining.

        Raises:
            CrfNerError: If the model was not trained with a gazetteer for `label`.
        """
        gazetteer.add_names(self.model, label, names)

    # Inference

    def pipe(self, stream: Iterable[Doc], *, batch_size: int = 1000) -> Iterator[Doc]:
        """Tag Docs in batches of at most `batch_size`, and fewer if they are long."""
        max_tokens = inference.get_max_batch_tokens(self.model, self.tags)
        for docs in iter_batches(stream, batch_size, max_tokens):
            yield from super().pipe(docs, batch_size=len(docs))

    def predict(self, docs: Iterable[Doc]) -> Predictions:
        """Return the new entities of `docs`, without modifying them."""
        batch = Batch(list(docs))
        if self.language_monitor:
            self.language_monitor.check_batch(batch)
        presets = read_presets(batch, self.labels)
        distribution = inference.predict_distribution(self, batch, presets)
        return distribution.decode(self.threshold)

    def set_annotations(self, docs: Iterable[Doc], predictions: Predictions) -> None:
        """Write the result of `predict` to `docs`."""
        if (docs := list(docs)) != predictions.batch.docs:
            predictions = predictions._replace(batch=Batch(docs))
        model_id = inference.compute_model_id(self)
        write_predictions(predictions, self.entity_store, self.labels, model_id)

    def nbest(self, doc: Doc, k: int) -> list[tuple[float, list[Span]]]:
        """Return the `k` most probable entity sets of `doc`, without modifying it.

        Returns:
            Pairs of a probability and a list of spans, most probable first. Each list
            includes other components' entities, and excludes inner entities.

        Raises:
            CrfNerError: If `k` is negative.
        """
        model_id = inference.compute_model_id(self)
        presets = [e for e in doc.ents if confidence.get_model_id(e) != model_id]
        paths = inference.predict_doc_distribution(self, doc).find_nbest(k)
        return [
            (probability, sorted(presets + spans, key=lambda span: span.start))
            for probability, spans in paths
        ]

    def candidates(self, doc: Doc, min_confidence: float) -> list[Span]:
        """Return each span that reaches `min_confidence`, without modifying `doc`.

        The spans are in text order and can overlap. Other components' entities are
        excluded.
        """
        distribution = inference.predict_doc_distribution(self, doc)
        return distribution.find_candidates(min_confidence)

    # Training

    def initialize(
        self,
        get_examples: Callable[[], Iterable[Example]],
        *,
        nlp: Language | None = None,
        labels: Sequence[str] | None = None,
        pretrained: str | None = None,
        output_transfer: float = 0.0,
        names: Mapping[str, Sequence[str]] | None = None,
    ) -> None:
        """Build a new network for the training examples.

        Args:
            get_examples: Returns the training examples.
            nlp: The pipeline that contains this component.
            labels: Labels to add before those of the examples.
            pretrained: A pipeline that provides all weights except the output layer's.
            output_transfer: Above 0, each label starts from the labels of `pretrained`
                that it resembles, with their weights multiplied by this factor.
            names: Gazetteers by label. Their matches become input features.

        Raises:
            CrfNerError: If there are too many labels, or most gold entities are
                misaligned with the tokens.
        """
        examples = read_examples(get_examples)
        initialize_component(
            self, examples, nlp, labels or (), pretrained, output_transfer, names or {}
        )

    def start_fine_tuning(
        self,
        examples: Sequence[Example],
        *,
        keep_unmarked: bool = True,
        fresh_output: bool = False,
        freeze: bool = False,
    ) -> list[str]:
        """Prepare a trained component for updates on new data.

        Args:
            examples: The new training examples.
            keep_unmarked: Whether to treat labels that never occur in `examples` as
                unannotated, which preserves them, rather than as absent.
            fresh_output: Whether to reinitialize the output layer and the transitions
                with only the labels of `examples`.
            freeze: Whether to train only the output layer and the transitions.

        Returns:
            The model's previous labels that never occur in `examples`.
        """
        return prepare_fine_tuning(
            self,
            examples,
            keep_unmarked=keep_unmarked,
            fresh_output=fresh_output,
            freeze=freeze,
        )

    def get_unannotated_labels(self, gold: Iterable[Doc]) -> set[str]:
        """Return the labels that fine-tuning preserves and `gold` does not contain."""
        return self.teacher.get_unannotated_labels(gold) if self.teacher else set()

    def update(
        self,
        examples: Iterable[Example],
        *,
        drop: float = 0.0,
        sgd: Optimizer | None = None,
        losses: dict[str, float] | None = None,
    ) -> dict[str, float]:
        """Backpropagate the loss on `examples`, adding any new labels and levels.

        Args:
            examples: One batch of examples.
            drop: The dropout rate.
            sgd: If given, the optimizer that applies the gradient.
            losses: Updated in place under this component's name, and returned.
        """
        losses = {} if losses is None else losses
        losses.setdefault(self.name, 0.0)
        examples = list(examples)
        validate_examples(examples, "CrfEntityRecognizer.update")
        labels = get_gold_labels((eg.reference for eg in examples), self.entity_store)
        self.extend_layout(labels, 1)
        self.language_monitor = None
        set_dropout_rate(self.model, drop)
        loss = self._microbatcher.accumulate_gradients(
            self.model, examples, self._backpropagate
        )
        if sgd not in (None, False):
            self.finish_update(sgd)
        self._needs_calibration = True
        losses[self.name] += loss
        return losses

    def finish_update(self, sgd: Optimizer) -> None:
        """Apply the accumulated gradient, and record the learning rate."""
        self.last_learn_rate = sgd.learn_rate
        super().finish_update(sgd)

    def get_loss(
        self, examples: Sequence[Example], scores: Scores
    ) -> tuple[float, Scores]:
        """Return the negative log-likelihood and its gradient for `scores`."""
        return self._compute_loss(*self._align_examples(examples), scores)

    def _backpropagate(self, examples: list[Example]) -> float:
        batch, gold = self._align_examples(examples)
        self.extend_layout((), len(gold.levels))
        scores, backprop = self.model.begin_update(batch)
        loss, d_scores = self._compute_loss(batch, gold, scores)
        backprop(d_scores)
        return loss

    def _align_examples(
        self, examples: Sequence[Example]
    ) -> tuple[Batch, AlignedAnnotations]:
        batch = Batch([example.predicted for example in examples])
        store, rejected_key = self.entity_store, self.incorrect_spans_key
        gold = align_annotations(batch, examples, store, rejected_key)
        unpack_sequences(batch)
        return batch, gold

    def _compute_loss(
        self, batch: Batch, gold: AlignedAnnotations, scores: Scores
    ) -> tuple[float, Scores]:
        counts = self._skipped_counts
        result = compute_loss(self.tags, batch, gold, scores, self.teacher, counts)
        counts.emit_warning(f"{self.name}: in updates so far,")
        return result

    def score(self, examples: Iterable[Example], **kwargs: Any) -> dict[str, Any]:
        """Score the entities. The first evaluation after an update also calibrates.

        This is the only method to which `spacy train` passes the dev set.
        """
        examples, is_training = list(examples), self._needs_calibration
        if labels := self.get_unannotated_labels(eg.reference for eg in examples):
            # Skip calibration: the temperature was fitted on data that has `labels`.
            examples = remove_predicted_labels(examples, labels)
        elif is_training:
            self.calibrate(sample_calibration_examples(examples))
        return super().score(examples, **kwargs) | score_nested_entities(
            examples, self.entity_store, is_training=is_training
        )

    def calibrate(self, examples: Iterable[Example]) -> float:
        """Fit the temperature to held-out `examples`, and return it."""
        self.cfg["temperature"] = fit_temperature(self, list(examples))
        self._needs_calibration = False
        return self.cfg["temperature"]

    # Serialization

    def to_bytes(self, *, exclude: Sequence[str] = ()) -> bytes:
        """Serialize the component. `exclude` can contain "vocab"."""
        return storage.save_to_bytes(self.cfg, self.model, self.vocab, exclude)

    def from_bytes(self, bytes_data: bytes, *, exclude: Sequence[str] = ()) -> Self:
        """Load the output of `to_bytes` in place, and return the component."""
        settings = storage.load_from_bytes(bytes_data, self.model, self.vocab, exclude)
        self._apply_settings(settings)
        inference.warm_up(self)
        return self

    def to_disk(self, path: str | Path, *, exclude: Sequence[str] = ()) -> None:
        """Save the component to the directory `path`. `exclude` can contain "vocab"."""
        storage.save_to_directory(Path(path), self.cfg, self.model, self.vocab, exclude)

    def from_disk(self, path: str | Path, *, exclude: Sequence[str] = ()) -> Self:
        """Load the output of `to_disk` in place, and return the component."""
        settings = storage.load_from_directory(
            Path(path), self.model, self.vocab, exclude
        )
        self._apply_settings(settings)
        inference.warm_up(self)
        return self
