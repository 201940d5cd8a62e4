"""The language of gold data, and lazy access to its vocab and tokenizer."""

from collections.abc import Iterator, Sequence
from functools import cached_property

from spacy.language import Language
from spacy.tokens import Doc
from spacy.vocab import Vocab

from ..tokens.languages import detect_language, resolve_language_code
from ..tokens.splits import get_default_split
from ..tokens.tokenizer import create_blank_pipeline, get_split
from .record import Record

_MAX_SAMPLE_TEXTS = 1000


class LazyLanguage:
    """A language whose pipeline is built on first access, which takes seconds.

    Args:
        language: A pipeline, or a spaCy language code.

    Raises:
        CrfNerError: If spaCy doesn't know the language code.
    """

    def __init__(self, language: Language | str) -> None:
        if isinstance(language, Language):
            self.nlp, self.vocab = language, language.vocab
            self.code, self.split = language.lang or "xx", get_split(language)
            return
        self.code = resolve_language_code(language)
        self.vocab, self.split = Vocab(), get_default_split(self.code)

    @cached_property
    def nlp(self) -> Language:
        return create_blank_pipeline(self.code)


def get_record_text(record: Record) -> str:
    """Return the text of `record`, or else its tokens joined by spaces."""
    return record.text or " ".join(record.tokens or ())


def iter_sample_texts(items: Sequence[Record] | Sequence[Doc]) -> Iterator[str]:
    """Yield the texts of an evenly spaced sample of `items`."""
    for item in items[:: len(items) // _MAX_SAMPLE_TEXTS + 1]:
        yield item.text if isinstance(item, Doc) else get_record_text(item)


def detect_corpus_language(items: Sequence[Record] | Sequence[Doc]) -> str:
    """Return the result of `detect_language` for a sample of `items`."""
    return detect_language(iter_sample_texts(items))
