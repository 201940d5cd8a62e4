"""The interface between the tagger and its encoder.

To add an encoder, subclass `Encoder` in a new module, build its Thinc layer with
`attrs={ENCODER_ATTRIBUTE: YourEncoder}`, and register the builder as an architecture.
Any other spaCy `tok2vec` layer works through `Tok2VecEncoder`.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

from numpy.typing import NDArray
from spacy.tokens import Doc
from spacy.vocab import Vocab
from thinc.api import Model

from ..nn.threads import limit_threads
from ..tokens.batch import Batch
from .inference_cache import InferenceCache

if TYPE_CHECKING:
    from torch import Tensor

    from ..runtime.head import WordLookup

# The layer attribute that holds the `Encoder` subclass. Thinc does not save it.
ENCODER_ATTRIBUTE = "encoder_class"
# spaCy's layers run on every sample Doc during initialization, only to infer sizes.
_MAX_INITIALIZATION_DOCS = 10


class Encoding(NamedTuple):
    """The output of an encoder for one batch.

    Attributes:
        embeddings: (rows, width), a float32 tensor. In training it requires gradients.
        word_rows: (words,), the row of each word of the batch in `embeddings`.
        finish_backward: If set, it is called after torch's backward pass, to propagate
            `embeddings.grad` to layers outside torch's autograd graph.
    """

    embeddings: Tensor
    word_rows: NDArray
    finish_backward: Callable[[], object] | None = None


class Encoder(ABC):
    """A stateless view of a Thinc layer that computes a vector for each word.

    Args:
        layer: The Thinc layer, which owns the weights.
    """

    def __init__(self, layer: Model) -> None:
        self.layer = layer

    @property
    def needs_warm_up(self) -> bool:
        """Whether loading should run the model, to speed up the first real batch."""
        return False

    def initialize(self, docs: list[Doc]) -> int:
        """Initialize the weights from the training Docs. Return the output width."""
        return self.layer.initialize(X=docs).get_dim("nO")

    @abstractmethod
    def encode(self, batch: Batch, is_train: bool) -> Encoding:
        """Return the vectors of the words in `batch`, which has at least one word."""

    def update_vocabulary(self, docs: list[Doc]) -> None:  # noqa: B027
        """Add the words of `docs` to the vocabulary, if the encoder has one."""


class ContextFreeEncoder(Encoder):
    """An encoder whose vector for a word depends only on that word.

    On a CPU, the tagger then runs without torch and caches its results by word.
    """

    @property
    @abstractmethod
    def inference_cache(self) -> InferenceCache:
        """The cache of the encoder's weights, which is replaced when they change."""

    @abstractmethod
    def embed_words(self, words: list[str], vocab: Vocab) -> NDArray:
        """Return (words, width) embeddings for inference, without using torch."""

    @abstractmethod
    def index_words(self, batch: Batch) -> tuple[NDArray, WordLookup]:
        """Return the cache key of each word, and a function that embeds words by index.

        The keys are uint64, and words with equal keys have equal vectors.
        """


class Tok2VecEncoder(Encoder):
    """Adapts any layer that maps a list of Docs to an array for each Doc."""

    def initialize(self, docs: list[Doc]) -> int:
        layer = self.layer.initialize(X=docs[:_MAX_INITIALIZATION_DOCS])
        # A transformer listener has a width, but the layers around it do not.
        if layer.has_ref("listener"):
            layer = layer.get_ref("listener")
        return layer.get_dim("nO")

    def encode(self, batch: Batch, is_train: bool) -> Encoding:
        from .dlpack import convert_to_array, convert_to_tensor

        ops: Any = self.layer.ops
        arrays, backprop = self.layer(list(batch.docs), is_train)
        joined = ops.xp.concatenate([ops.asarray2f(a) for a in arrays if len(a)])
        embeddings: Any = convert_to_tensor(joined).requires_grad_(is_train)

        def finish_backward() -> None:
            backprop(batch.split_by_doc(convert_to_array(embeddings.grad)))

        return Encoding(
            embeddings, batch.word_indices, finish_backward if is_train else None
        )


def get_encoder(layer: Model) -> Encoder:
    """Return the `Encoder` view of a Thinc layer."""
    return layer.attrs.get(ENCODER_ATTRIBUTE, Tok2VecEncoder)(layer)


def forward_as_tok2vec(
    layer: Model, docs: list[Doc], is_train: bool
) -> tuple[list, Callable]:
    """The Thinc forward function that makes an `Encoder` usable as a spaCy `tok2vec`.

    Returns:
        A (tokens, width) array for each Doc, with zeros for whitespace tokens, and the
        backprop callback.
    """
    from ..nn.tensors import copy_to_device, gather_rows
    from .dlpack import convert_to_array, convert_to_tensor

    ops: Any = layer.ops
    batch = Batch(docs)
    if len(batch) == 0:
        zeros = ops.alloc2f(len(batch.orths), layer.maybe_get_dim("nO") or 0)
        return batch.split_by_doc(zeros), lambda _: []
    with limit_threads():
        embeddings, word_rows, _ = get_encoder(layer).encode(batch, is_train)
        output = embeddings.new_zeros(len(batch.orths), embeddings.shape[1])
        word_indices = copy_to_device(batch.word_indices, output.device)
        output = output.index_copy(0, word_indices, gather_rows(embeddings, word_rows))

    def backprop(d_arrays: list) -> list:
        if output.requires_grad:
            with limit_threads():
                output.backward(convert_to_tensor(ops.xp.concatenate(d_arrays)))
        return []

    return batch.split_by_doc(convert_to_array(output)), backprop
