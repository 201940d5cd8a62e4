"""Builds the multilingual model's table from the input embeddings of two models."""

import json
from pathlib import Path

import numpy as np
import torch
from huggingface_hub import hf_hub_download
from safetensors import safe_open

from spacy_crf_ner.runtime.module_state import ModuleState
from spacy_crf_ner.runtime.piece_table import compute_keys, mark_word_start, pack_keys
from spacy_crf_ner.runtime.word_table import WORD_START

from .quantization import quantize_vectors

# Each source is a model and its tensor. The word model's vocabulary is that of the
# piece model, followed by lowercase whole words. After 800,000 tokens of training, the
# mean dev F1 is 5.5 points lower without the piece model, and 1.2 without the other.
PIECE_SOURCE = (
    "FacebookAI/xlm-roberta-base",
    "roberta.embeddings.word_embeddings.weight",
)
WORD_SOURCE = "minishlab/potion-multilingual-128M", "embeddings"
# Each layout is (subvector_count, subvector_width). A subvector is stored in one byte.
PIECE_LAYOUT, WORD_LAYOUT = (40, 4), (32, 4)
_SENTENCEPIECE_WORD_START = "▁"


def write_piece_table(output_path: Path) -> None:
    """Write the state of a `PieceTable` to the safetensors file `output_path`."""
    torch.manual_seed(0)
    piece_rows, word_rows = map(read_vocabulary, (PIECE_SOURCE, WORD_SOURCE))
    pieces = [piece for piece in piece_rows if piece in word_rows]
    words = [w for w in word_rows if w not in piece_rows and w.lstrip().isalpha()]
    # Of two texts with the same key, the more frequent one is kept.
    texts = pieces + words
    keys = compute_keys(texts)
    kept = np.sort(np.unique(keys, return_index=True)[1])
    arrays = {"keys": pack_keys(keys[kept])}
    for name, source, rows, indices, layout in (
        ("pieces", PIECE_SOURCE, piece_rows, kept[kept < len(pieces)], PIECE_LAYOUT),
        ("words", WORD_SOURCE, word_rows, kept, WORD_LAYOUT),
    ):
        vectors = read_embeddings(source)[[rows[texts[index]] for index in indices]]
        codes, codebooks = quantize_vectors(vectors, *layout)
        arrays |= {f"{name}.codes": codes, f"{name}.codebooks": codebooks}
    output_path.write_bytes(ModuleState({}, arrays).to_bytes())


def read_vocabulary(source: tuple[str, str]) -> dict[str, int]:
    """Return the row of each piece, spelled as `PieceTable` looks it up."""
    tokenizer = json.loads(
        Path(hf_hub_download(source[0], "tokenizer.json")).read_bytes()
    )
    rows: dict[str, int] = {}
    for row, (piece, _) in enumerate(tokenizer["model"]["vocab"]):
        text = piece.removeprefix(_SENTENCEPIECE_WORD_START)
        if WORD_START not in text:
            rows.setdefault(piece if text == piece else mark_word_start(text), row)
    return rows


def read_embeddings(source: tuple[str, str]) -> torch.Tensor:
    """Return the input embeddings, with one row per piece of the vocabulary."""
    with safe_open(hf_hub_download(source[0], "model.safetensors"), "pt") as file:
        return file.get_tensor(source[1]).float()
