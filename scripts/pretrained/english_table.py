"""Builds the English models' word table from open vectors and embeddings.

The recipe keeps its starting model's table, so this is needed only to train from
scratch: python -m scripts.pretrained.english_table en_core_web_lg OUTPUT_PATH
"""

import re
from pathlib import Path

import numpy as np
import spacy
import torch
import typer
from transformers import AutoModel, AutoTokenizer

from spacy_crf_ner.runtime.module_state import ModuleState
from spacy_crf_ner.runtime.piece_index import MAX_PIECE_LENGTH
from spacy_crf_ner.runtime.word_table import hash_word

from .quantization import quantize_vectors

ENCODER_NAME = "FacebookAI/roberta-base"
# Each layout is (subvector_count, subvector_width). A subvector is stored in one byte.
WORD_LAYOUT, PIECE_LAYOUT = (56, 3), (56, 2)
# Keys ranked after `MAX_UNFILTERED_RANK` by frequency are mostly numbers, addresses and
# compounds, and are kept only if they match `_NAME_PATTERN`.
MAX_UNFILTERED_RANK = 40_000
MAX_WORDS = 250_000
_NAME_PATTERN = re.compile(r"[^\W\d_]+(?:['’.&][^\W\d_]+)*\.?|[^\W\d_]{2}-[^\W\d_]+")


def write_word_table(vectors_pipeline: str, output_path: Path) -> None:
    """Write the product-quantized word vectors and wordpiece embeddings.

    Args:
        vectors_pipeline: A spaCy pipeline whose vectors are case-insensitive and
            ordered by descending frequency.
        output_path: The safetensors file to write.
    """
    torch.manual_seed(0)
    words, word_vectors = _read_word_vectors(vectors_pipeline)
    pieces, piece_vectors = _read_piece_embeddings()
    arrays = {"keys": np.array(list(map(hash_word, words)), np.uint32)}
    for name, vectors, layout in (
        ("words", word_vectors, WORD_LAYOUT),
        ("pieces", piece_vectors, PIECE_LAYOUT),
    ):
        codes, codebooks = quantize_vectors(vectors, *layout)
        arrays |= {f"{name}.codes": codes, f"{name}.codebooks": codebooks}
    output_path.write_bytes(ModuleState({"pieces": pieces}, arrays).to_bytes())


def _read_word_vectors(pipeline: str) -> tuple[list[str], torch.Tensor]:
    vocab = spacy.load(pipeline).vocab
    entries_by_hash: dict[int, tuple[str, int]] = {}
    for rank, (key, row) in enumerate(vocab.vectors.key2row.items()):
        word = vocab.strings[key].lower()
        if rank < MAX_UNFILTERED_RANK or _NAME_PATTERN.fullmatch(word):
            entries_by_hash.setdefault(hash_word(word), (word, row))
    words, rows = zip(*list(entries_by_hash.values())[:MAX_WORDS], strict=True)
    return list(words), torch.from_numpy(vocab.vectors.data[list(rows)])


def _read_piece_embeddings() -> tuple[list[str], torch.Tensor]:
    tokenizer = AutoTokenizer.from_pretrained(ENCODER_NAME)
    embeddings = AutoModel.from_pretrained(ENCODER_NAME).get_input_embeddings().weight
    texts = (tokenizer.backend_tokenizer.decode([row]) for row in range(len(tokenizer)))
    # A piece that is an incomplete UTF-8 sequence decodes to U+FFFD.
    rows = {
        text: row
        for row, text in enumerate(texts)
        if 0 < len(text) <= MAX_PIECE_LENGTH and "\ufffd" not in text
    }
    return list(rows), embeddings.detach()[list(rows.values())]


if __name__ == "__main__":
    typer.run(write_word_table)
