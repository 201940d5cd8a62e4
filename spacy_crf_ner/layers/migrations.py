"""Upgrades module states that earlier releases saved.

Each function returns a current state unchanged. They run when a layer is deserialized,
so they also apply to our encoders inside other components.
"""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from ..runtime.module_state import ModuleState
from ..runtime.vocabulary import hash_words
from ..tokens.separators import ROW_END, SEPARATOR_TYPE_COUNT, WRAP

# For each saved object, the current name of each earlier setting or array name prefix.
_RENAMED_KEYS = {
    "head": {
        "tags": "tag_count",
        "name_features": "gazetteer_feature_count",
        "moves": "transitions",
        "gaps": "line_break_embeddings",
        "names": "gazetteer_embeddings",
        "rightward": "forward_lstms",
        "leftward": "backward_lstms",
        "neighbours.sides": "language_model_loss.projections",
    },
    "word_encoder": {
        "characters.table": "characters.embedding",
        "characters.rightward": "characters.forward_lstm",
        "characters.leftward": "characters.backward_lstm",
    },
    "elmo": {
        "characters.table": "characters.embedding",
        "rightward": "forward_lstm",
        "leftward": "backward_lstm",
        "shares": "layer_logits",
    },
    "transformer": {"unknown": "unknown_id", "traits": "properties"},
    "gazetteer": {
        "longest": "max_name_length",
        "kinds": "label_set_ids",
        "members": "label_sets",
    },
}


def upgrade_state(name: str, state: ModuleState) -> ModuleState:
    """Return `state` in the current format.

    Args:
        name: The name of the Thinc layer that saved it, or "gazetteer".
        state: The state as it was deserialized.
    """
    renamed_keys = _RENAMED_KEYS.get(name, {})
    settings = {_rename_key(k, renamed_keys): v for k, v in state.settings.items()}
    arrays = {_rename_key(k, renamed_keys): v for k, v in state.arrays.items()}
    if name == "word_encoder" and "word_counts" in settings:
        counts = settings.pop("word_counts")
        hashed_counts = zip(hash_words(counts), counts.values(), strict=True)
        settings["hashed_word_counts"] = dict(hashed_counts)
    if name == "transformer" and not settings.get("properties"):
        # Format 1 derived these from the config, and reserved two positions.
        config = settings["config"]
        position_count = config.get("max_position_embeddings", 512) or 0
        settings["properties"] = [
            config.get("hidden_size") or config["dim"],
            position_count - 2 if position_count > 0 else None,
            config.get("pad_token_id") or 0,
        ]
    if name == "head":
        key = "line_break_embeddings"
        arrays[key] = _add_separator_types(arrays[key])
    return ModuleState(settings, arrays)


def _add_separator_types(embeddings: NDArray) -> NDArray:
    """Give each separator type that a head lacks the embedding that it had for it.

    Up to 0.3.0, a ROW_END was a WRAP, and any spaces were SAME_LINE, which is zero.
    Column i of `embeddings` belongs to type i + 1.
    """
    missing_count = SEPARATOR_TYPE_COUNT - 1 - embeddings.shape[1]
    if missing_count <= 0:
        return embeddings
    embeddings = np.pad(embeddings, [(0, 0), (0, missing_count), (0, 0)])
    embeddings[:, ROW_END - 1] = embeddings[:, WRAP - 1]
    return embeddings


def _rename_key(key: str, renamed_keys: Mapping[str, str]) -> str:
    for old_prefix, new_prefix in renamed_keys.items():
        if f"{key}.".startswith(f"{old_prefix}."):
            return new_prefix + key.removeprefix(old_prefix)
    return key
