"""Passes Docs in memory to the corpus readers of a config.

spaCy calls a reader for the tokenizer, each component, the loop and each evaluation.
`spacy.Corpus.v1` would deserialize its file and build new examples every time.
"""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from spacy.language import Language
from spacy.tokens import Doc
from spacy.training import Example
from spacy.util import dict_to_dot, registry
from thinc.api import Config

from ..formats.corpus import write_corpus
from ..formats.doc_copies import move_to_vocab
from ..tokens.entities import DEFAULT_SPANS_KEY
from ..tokens.sentences import copy_without_annotations
from .run_length import BATCHER

_FILE_READER = "spacy.Corpus.v1"
# `restore_file_readers` keeps this name out of saved configs.
_MEMORY_READER = "spacy_crf_ner.StagedCorpus.v1"


@dataclass
class _MemoryCorpus:
    """Builds the examples that `spacy.Corpus` would read, once.

    Attributes:
        docs: The references. They are replaced with copies in the pipeline's vocab.
        is_for_training: Whether only initialization and the batcher read the examples.
    """

    docs: list[Doc]
    is_for_training: bool
    examples: list[Example] | None = None

    def __call__(self, nlp: Language) -> Iterator[Example]:
        if self.examples is None:
            move_to_vocab(self.docs, nlp.vocab)
            can_share = (
                self.is_for_training
                and nlp.config["training"]["batcher"]["@batchers"] == BATCHER
                and len(nlp.component_names) == 1
            )
            self.examples = [
                _build_example(nlp, doc, can_share) for doc in self.docs if len(doc)
            ]
        return iter(self.examples)


def _build_example(nlp: Language, reference: Doc, can_share: bool) -> Example:
    if not reference.has_unknown_spaces:
        return Example(nlp.make_doc(reference.text), reference)
    # `BATCHER` reads only the tokens of a predicted Doc, and builds new Docs from them.
    # The reference can then serve as both, which halves the memory. The exception is an
    # example with a group of rejected spans, which reaches the component unchanged.
    if can_share and all(key == DEFAULT_SPANS_KEY for key in reference.spans):
        example = Example(reference, reference)
    else:
        example = Example(copy_without_annotations(nlp.vocab, reference), reference)
    # These lists of token texts take a third of the memory. spaCy rebuilds them when it
    # first computes the alignment.
    example._cached_words_x.clear()  # type: ignore[attr-defined]
    example._cached_words_y.clear()  # type: ignore[attr-defined]
    return example


_corpora_by_path: dict[str, _MemoryCorpus] = {}


@registry.readers(_MEMORY_READER)
def _get_memory_corpus(
    path: str,
    gold_preproc: bool = False,
    max_length: int = 0,
    limit: int = 0,
    augmenter: None = None,
) -> Callable[[Language], Iterator[Example]]:
    """Return the corpus staged as `path`. The other settings are `_FILE_READER`'s."""
    return _corpora_by_path[path]


@contextmanager
def stage_corpora(
    config: Config, directory: Path, docs_by_split: Mapping[str, list[Doc]]
) -> Iterator[None]:
    """Make `config` read the given Docs as `paths.train` and `paths.dev`.

    Args:
        config: The uninterpolated config, which is modified.
        directory: Receives a .spacy file for each split that the config reads in any
            other way than with the default settings of `spacy.Corpus.v1`.
        docs_by_split: The Docs of "train" and "dev". The items of these lists may be
            replaced with copies.
    """
    paths = {split: str(directory / f"{split}.spacy") for split in docs_by_split}
    config["paths"].update(paths)
    settings = dict_to_dot(config.interpolate())
    try:
        for split, docs in docs_by_split.items():
            if _has_only_default_reader(settings, split):
                is_for_training = settings.get("training.dev_corpus") != "corpora.train"
                corpus = _MemoryCorpus(docs, is_for_training and split == "train")
                _corpora_by_path[paths[split]] = corpus
                config["corpora"][split]["@readers"] = _MEMORY_READER
            else:
                write_corpus(docs, Path(paths[split]))
        yield
    finally:
        restore_file_readers(config)
        for path in paths.values():
            _corpora_by_path.pop(path, None)


def restore_file_readers(config: Config) -> None:
    """Undo the changes of `stage_corpora` to `config`, or to a copy of it."""
    config["paths"].update(train=None, dev=None)
    for section in config.get("corpora", {}).values():
        if isinstance(section, dict) and section.get("@readers") == _MEMORY_READER:
            section["@readers"] = _FILE_READER


def _has_only_default_reader(settings: dict[str, Any], split: str) -> bool:
    """Return whether the interpolated, dotted `settings` need no file for `split`."""
    path, prefix = settings[f"paths.{split}"], f"corpora.{split}."
    # On Windows, `str` of a list would escape the separators in the whole path.
    file_name = Path(path).name
    relevant = {
        key: value
        for key, value in settings.items()
        if (value and key.startswith(prefix)) or file_name in str(value)
    }
    return relevant == {
        f"paths.{split}": path,
        f"{prefix}path": path,
        f"{prefix}@readers": _FILE_READER,
    }
