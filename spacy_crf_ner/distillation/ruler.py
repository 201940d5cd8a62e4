"""Builds a rule-based teacher from `entity_ruler` patterns or a list of names."""

import logging
import re
from itertools import product
from pathlib import Path
from typing import Any, Literal, cast
from unicodedata import normalize

from spacy.language import Language
from spacy.pipeline import EntityRuler
from spacy.schemas import validate_token_pattern

from ..errors import summarize_error
from ..formats.gazetteer import Pattern, is_pattern_file, iter_patterns
from ..formats.record import ReaderOptions
from ..formats.repairs import Repairs
from ..formats.source import open_source
from ..tokens.format_characters import strip_format_characters
from ..tokens.tokenizer import create_blank_pipeline

logger = logging.getLogger(__name__)

type _NormalizationForm = Literal["NFC", "NFD"]

# The token attributes that a tokenizer does not set. "_" holds extension attributes.
_PREDICTED_ATTRIBUTES = {
    *("POS", "TAG", "MORPH", "LEMMA", "DEP", "SENT_START", "IS_SENT_START"),
    *("ENT_TYPE", "ENT_IOB", "ENT_ID", "ENT_KB_ID", "_"),
}
_TEXT_ATTRIBUTES = {"ORTH", "TEXT", "LOWER"}
_NORMALIZATION_FORMS: list[_NormalizationForm] = ["NFC", "NFD"]
_APOSTROPHE = re.compile("['’]")
_UNMATCHABLE_DESCRIPTION = (
    "patterns that never match, because a token has a space or LOWER has a capital"
)


def load_ruler(path: Path, lang: str, *, quiet: bool = False) -> Language:
    """Return a blank pipeline with an `entity_ruler` for the gazetteer file `path`.

    Patterns match as in spaCy, except that NFC and NFD, and straight and typographic
    apostrophes, are equivalent. The names of a list or table match in any case.

    Args:
        path: A file in any format that `iter_patterns` reads.
        lang: The language of the tokenizer.
        quiet: Skip the warnings, for a command that has already loaded `path`.

    Raises:
        InputError: If the file is empty or malformed, or a pattern is invalid.
    """
    nlp, repairs = create_blank_pipeline(lang), Repairs()
    with open_source(path, ReaderOptions(annotated=False), repairs) as source:
        config = {"phrase_matcher_attr": None if is_pattern_file(source) else "LOWER"}
        ruler = cast(EntityRuler, nlp.add_pipe("entity_ruler", config=config))
        for line_number, label, pattern in iter_patterns(source):
            try:
                _add_pattern(ruler, label, pattern)
            except (ValueError, re.PatternError) as error:
                reason = f"invalid pattern {pattern!r:.100}: {summarize_error(error)}"
                raise source.make_error(line_number, reason) from None
            if _is_unmatchable(pattern):
                source.record_repair(_UNMATCHABLE_DESCRIPTION, line_number)
        if not len(ruler):
            raise source.make_error(None, "the file contains no names or patterns.")
    if not quiet:
        for line in repairs.iter_summary_lines():
            logger.warning(line)
    return nlp


def _add_pattern(ruler: EntityRuler, label: str, pattern: Pattern) -> None:
    """Add each equivalent spelling of `pattern`, or raise a `ValueError`."""
    if isinstance(pattern, str):
        pattern = " ".join(pattern.split())
    else:
        _validate_token_pattern(pattern)
    spellings: list[Pattern] = []
    for form, apostrophe in product(_NORMALIZATION_FORMS, "'’"):
        spelling = _respell_pattern(pattern, form, apostrophe)
        for variant in spelling, _retokenize_pattern(ruler.nlp, spelling):
            if variant not in spellings:
                spellings.append(variant)
    ruler.add_patterns([{"label": label, "pattern": value} for value in spellings])


def _respell_pattern(
    pattern: Pattern, form: _NormalizationForm, apostrophe: str
) -> Pattern:
    """Return `pattern` with its literal texts in `form`, and with `apostrophe`."""
    if isinstance(pattern, str):
        # The passages that the teacher labels have no format characters.
        text = normalize(form, strip_format_characters(pattern))
        return _APOSTROPHE.sub(apostrophe, text)
    return [
        token
        | {
            key: _respell_pattern(text, form, apostrophe)
            for key, text in _get_literal_texts(token).items()
        }
        for token in pattern
    ]


def _retokenize_pattern(nlp: Language, pattern: Pattern) -> Pattern:
    """Return `pattern` with each plain literal token split as `nlp` splits its text.

    Patterns are written for spaCy's tokenizers, which keep "H&amp;M" and Chinese words
    as single tokens.
    """
    if isinstance(pattern, str):
        return pattern
    tokens = []
    for token in pattern:
        match list(_get_literal_texts(token).items()):
            case [(key, text)] if len(token) == len(text.split()) == 1:
                tokens += [{key: piece.text} for piece in nlp.make_doc(text)]
            case _:
                tokens.append(token)
    return tokens


def _get_literal_texts(token: dict[str, Any]) -> dict[str, str]:
    """Return the attributes of `token` that require one exact text."""
    return {
        key: value
        for key, value in token.items()
        if key.upper() in _TEXT_ATTRIBUTES and isinstance(value, str)
    }


def _validate_token_pattern(pattern: list[dict[str, Any]]) -> None:
    keys = {key.upper() for token in pattern for key in token}
    if predicted_keys := sorted(keys & _PREDICTED_ATTRIBUTES):
        raise ValueError(
            f"a tokenizer does not set {', '.join(predicted_keys)}. Add the patterns "
            "to a pipeline that does, and use that pipeline as the teacher."
        )
    if errors := validate_token_pattern(pattern):
        raise ValueError(errors[0])


def _is_unmatchable(pattern: Pattern) -> bool:
    """Return whether a token of `pattern` requires a text that no token has."""
    return not isinstance(pattern, str) and any(
        len(value.split()) > 1 or (key.upper() == "LOWER" and value != value.lower())
        for token in pattern
        for key, value in _get_literal_texts(token).items()
    )
