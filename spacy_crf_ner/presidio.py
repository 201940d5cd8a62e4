"""An NLP engine for Presidio, which needs the `presidio` extra."""

import pkgutil
import re
import warnings
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import spacy.lang
from spacy.language import Language
from spacy.tokens import Doc, Span

from .errors import CrfNerError
from .execution.loading import (
    PipelineSource,
    find_pretrained_source,
    get_pipeline_name,
    load_pipeline,
)
from .execution.pretrained_pipelines import load_pretrained_pipeline
from .extras import import_extra
from .pipeline.confidence import get_span_confidence
from .pipeline.lookup import get_recognizers
from .tagging.long_texts import merge_docs, split_text
from .tagging.masking import Mask, find_masks
from .tokens.canonical import canonicalize_text
from .tokens.name_types import get_name_type
from .tokens.tokenizer import create_blank_pipeline, tokenize_text

import_extra("presidio_analyzer", "presidio")

import tldextract.tldextract as tldextract  # noqa: E402
from presidio_analyzer import AnalyzerEngine  # noqa: E402
from presidio_analyzer.nlp_engine import (  # noqa: E402
    NerModelConfiguration,
    NlpArtifacts,
    SpacyNlpEngine,
)
from presidio_analyzer.predefined_recognizers import CreditCardRecognizer  # noqa: E402

# One step below the threshold that the `redaction` benchmark selects, as a margin.
DEFAULT_THRESHOLD = 0.05

# The labels that Presidio's default configuration ignores, except for organizations,
# and Few-NERD's labels for the same things.
_IGNORED_LABEL = re.compile(
    "CARDINAL|EVENT|LANGUAGE|LAW|MONEY|ORDINAL|PERCENT|PRODUCT|QUANTITY|WORK_OF_ART"
    "|(art|event|product)_.+"
    "|other_(astronomything|award|biologything|chemicalthing|currency|disease|god"
    "|educationaldegree|language|law|livingthing|medical)"
)
_FACILITY_LABEL = re.compile("FAC|building_.+")
_PRESIDIO_TYPES = NerModelConfiguration().model_to_presidio_entity_mapping or {}
_MULTI_LANGUAGE_CODE = "xx"
# In characters. It bounds the size of the (tokens, tags) arrays of marginals.
_MAX_PART_LENGTH = 250_000
# The suffix of "identities" and "verified", which do not contain their lemmas.
_ENGLISH_Y_INFLECTION = re.compile(r"(?<=\w\w)ie[sd]$")
# The longest context word that matches where each character is a token.
_MAX_JOINED_CHARACTERS = 10


