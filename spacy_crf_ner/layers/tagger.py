"""The component's model: an encoder and the head, which output the CRF's scores."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple, cast

import numpy as np
from numpy.typing import NDArray
from spacy.tokens import Doc
from thinc.api import ArgsKwargs, Model

from ..nn.threads import limit_threads
from ..runtime.gazetteer import Gazetteer
from ..tokens.batch import Batch
from ..tokens.windows import iter_window_batches
from .encoder import ContextFreeEncoder, get_encoder
from .gazetteer import GAZETTEER_ATTRIBUTE, GAZETTEER_DROPOUT, get_gazetteer
from .runtime_scoring import RUNTIME_WINDOWS, compute_runtime_emissions
from .shim import ModuleShim, get_dropout_rate, get_shim, wrap_module

# All three use the same windows, so that results do not depend on the device. A CPU
# computes every padded position, whereas a GPU's cost is mostly per kernel launch.
_CPU_WINDOWS = RUNTIME_WINDOWS._replace(max_batch_tokens=12_288, max_padding=512)
_GPU_WINDOWS = RUNTIME_WINDOWS._replace(max_batch_tokens=65_536, max_padding=65_536)
_OUTPUT_PARAMETERS = "output.weight", "output.bias", "gazetteer_embeddings"


class Scores(NamedTuple):
    """The scores of a CRF, or their gradients, in host memory.

    Attributes:
        emissions: (words, tags).
        transitions: (tags + 1, tags + 1). The last index is the sequence boundary.
    """

    emissions: NDArray
    transitions: NDArray


def build_tagger(
    tok2vec: Model,
    width: int = 64,
    depth: int = 1,
    crf: bool = True,
    head_rate_factor: float = 1.0,
    transitions_rate_factor: float = 1.0,
    hidden_width: int = 0,
    mixed_precision: bool = True,
    neighbour_loss: float = 0.15,
) -> Model:
    """Build `spacy_crf_ner.Tagger.v1`, which maps a `Batch` to `Scores`.

    Args:
        tok2vec: One of our encoders, or any spaCy `tok2vec` layer.
        width: The hidden size of each LSTM direction.
        depth: The number of BiLSTM layers, which may be 0.
        crf: Whether to learn transition scores.
        head_rate_factor: The learning rate multiplier of the head.
        transitions_rate_factor: The learning rate multiplier of the transitions.
        hidden_width: The width of a ReLU layer before the output, or 0 for none.
        mixed_precision: Whether to use 16-bit arithmetic where it is faster on a CPU.
        neighbour_loss: The weight of the auxiliary language modeling loss.
    """
    is_context_free = isinstance(get_encoder(tok2vec), ContextFreeEncoder)
    settings = {
        "width": width,
        "depth": depth,
        "hidden_width": hidden_width,
        "mixed_precision": mixed_precision,
        # A contextual vector would reveal the adjacent words to the language model.
        "neighbour_loss": neighbour_loss if is_context_free else 0.0,
    }
    head = wrap_module(
        "head",
        "nn.head:Head",
        partial(_initialize_head, settings),
        convert_outputs=_convert_head_outputs,
    )
    get_shim(head).rate_factors = {
        "": head_rate_factor,
        "transitions": transitions_rate_factor if crf else 0.0,
    }
    return Model(
        "crf_tagger",
        _forward,
        init=_initialize_tagger,
        layers=[tok2vec, head],
        attrs={GAZETTEER_ATTRIBUTE: Gazetteer()},
        refs={"tok2vec": tok2vec, "head": head},
    )


def get_head_shim(model: Model) -> ModuleShim:
    """Return the shim of a tagger's head."""
    return get_shim(model.layers[1])


def uses_runtime(model: Model) -> bool:
    """Whether a tagger runs inference on the NumPy runtime instead of torch."""
    is_context_free = isinstance(get_encoder(model.layers[0]), ContextFreeEncoder)
    return is_context_free and get_head_shim(model).is_on_cpu


