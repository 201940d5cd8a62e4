"""The tagging head: an optional BiLSTM, the emission layer and the CRF transitions."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from ..tokens.separators import SEPARATOR_TYPE_COUNT
from ..tokens.windows import WindowBatch
from .bfloat16 import pad_rows, supports_bfloat16
from .language_model import AuxiliaryGradient, LanguageModelLoss
from .recurrent import run_bilstm
from .tensors import apply_dropout, copy_to_device, gather_rows
from .window_outputs import find_output_rows

# A new tag's bias starts this far below O's, so it changes no prediction until trained.
_NEW_TAG_BIAS_OFFSET = 6.0


class TokenFeatures(NamedTuple):
    """The inputs of the head for concatenated sequences. Each has shape (tokens,).

    Attributes:
        word_rows: The token's row in the encoder's embeddings.
        line_break_ids: The token's row in `Head.compute_line_break_vectors()`.
        match_ids: The token's row in the gazetteer's feature matrix.
    """

    word_rows: NDArray
    line_break_ids: NDArray
    match_ids: NDArray


class Head(nn.Module):
    """Computes emission scores from any encoder's embeddings.

    Args:
        input_width: The width of the embeddings.
        width: The hidden size of each LSTM direction.
        depth: The number of BiLSTM layers, which may be 0.
        tag_count: The number of output tags.
        hidden_width: The width of a ReLU layer before the output, or 0 for none. It
            lets the left and the right context interact.
        mixed_precision: Where it is faster on a CPU, train in bfloat16 and let the
            runtime use 16-bit integers.
        neighbour_loss: The weight of `LanguageModelLoss` in training.
        gazetteer_feature_count: The number of gazetteer match features.
    """

    def __init__(
        self,
        *,
        input_width: int,
        width: int,
        depth: int,
        tag_count: int,
        hidden_width: int = 0,
        mixed_precision: bool = False,
        neighbour_loss: float = 0.0,
        gazetteer_feature_count: int = 0,
    ) -> None:
        super().__init__()
        self.settings: dict[str, Any] = {
            "input_width": input_width,
            "width": width,
            "depth": depth,
            "tag_count": tag_count,
            "hidden_width": hidden_width,
            "mixed_precision": mixed_precision,
            "neighbour_loss": neighbour_loss,
        }
        # Index 0 is the break before a token and index 1 the break after it. The
        # embedding of a break type that training never sees remains zero.
        self.line_break_embeddings = nn.Parameter(
            torch.zeros(2, SEPARATOR_TYPE_COUNT - 1, input_width)
        )
        self.gazetteer_embeddings: nn.Parameter | None
        self.register_parameter("gazetteer_embeddings", None)
        self.resize_gazetteer_embeddings(gazetteer_feature_count)
        *input_widths, top_width = [input_width] + [2 * width] * depth
        self.forward_lstms = nn.ModuleList(nn.LSTM(n, width) for n in input_widths)
        self.backward_lstms = nn.ModuleList(nn.LSTM(n, width) for n in input_widths)
        self.language_model_loss = (
            LanguageModelLoss(input_width, width) if neighbour_loss and depth else None
        )
        self.hidden = nn.Linear(top_width, hidden_width) if hidden_width else None
        self.output = nn.Linear(hidden_width or top_width, tag_count)
        self.transitions = nn.Parameter(torch.zeros(tag_count + 1, tag_count + 1))

    def forward(
        self,
        embeddings: Tensor,
        tokens: TokenFeatures,
        window_batches: Sequence[WindowBatch],
        match_features: NDArray | None = None,
        dropout: float = 0.0,
    ) -> Tensor:
        """Return the emissions, with shape (tokens, tag_count).

        Args:
            embeddings: (rows, input_width), the output of the encoder.
            tokens: The features of every token.
            window_batches: The windows that the BiLSTM reads. Unused at depth 0.
            match_features: (match_types, gazetteer_feature_count), from the gazetteer.
            dropout: The dropout rate. Above 0, it also enables `LanguageModelLoss`.
        """
        if not self.forward_lstms:
            inputs = apply_dropout(gather_rows(embeddings, tokens.word_rows), dropout)
            inputs = inputs + gather_rows(*self._embed_features(tokens, match_features))
            with self._autocast():
                states = self._apply_hidden_layer(inputs)
            return self.output(states.float())
        outputs = []
        for items, lengths, _ in window_batches:
            word_rows, *other_features = (column[items] for column in tokens)
            # The language model's softmax covers only this window batch's words.
            used_rows, word_rows = np.unique(word_rows, return_inverse=True)
            outputs.append(
                self._score_sequences(
                    gather_rows(embeddings, used_rows),
                    TokenFeatures(word_rows, *other_features),
                    lengths,
                    match_features,
                    dropout,
                )
            )
        return gather_rows(torch.cat(outputs), find_output_rows(window_batches))

    def compute_line_break_vectors(self) -> Tensor:
        """Return the summed embeddings of each (break before, break after) pair."""
        before, after = nn.functional.pad(self.line_break_embeddings, (0, 0, 1, 0))
        return (before[:, None] + after).flatten(0, 1)

    @torch.no_grad()
    def resize_gazetteer_embeddings(self, feature_count: int) -> None:
        """Grow the gazetteer embeddings to `feature_count` rows. New rows are zero."""
        previous: Tensor | None = self.gazetteer_embeddings
        if previous is None:
            previous = self.line_break_embeddings[0, :0]
        if (new_row_count := feature_count - len(previous)) > 0:
            resized = nn.functional.pad(previous, (0, 0, 0, new_row_count))
            self.gazetteer_embeddings = nn.Parameter(resized)
            self.settings["gazetteer_feature_count"] = feature_count

    @torch.no_grad()
    def remap_tags(self, source_tag_ids: list[int | None]) -> None:
        """Resize the output, giving tag `i` the weights of tag `source_tag_ids[i]`.

        A tag whose source is None starts as a copy of tag 0 with a lower bias.
        """
        rows = [tag_id or 0 for tag_id in source_tag_ids]
        is_new = self.transitions.new_tensor([i is None for i in source_tag_ids])
        self.output.weight = nn.Parameter(self.output.weight[rows])
        self.output.bias = nn.Parameter(
            self.output.bias[rows] - _NEW_TAG_BIAS_OFFSET * is_new
        )
        self.transitions = nn.Parameter(self.transitions[[*rows, -1]][:, [*rows, -1]])
        self.settings["tag_count"] = self.output.out_features = len(rows)

    def reset_output(self, tag_count: int) -> None:
        """Reinitialize the output layer and the transitions for `tag_count` tags."""
        device, size = self.transitions.device, tag_count + 1
        self.output = nn.Linear(self.output.in_features, tag_count, device=device)
        self.transitions = nn.Parameter(torch.zeros(size, size, device=device))
        self.settings["tag_count"] = tag_count

    def _score_sequences(
        self,
        embeddings: Tensor,
        tokens: TokenFeatures,
        lengths: NDArray,
        match_features: NDArray | None,
        dropout: float,
    ) -> Tensor:
        # A word has one dropout mask for the batch, so that it is projected only once.
        features, feature_rows = self._embed_features(tokens, match_features)
        states = torch.cat([apply_dropout(embeddings, dropout), features])
        rows = np.column_stack([tokens.word_rows, len(embeddings) + feature_rows])
        auxiliary_gradient = None
        with self._autocast():
            for lstms in zip(self.forward_lstms, self.backward_lstms, strict=True):
                directions = run_bilstm(lstms, states, rows, lengths)
                # Higher layers have seen both directions, and so the target words.
                if self.language_model_loss and dropout and not auxiliary_gradient:
                    auxiliary_gradient = self.language_model_loss(
                        directions,
                        embeddings,
                        tokens.word_rows,
                        lengths,
                        self.settings["neighbour_loss"],
                    )
                states = apply_dropout(torch.cat(directions, dim=1), dropout)
                rows = np.arange(len(states))[:, None]
            states = self._apply_hidden_layer(states)
        emissions = self.output(states.float())
        if auxiliary_gradient:
            return AuxiliaryGradient.apply(emissions, *auxiliary_gradient)
        return emissions

    def _embed_features(
        self, tokens: TokenFeatures, match_features: NDArray | None
    ) -> tuple[Tensor, NDArray]:
        """Return a vector for each distinct pair of a line break ID and a match ID.

        The second result has each token's row in the first.
        """
        vectors = self.compute_line_break_vectors()
        keys, rows = np.unique_inverse(
            tokens.match_ids * len(vectors) + tokens.line_break_ids
        )
        match_ids, line_break_ids = np.divmod(keys, len(vectors))
        vectors = gather_rows(vectors, line_break_ids)
        if match_features is not None and self.gazetteer_embeddings is not None:
            features = copy_to_device(match_features[match_ids], vectors.device)
            vectors = vectors + features.float() @ self.gazetteer_embeddings
        return vectors, rows

    def _apply_hidden_layer(self, states: Tensor) -> Tensor:
        if not self.hidden:
            return states
        return self.hidden(pad_rows(states))[: len(states)].relu()

    def _autocast(self) -> torch.autocast:
        return torch.autocast("cpu", torch.bfloat16, enabled=self._uses_bfloat16())

    def _uses_bfloat16(self) -> bool:
        return (
            self.settings["mixed_precision"]
            and self.transitions.is_cpu
            and torch.is_grad_enabled()
            and supports_bfloat16(self.transitions.device)
        )