class CrfNerNlpEngine(SpacyNlpEngine):
    """Gives Presidio a pipeline's entities, with their probabilities as scores.

    Pass it to `AnalyzerEngine` as `nlp_engine`, or call `create_analyzer`.

    Args:
        model: A pretrained model's name, a pipeline's directory or package, or a loaded
            pipeline, which is neither copied nor modified.
        lang: The only `language` that Presidio may request. By default it is that of
            `model`, or any language if `model` is multilingual.
        threshold: Words are masked from this probability of being in an entity. With
            None, the results are `Doc.ents`, and each score is `span._.confidence`.
        entity_types: Overrides of Presidio's entity type by label. None ignores a
            label.

    Raises:
        CrfNerError: If `model` cannot be loaded, or `threshold` is not in (0, 1].
    """

    engine_name = "crf_ner"

    def __init__(
        self,
        model: PipelineSource = "english",
        *,
        lang: str | None = None,
        threshold: float | None = DEFAULT_THRESHOLD,
        entity_types: Mapping[str, str | None] = {},
    ) -> None:
        if threshold is not None and not 0.0 < threshold <= 1.0:
            raise CrfNerError(
                f"`threshold` must be above 0 and at most 1, or None, not {threshold}."
            )
        self._threshold = threshold
        if pretrained := find_pretrained_source(model):
            model = load_pretrained_pipeline(pretrained, None)
        self._pipeline = model if isinstance(model, Language) else load_pipeline(model)
        is_multilingual = self._pipeline.lang == _MULTI_LANGUAGE_CODE
        self._uses_language_rules = is_multilingual and pretrained is not None
        if is_multilingual and not lang:
            self._languages = _list_language_codes()
        else:
            self._languages = [lang or str(self._pipeline.lang)]
        self._types_by_label = _map_labels(self._pipeline, entity_types)
        self._masked_types = {
            label: name for label, name in self._types_by_label.items() if name
        }
        name = get_pipeline_name(model)
        super().__init__(
            [{"lang_code": code, "model_name": name} for code in self._languages],
            NerModelConfiguration(model_to_presidio_entity_mapping=self._masked_types),
        )
        self.nlp: dict[str, Language] = {}  # type: ignore[assignment]
        _disable_suffix_list_download()

    def create_analyzer(self, **options: Any) -> AnalyzerEngine:
        """Return an `AnalyzerEngine` with Presidio's patterns for each language.

        By default, Presidio applies its patterns only to English, and its pattern for
        credit cards to at most four languages.

        Args:
            **options: Other arguments of `AnalyzerEngine`.
        """
        options = {"supported_languages": self.get_supported_languages(), **options}
        analyzer = AnalyzerEngine(nlp_engine=self, **options)
        if "registry" not in options:
            for language in analyzer.supported_languages:
                if "CREDIT_CARD" not in analyzer.get_supported_entities(language):
                    recognizer = CreditCardRecognizer(supported_language=language)
                    analyzer.registry.add_recognizer(recognizer)
        return analyzer

    def load(self) -> None:
        """Do nothing, because the constructor has loaded the model."""

    def get_supported_languages(self) -> list[str]:
        """Return the codes that are valid as `language`."""
        return list(self._languages)

    def get_nlp(self, language: str) -> Language:
        """Return the pipeline for `language`. All languages share the weights."""
        if language not in self.nlp:
            if language not in self._languages:
                raise CrfNerError(
                    f"`language` must be one of {', '.join(self._languages)}, not "
                    f"{language!r}. See the engine's `model` and `lang`."
                )
            nlp = self._pipeline
            if self._uses_language_rules:
                nlp = create_blank_pipeline(language)
                for name in self._pipeline.pipe_names:
                    nlp.add_pipe(name, source=self._pipeline)
            self.nlp[language] = nlp
        return self.nlp[language]

    def is_stopword(self, word: str, language: str) -> bool:
        """Return whether `word` is a stop word of `language`."""
        return self.get_nlp(language).vocab[word].is_stop

    def is_punct(self, word: str, language: str) -> bool:
        """Return whether `word` is punctuation."""
        return self.get_nlp(language).vocab[word].is_punct

    def process_text(self, text: str, language: str) -> NlpArtifacts:
        """Return the tokens, lemmas and scored entities of `text`, of any length."""
        nlp, token_offset = self.get_nlp(language), 0
        parts, masks = [], []
        for part_text in split_text(text, min(nlp.max_length, _MAX_PART_LENGTH)):
            part, part_masks = self._mask_text(nlp, part_text)
            masks += [
                mask._replace(
                    start=mask.start + token_offset, end=mask.end + token_offset
                )
                for mask in part_masks
            ]
            parts.append(part)
            token_offset += len(part)
        doc = merge_docs(parts)
        artifacts = NlpArtifacts(
            entities=[Span(doc, m.start, m.end, m.entity_type) for m in masks],
            tokens=doc,
            tokens_indices=[token.idx for token in doc],
            lemmas=(lemmas := _approximate_lemmas(doc)),
            nlp_engine=None,
            language=language,
            scores=[mask.score for mask in masks],
        )
        # Presidio searches `keywords` linearly for each word near a result. Without
        # duplicates, that cost depends on the vocabulary and not on the text's length.
        unique_lemmas = list(dict.fromkeys(lemmas))
        artifacts.keywords = artifacts.set_keywords(self, unique_lemmas, language)
        artifacts.nlp_engine = self
        return artifacts

    def process_batch(  # type: ignore[override]
        self,
        texts: Iterable[Any],
        language: str,
        batch_size: int = 1,
        n_process: int = 1,
        as_tuples: bool = False,
    ) -> Iterator[tuple]:
        """Yield (text, artifacts), or (text, artifacts, context) with `as_tuples`.

        `batch_size` and `n_process` have no effect. Like Presidio's recognizers, the
        pipeline runs on one text at a time in this process.
        """
        for item in texts:
            value, *context = item if as_tuples else [item]
            yield (text := str(value)), self.process_text(text, language), *context

    def _mask_text(self, nlp: Language, text: str) -> tuple[Doc, list[Mask]]:
        doc, recognizers = tokenize_text(nlp, text), get_recognizers(nlp)
        if doc.text != text:
            raise CrfNerError(
                "The pipeline's tokenizer changes the text, so the offsets of its "
                "entities would not match. Use spacy_crf_ner.Tokenizer.v1."
            )
        if self._threshold is None:
            doc = nlp(doc)
            masks = [
                Mask(entity.start, entity.end, entity_type, _get_score(entity))
                for entity in doc.ents
                if (entity_type := self._masked_types.get(entity.label_))
            ]
        else:
            # `find_masks` runs each recognizer, so a final one need not run before.
            final_names = [n for n, pipe in nlp.pipeline[-1:] if pipe in recognizers]
            doc = nlp(doc, disable=final_names)
            masks = find_masks(doc, recognizers, self._masked_types, self._threshold)
        # Presidio silently drops the types that the engine did not declare.
        if labels := {e.label_ for e in doc.ents} - self._types_by_label.keys():
            raise CrfNerError(
                f"No component declares the labels {', '.join(sorted(labels))}. Map "
                "each to an entity type or to None in `entity_types`."
            )
        return doc, masks


