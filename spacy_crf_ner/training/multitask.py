"""Trains one network on several corpora, with an output layer for each label scheme."""

import logging
import time
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import torch
from spacy.util import fix_random_seed
from torch import nn

from ..files import write_file_atomically
from ..layers.shim import get_shim
from ..layers.tagger import get_head_shim
from ..pipeline.component import CrfEntityRecognizer
from .mixture import WeightedCorpus, iter_mixed_batches
from .segmentation import build_packed_example
from .segments import count_tokens

logger = logging.getLogger(__name__)

# The components of the output layers, by name.
type Recognizers = Mapping[str, CrfEntityRecognizer]

# The attributes of `Head` that belong to one output layer.
_OUTPUT_ATTRIBUTES = "output", "transitions"
_WARMUP_FRACTION = 0.01
# The loss is a sum over the sequences of a batch, not a mean.
_MAX_GRADIENT_NORM = 200.0


@dataclass(frozen=True)
class MultitaskSettings:
    """The settings of `train_multitask`.

    Attributes:
        tokens: The length of the run.
        batch_tokens: The approximate number of tokens in a batch.
        learn_rate: The peak learning rate.
        decay_fraction: The final fraction of the run, in which the rate falls to 0.
        weight_decay: The decoupled weight decay.
        dropout: The dropout rate.
        checkpoint_tokens: The number of tokens between two checkpoints.
        freeze_encoder: Whether to train only the heads.
    """

    tokens: int
    batch_tokens: int = 4000
    learn_rate: float = 0.005
    decay_fraction: float = 0.6
    weight_decay: float = 0.04
    dropout: float = 0.15
    checkpoint_tokens: int = 4_000_000
    freeze_encoder: bool = False

    def compute_learn_rate(self, token_count: int) -> float:
        """Return the learning rate after `token_count` tokens."""
        progress = token_count / self.tokens
        factors = progress / _WARMUP_FRACTION, (1 - progress) / self.decay_fraction, 1
        return self.learn_rate * max(0, min(factors))


def _share_weights(recognizers: Recognizers) -> None:
    """Give all components the first one's weights, except for their output layers."""
    first, *others = (recognizer.model for recognizer in recognizers.values())
    encoder, head = get_shim(first.layers[0]).module, get_head_shim(first).module
    for model in others:
        get_shim(model.layers[0]).set_module(encoder)
        for name, value in (
            *head.named_children(),
            *head.named_parameters(recurse=False),
        ):
            if name not in _OUTPUT_ATTRIBUTES:
                setattr(get_head_shim(model).module, name, value)


def train_multitask(
    recognizers: Recognizers,
    corpora: Sequence[WeightedCorpus],
    settings: MultitaskSettings,
    checkpoint_path: Path,
    evaluate: Callable[[], object] = lambda: None,
) -> None:
    """Train the components in place, resuming from `checkpoint_path` if it exists.

    Args:
        recognizers: A component for each `WeightedCorpus.output`, with all of its
            labels. They must have the same config, with a `WordEncoder.v1`. All of
            them get the first one's weights, except for their output layers.
        corpora: The training data.
        settings: The length of the run and its hyperparameters.
        checkpoint_path: The file for the weights and the optimizer's state.
        evaluate: Called after each checkpoint.
    """
    checkpoint = torch.load(checkpoint_path) if checkpoint_path.exists() else None
    encoder = get_shim(next(iter(recognizers.values())).model.layers[0])
    if checkpoint:
        # The vocabulary that the caller built may differ from the checkpoint's.
        encoder.build_module(**checkpoint["encoder_settings"])
    encoder.module.requires_grad_(not settings.freeze_encoder)
    _share_weights(recognizers)
    modules = _collect_modules(recognizers)
    optimizer = torch.optim.AdamW(
        modules.parameters(),
        betas=(0.9, 0.99),
        weight_decay=settings.weight_decay,
        fused=True,
    )
    token_count = 0
    if checkpoint:
        token_count = checkpoint["token_count"]
        modules.load_state_dict(checkpoint["weights"])
        optimizer.load_state_dict(checkpoint["optimizer"])
    fix_random_seed(token_count)
    batches = iter_mixed_batches(corpora, settings.batch_tokens)
    while token_count < settings.tokens:
        end = min(token_count + settings.checkpoint_tokens, settings.tokens)
        losses, counts, start_time = Counter[str](), Counter[str](), time.process_time()
        while token_count < end:
            output, texts = next(batches)
            recognizer = recognizers[output]
            example = build_packed_example(recognizer.vocab, texts, is_nested=False)
            (loss,) = recognizer.update([example], drop=settings.dropout).values()
            batch_tokens = sum(map(count_tokens, texts))
            token_count += batch_tokens
            losses.update({output: loss})
            counts[output] += batch_tokens
            _apply_gradients(
                modules, optimizer, settings.compute_learn_rate(token_count)
            )
        checkpoint = {
            "token_count": token_count,
            "encoder_settings": encoder.state.settings,
            "weights": modules.state_dict(),
            "optimizer": optimizer.state_dict(),
        }
        with write_file_atomically(checkpoint_path) as file:
            torch.save(checkpoint, file)
        rate = counts.total() / (time.process_time() - start_time)
        logger.info(
            f"{token_count:,} tokens, {rate:,.0f} per CPU second. Loss per 100 tokens: "
            + ", ".join(
                f"{n} {100 * losses[n] / counts[n]:.1f}" for n in sorted(counts)
            )
        )
        # Accessing the modules discards each component's cached inference weights.
        _collect_modules(recognizers)
        evaluate()
    _collect_modules(recognizers)


def _collect_modules(recognizers: Recognizers) -> nn.ModuleList:
    layers = (layer for pipe in recognizers.values() for layer in pipe.model.layers)
    return nn.ModuleList(get_shim(layer).module for layer in layers)


def _apply_gradients(
    modules: nn.Module, optimizer: torch.optim.Optimizer, learn_rate: float
) -> None:
    for parameter in modules.parameters():
        if parameter.grad is not None:
            parameter.grad = parameter.grad.to_dense()
    nn.utils.clip_grad_norm_(modules.parameters(), _MAX_GRADIENT_NORM, foreach=True)
    for group in optimizer.param_groups:
        group["lr"] = learn_rate
    optimizer.step()
    # This leaves no gradient, so a step skips the output layers that its batch lacks.
    optimizer.zero_grad()
