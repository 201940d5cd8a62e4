"""Loads a teacher as a `Language`, and finds the components that its entities need."""

from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import Any

import torch
from spacy import attrs
from spacy.language import Language
from spacy.tokens import Doc, Span
from thinc.api import Model

from ..errors import CrfNerError
from ..execution.loading import PipelineSource, load_pipeline
from ..tokens.sentences import copy_without_annotations
from ..tokens.tokenizer import create_blank_pipeline
from .ruler import load_ruler
from .token_classifier import FACTORY_NAME

# spaCy's transformer pipelines, such as en_core_web_trf, need curated-transformers 0.1.
# It decorates one plain class with `torch.jit.script`, which torch no longer has.
vars(torch.jit).setdefault("script", lambda definition: definition)

# The built-in factories that set no entities. A component of any factory that is not
# listed here may read or set any attribute.
_LINGUISTIC_FACTORIES = {
    *("tagger", "morphologizer", "parser", "beam_parser", "attribute_ruler"),
    *("lemmatizer", "trainable_lemmatizer", "textcat", "textcat_multilabel"),
}
_SENTENCE_FACTORIES = {"senter", "sentencizer"}
_ENCODER_FACTORIES = {"tok2vec", "transformer", "curated_transformer"}
_NER_FACTORIES = {"ner", "beam_ner", "crf_ner"}
_LINGUISTIC_ATTRS = {attrs.TAG, attrs.POS, attrs.MORPH, attrs.LEMMA, attrs.DEP}
_GAZETTEER_SUFFIXES = {".jsonl", ".ndjson", ".json", ".txt", ".csv", ".tsv"}


def load_teacher(
    teacher: PipelineSource, lang: str = "en", *, quiet: bool = False
) -> Language:
    """Return the teacher as a pipeline that sets `doc.ents`.

    Args:
        teacher: A spaCy pipeline, a file of names or `entity_ruler` patterns, or the
            hub name or directory of a Hugging Face token classifier. A `Language` is
            returned without copying.
        lang: The language of the tokenizer for a file or a Hugging Face model.
        quiet: As for `load_pipeline`.

    Raises:
        CrfNerError: If `teacher` cannot be loaded, or no component can set entities.
    """
    if isinstance(teacher, Language):
        nlp = teacher
    elif _is_gazetteer_file(Path(teacher)):
        nlp = load_ruler(Path(teacher), lang, quiet=quiet)
    elif _is_hugging_face_model(str(teacher)):
        nlp = create_blank_pipeline(lang)
        nlp.add_pipe(FACTORY_NAME, config={"checkpoint": str(teacher)})
    else:
        nlp = load_pipeline(str(teacher), quiet=quiet)
    if not list_required_components(nlp):
        raise CrfNerError(
            "The teacher predicts no entities, because none of its components sets "
            f"Doc.ents. Its components are: {', '.join(nlp.pipe_names) or 'none'}."
        )
    return nlp


def list_required_components(nlp: Language) -> list[str]:
    """Return the names of the active components on which `doc.ents` may depend."""
    required: list[str] = []
    # Whether a required component later in the pipeline may read `_LINGUISTIC_ATTRS`.
    reads_linguistic_attrs = False
    for name in reversed(nlp.pipe_names):
        pipe, factory = nlp.get_pipe(name), nlp.get_pipe_meta(name).factory
        if factory in _LINGUISTIC_FACTORIES and not _sets_other_attrs(pipe):
            is_required = reads_linguistic_attrs
        elif factory in _SENTENCE_FACTORIES:
            is_required = bool(required)
        elif factory in _ENCODER_FACTORIES:
            listeners = getattr(pipe, "listening_components", required)
            is_required = reads_linguistic_attrs or bool(set(required) & set(listeners))
        else:
            is_required = True
        if is_required:
            required.insert(0, name)
            has_known_inputs = (
                factory in _NER_FACTORIES | _ENCODER_FACTORIES | _SENTENCE_FACTORIES
            )
            if not has_known_inputs or _embeds_linguistic_attrs(pipe):
                reads_linguistic_attrs = True
    return required


def list_unused_components(nlp: Language) -> list[str]:
    """Return the names of the active components that cannot affect `doc.ents`."""
    required = list_required_components(nlp)
    return [name for name in nlp.pipe_names if name not in required]


def add_teacher_entities(
    teacher: Language, gold: Sequence[Doc], labels: Collection[str]
) -> Iterator[Doc]:
    """Yield copies of `gold` that also have the teacher's entities with `labels`.

    A teacher's entity that overlaps a gold entity is not added.
    """
    tagged = teacher.pipe(
        (copy_without_annotations(teacher.vocab, doc) for doc in gold),
        disable=list_unused_components(teacher),
    )
    for doc, predicted in zip(map(Doc.copy, gold), tagged, strict=True):
        entities = [
            Span(doc, entity.start, entity.end, entity.label_)
            for entity in predicted.ents
            if entity.label_ in labels
            and not any(token.ent_type for token in doc[entity.start : entity.end])
        ]
        doc.set_ents(entities, default="unmodified")
        yield doc


def list_layers(pipe: Any) -> list[Any]:
    """Return all Thinc layers of a component. A rule-based component has none."""
    model = getattr(pipe, "model", None)
    return list(model.walk()) if isinstance(model, Model) else []


def _is_gazetteer_file(path: Path) -> bool:
    """Return whether `path` is a file, and raise if it names one that is missing."""
    # A missing data/patterns.jsonl must not be looked up as a hub name.
    if path.suffix.lower() in _GAZETTEER_SUFFIXES and not path.exists():
        raise CrfNerError(f"The teacher's file {path} does not exist.")
    return path.is_file()


def _is_hugging_face_model(name: str) -> bool:
    path = Path(name)
    # A hub name has the form owner/model, and a package name has no slash.
    return (path / "config.json").exists() if path.exists() else name.count("/") == 1


def _is_linguistic_attr(attr: str | int) -> bool:
    return attrs.intify_attr(attr) in _LINGUISTIC_ATTRS  # type: ignore[attr-defined]


def _sets_other_attrs(pipe: Any) -> bool:
    """Return whether `pipe` is an attribute ruler that sets e.g. NORM or ENT_TYPE."""
    return any(
        not _is_linguistic_attr(attr)
        for pattern in getattr(pipe, "patterns", ())
        for attr in pattern["attrs"]
    )


def _embeds_linguistic_attrs(pipe: Any) -> bool:
    return any(
        _is_linguistic_attr(column)
        for layer in list_layers(pipe)
        for column in layer.attrs.get("columns", ())
    )
