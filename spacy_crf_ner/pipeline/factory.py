"""The `crf_ner` factory.

Every call of `spacy.blank` imports this module, so the component is imported lazily.
The package's other registered functions are entry points in `setup.cfg`.
"""

from collections.abc import Callable

from spacy.language import Language
from spacy.pipeline import TrainablePipe
from thinc.api import Model

from ..names.extension import register_extension

FACTORY_NAME = "crf_ner"

# This gives `span._.canonical_name` to every pipeline, with or without the component.
register_extension()


@Language.factory(
    FACTORY_NAME,
    assigns=["doc.ents", "token.ent_iob", "token.ent_type"],
    default_config={
        "model": {
            "@architectures": "spacy_crf_ner.Tagger.v1",
            "tok2vec": {"@architectures": "spacy_crf_ner.WordEncoder.v1"},
        },
        "scheme": "BILUO",
        "threshold": 0.0,
        # Not True, because spaCy also applies a default to saved configs that lack it.
        "document_context": None,
        "nested": None,
        "spans_key": "sc",
        "incorrect_spans_key": "incorrect_spans",
        "scorer": {"@scorers": "spacy.ner_scorer.v1"},
    },
    default_score_weights={
        "ents_f": 1.0,
        "ents_p": 0.0,
        "ents_r": 0.0,
        "ents_per_type": None,
    },
)
def make_crf_ner(
    nlp: Language,
    name: str,
    model: Model,
    scheme: str,
    threshold: float,
    document_context: bool | None,
    nested: bool | None,
    spans_key: str,
    incorrect_spans_key: str | None,
    scorer: Callable | None,
) -> TrainablePipe:
    """Create a `CrfEntityRecognizer`, whose docstring describes the settings."""
    from .component import CrfEntityRecognizer

    return CrfEntityRecognizer(
        nlp.vocab,
        model,
        name,
        scheme=scheme,
        threshold=threshold,
        document_context=document_context,
        nested=nested,
        spans_key=spans_key,
        incorrect_spans_key=incorrect_spans_key,
        scorer=scorer,
    )
