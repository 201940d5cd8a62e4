"""Initializes a new output layer from a pretrained model's output layer.

Each new label starts as a weighted mean of the pretrained labels, including O. The
weights are the probabilities that the pretrained model assigns on the label's gold
mentions, so label names and the language don't matter.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from spacy.training import Example
from thinc.api import Model, NumpyOps

from ..crf.schemes import TagSet
from ..layers.tagger import get_head_shim
from ..tokens.batch import Batch
from ..tokens.entities import EntityStore
from .gold import align_annotations
from .presets import encode_labels

_MAX_SAMPLE_TOKENS = 20_000
# Bounds the size of the (words, tags) arrays of the sample.
_MAX_SAMPLE_ELEMENTS = 2_000_000
_BIAS_ITERATIONS = 20
# Added to each label's word count, so that a label without mentions has a finite bias.
_COUNT_SMOOTHING = 0.5


class OutputWeights(NamedTuple):
    """The output layer and the transitions of one nesting level.

    Attributes:
        weight: (tags, hidden_width).
        bias: (tags,).
        transitions: (tags + 1, tags + 1). The last index is the sequence boundary.
    """

    weight: NDArray
    bias: NDArray
    transitions: NDArray


def derive_output_weights(
    model: Model,
    source_tags: TagSet,
    tags: TagSet,
    examples: Sequence[Example],
    store: EntityStore,
    scale: float,
) -> OutputWeights:
    """Return the initial output weights for `tags`.

    Args:
        model: The pretrained network, with its own output layer.
        source_tags: The tags of that output layer.
        tags: The tags of the new output layer.
        examples: The training examples.
        store: The location of their gold entities.
        scale: The factor of the pretrained weights. Below 1, the initial distribution
            has a higher entropy.
    """
    max_tokens = min(_MAX_SAMPLE_TOKENS, _MAX_SAMPLE_ELEMENTS // len(tags))
    examples = examples[:: sum(map(len, examples)) // max_tokens + 1]
    batch = Batch([example.predicted for example in examples])
    gold = align_annotations(batch, examples, store)
    entities = encode_labels(gold.entities, tags.labels)
    words, span_ids = entities.expand_tokens()
    # Class 0 is O, class `i + 1` is label `i`, and -1 marks an unannotated word.
    classes = np.where(gold.is_outside, 0, -1)
    classes[words] = entities.labels[span_ids] + 1
    # Without a torch module, `predict` would also cache thousands of frequent words.
    get_head_shim(model).get_readonly_module()
    emissions = model.predict(batch).emissions[classes >= 0, : len(source_tags)]
    classes = classes[classes >= 0]

    mixture = _compute_tag_mixture(source_tags, tags, emissions, classes)
    source = _read_output_weights(model, len(source_tags))
    offsets = _fit_bias_offsets(tags, scale * emissions @ mixture.T, classes)
    boundary_mixture = np.pad(mixture, (0, 1))
    boundary_mixture[-1, -1] = 1.0
    return OutputWeights(
        scale * mixture @ source.weight,
        scale * mixture @ source.bias + offsets,
        scale * boundary_mixture @ source.transitions @ boundary_mixture.T,
    )


def write_output_weights(model: Model, weights: OutputWeights) -> None:
    """Copy `weights` to the outermost nesting level of `model`."""
    state = get_head_shim(model).module.state_dict()
    for (name, index), array in zip(
        _get_parameter_indices(len(weights.bias)).items(), weights, strict=True
    ):
        state[name][index] = state[name].new_tensor(array)


def _read_output_weights(model: Model, tag_count: int) -> OutputWeights:
    shim, indices = get_head_shim(model), _get_parameter_indices(tag_count)
    return OutputWeights(*(shim.get_parameter(n)[i] for n, i in indices.items()))


def _get_parameter_indices(tag_count: int) -> dict[str, slice | tuple[NDArray, ...]]:
    """Return the outermost level's index in each parameter of `OutputWeights`."""
    rows, with_boundary = slice(tag_count), np.r_[:tag_count, -1]
    return {
        "output.weight": rows,
        "output.bias": rows,
        "transitions": np.ix_(with_boundary, with_boundary),
    }


def _compute_tag_mixture(
    source_tags: TagSet, tags: TagSet, emissions: NDArray, classes: NDArray
) -> NDArray:
    """Return the weight of each source tag in each new tag, as (tags, source_tags)."""
    counts = np.zeros((len(tags.labels) + 1, len(source_tags.labels) + 1))
    counts[:, 0] = _COUNT_SMOOTHING
    np.add.at(counts, classes, _compute_class_probabilities(source_tags, emissions))
    mixture = np.zeros((len(tags), len(source_tags)))
    mixture[0, 0] = 1.0
    # A tag takes the source tags with the same position in an entity.
    for tag_ids, source_ids in zip(
        tags.span_tags.T, source_tags.span_tags.T, strict=True
    ):
        mixture[np.ix_(tag_ids, np.append(0, source_ids))] += counts[1:]
    return mixture / mixture.sum(axis=1, keepdims=True)


def _fit_bias_offsets(tags: TagSet, emissions: NDArray, classes: NDArray) -> NDArray:
    """Return the offset of each tag that makes each class as frequent as in the gold.

    Otherwise, labels that resemble O or the same source label would be overpredicted.
    This is iterative proportional fitting.
    """
    class_count = len(tags.labels) + 1
    expected = np.bincount(classes, minlength=class_count) + _COUNT_SMOOTHING
    offsets = np.zeros(len(tags))
    for _ in range(_BIAS_ITERATIONS):
        actual = _compute_class_probabilities(tags, emissions + offsets).sum(axis=0)
        offsets += np.log(expected / (actual + _COUNT_SMOOTHING / 2))[
            tags.label_ids + 1
        ]
    return offsets


def _compute_class_probabilities(tags: TagSet, emissions: NDArray) -> NDArray:
    """Return each word's probability of O and of each label, ignoring transitions."""
    tag_classes = np.eye(len(tags.labels) + 1, dtype=np.float32)[tags.label_ids + 1]
    return NumpyOps().softmax(emissions.astype(np.float32)) @ tag_classes