def _get_score(entity: Span) -> float:
    """Return the confidence of `entity`, or 1 if another component set it."""
    confidence = get_span_confidence(entity)
    return 1.0 if confidence is None else confidence


def _list_language_codes() -> list[str]:
    """Return spaCy's two-letter language codes. Presidio rejects longer ones."""
    modules = pkgutil.iter_modules(spacy.lang.__path__)
    return [module.name for module in modules if len(module.name) == 2]


def _map_labels(
    nlp: Language, overrides: Mapping[str, str | None]
) -> dict[str, str | None]:
    """Return Presidio's entity type, or None, for each entity label of `nlp`."""
    labels = [
        label
        for name, pipe in nlp.pipeline
        for label in getattr(pipe, "labels", ())
        if "doc.ents" in nlp.get_pipe_meta(name).assigns
    ]
    if unknown_labels := sorted(overrides.keys() - labels):
        warnings.warn(
            f"`entity_types` has {', '.join(unknown_labels)}, but the pipeline "
            f"declares only {', '.join(labels) or 'no labels'}.",
            stacklevel=3,
        )
    return {label: _get_default_type(label) for label in labels} | dict(overrides)


def _get_default_type(label: str) -> str | None:
    """Return Presidio's type for `label`. An unknown label is a type of its own."""
    if _IGNORED_LABEL.fullmatch(label):
        return None
    if _FACILITY_LABEL.fullmatch(label):
        return "LOCATION"
    name_type = get_name_type(label)
    return name_type.upper() if name_type else _PRESIDIO_TYPES.get(label, label)


def _approximate_lemmas(doc: Doc) -> list[str]:
    """Return a string for each token, in which Presidio searches for context words.

    Without a lemmatizer it is the lowercase text. Presidio matches substrings, so
    "account" is found in "accounts". A token of one letter is joined to the adjacent
    ones before it, so that a Chinese word is found in its last character's string.
    """
    lemmas: list[str] = []
    letters, is_english = "", doc.lang_ == "en"
    for token in doc:
        lemma = token.lemma_ or canonicalize_text(token.lower_)
        if len(lemma) == 1 and lemma.isalpha():
            lemma = (letters + lemma)[-_MAX_JOINED_CHARACTERS:]
            letters = "" if token.whitespace_ else lemma
        else:
            letters = ""
        if is_english and not token.lemma:
            lemma = _ENGLISH_Y_INFLECTION.sub("y", lemma)
        lemmas.append(lemma)
    return lemmas


def _disable_suffix_list_download() -> None:
    """Make tldextract use its bundled public suffix list, unless it is configured.

    Presidio validates email addresses with tldextract's global extractor, which by
    default downloads that list on first use.
    """
    if tldextract.TLD_EXTRACTOR.suffix_list_urls == tldextract.PUBLIC_SUFFIX_LIST_URLS:
        extractor = tldextract.TLDExtract(cache_dir=None, suffix_list_urls=())
        tldextract.TLD_EXTRACTOR = extractor