def update_vocabulary(model: Model, docs: list[Doc]) -> None:
    """Add the words of `docs` to every encoder inside a trained tagger."""
    for layer in model.walk():
        get_encoder(layer).update_vocabulary(docs)


def freeze_non_output_parameters(model: Model) -> None:
    """Train only a tagger's output layer and transitions. This is not saved."""
    factors = get_head_shim(model).rate_factors
    factors.update(dict.fromkeys(_OUTPUT_PARAMETERS, factors[""]) | {"": 0.0})
    get_head_shim(model).is_input_frozen = True


def _initialize_tagger(model: Model, X: list[Doc], Y: int) -> None:
    """Initialize the layers for the training Docs `X` and the tag count `Y`."""
    tok2vec, head = model.layers
    model.attrs[GAZETTEER_ATTRIBUTE] = Gazetteer()
    head.initialize(X=get_encoder(tok2vec).initialize(X), Y=Y)


def _initialize_head(settings: dict[str, Any], head: Model, X: int, Y: int) -> None:
    get_shim(head).build_module(input_width=X, tag_count=Y, **settings)


def _convert_head_outputs(
    head: Model, inputs_and_output: tuple, is_train: bool
) -> tuple[Scores, Callable]:
    """Copy the scores to the host, where the CRF runs, and their gradients back."""
    from ..nn.tensors import copy_to_device

    shim, emissions = get_shim(head), inputs_and_output[1]

    def convert_gradients(d_scores: Scores) -> ArgsKwargs:
        outputs = emissions, shim.get_readonly_module().transitions
        gradients = [
            copy_to_device(gradient.astype(np.float32, copy=False), emissions.device)
            for gradient in d_scores
        ]
        return ArgsKwargs((outputs, gradients), {})

    scores = Scores(emissions.numpy(force=True), shim.get_parameter("transitions"))
    return scores, convert_gradients


def _forward(model: Model, batch: Batch, is_train: bool) -> tuple[Scores, Callable]:
    shim = get_head_shim(model)
    # Reading a parameter also raises the error for an uninitialized model.
    if len(batch) == 0 or not shim.is_built:
        transitions = shim.get_parameter("transitions")
        emissions = np.empty((0, len(transitions) - 1), np.float32)
    elif not is_train and uses_runtime(model):
        transitions = shim.get_parameter("transitions")
        encoder = cast(ContextFreeEncoder, get_encoder(model.layers[0]))
        emissions = compute_runtime_emissions(
            encoder, shim, get_gazetteer(model), batch
        )
    else:
        return _forward_with_torch(model, batch, is_train)
    return Scores(emissions, transitions), lambda _: []


def _forward_with_torch(
    model: Model, batch: Batch, is_train: bool
) -> tuple[Scores, Callable]:
    tok2vec, head = model.layers
    shim, gazetteer = get_shim(head), get_gazetteer(model)
    has_lstm = shim.get_readonly_module().settings["depth"] > 0
    from ..nn.head import TokenFeatures

    match_ids = gazetteer.match_words(batch, GAZETTEER_DROPOUT if is_train else 0.0)
    with limit_threads():
        trains_encoder = is_train and not shim.is_input_frozen
        encoding = get_encoder(tok2vec).encode(batch, trains_encoder)
    windows = _CPU_WINDOWS if shim.is_on_cpu else _GPU_WINDOWS
    arguments = (
        encoding.embeddings.to(shim.device),
        TokenFeatures(encoding.word_rows, batch.line_break_features, match_ids),
        list(iter_window_batches(batch.word_offsets, windows)) if has_lstm else [],
        gazetteer.match_features,
        get_dropout_rate(head, is_train),
    )
    scores, backprop_head = head(arguments, is_train)

    def backprop(d_scores: Scores) -> list:
        backprop_head(d_scores)
        if encoding.finish_backward:
            encoding.finish_backward()
        return []

    return scores, backprop
