"""Loads a pretrained model for use in the caller's own code."""

from collections.abc import Iterable, Mapping
from typing import Any

from spacy.language import Language
from spacy.util import load_model_from_path
from spacy.vectors import Vectors

from ..pipeline.language_monitor import LanguageMonitor
from ..pipeline.lookup import get_recognizers
from ..pretrained import PretrainedModel
from ..tokens.languages import resolve_language_code


class _UnusedVectors(Vectors):
    """The empty vectors of a pipeline whose word table is inside its component.

    `add_pipe(source=...)` warns (W113) if `!=` holds between the vectors of the two
    pipelines, even if the component reads none. Python calls a subclass's `__ne__`
    first, on either side of the operator.
    """

    def __ne__(self, other: object) -> bool:
        return bool(self.size) and not self == other  # noqa: SIM201


def load_pretrained_pipeline(
    model: PretrainedModel,
    lang: str | None,
    *,
    config: Mapping[str, Any] = {},
    exclude: str | Iterable[str] = (),
    **options: Any,
) -> Language:
    """Implement `spacy_crf_ner.load`. The keyword arguments are `spacy.load`'s."""
    lang = resolve_language_code(lang) if lang else model.lang
    exclude = [exclude] if isinstance(exclude, str) else list(exclude)
    if lang != model.lang:
        config = {"nlp.lang": lang, "nlp.tokenizer.split": None, **config}
        # The saved tokenizer would replace the rules of `lang`.
        exclude.append("tokenizer")
    nlp = load_model_from_path(
        model.directory, config=dict(config), exclude=exclude, **options
    )
    nlp.meta["lang"] = nlp.lang
    # A vocab that the caller passed is shared with other components.
    if nlp.vocab is not options.get("vocab"):
        nlp.vocab.vectors = _UnusedVectors(strings=nlp.vocab.strings)
    for recognizer in get_recognizers(nlp):
        recognizer.language_monitor = LanguageMonitor.create(model)
    return nlp
