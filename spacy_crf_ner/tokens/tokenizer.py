"""The tokenizer of the built-in configs. On ordinary text it matches spaCy's."""

import logging
import re
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, Literal

import spacy
from spacy.language import Language
from spacy.tokenizer import Tokenizer as RuleTokenizer
from spacy.tokens import Doc
from spacy.training import Example
from spacy.vocab import Vocab

from .affixes import AFFIX_METHODS, build_affix_finder
from .delimiters import DELIMITER_GROUP
from .lexical_attributes import install_fast_getters
from .prepared import PreparedText, can_skip_preparation
from .rules import build_rules
from .splits import Split, choose_split, get_default_split

logger = logging.getLogger(__name__)

TOKENIZER_CONFIG = {"@tokenizers": "spacy_crf_ner.Tokenizer.v1", "split": None}
# The tokenizer's cache size in strings. A few articles fill spaCy's default of 10,000.
_CACHE_SIZE = 250_000
# Prefilling the cache reduces the total time only for texts of over 1,000 characters.
_MIN_PREFILL_LENGTH = 1000
_EMPTY_PATTERN = re.compile("")


def build_tokenizer(
    split: Literal["words", "unspaced", "punctuation", "characters"] | None = None,
) -> Callable[[Language], Tokenizer]:
    """Return the tokenizer factory that is registered as `spacy_crf_ner.Tokenizer.v1`.

    Args:
        split: The token granularity. With None, it is chosen from the gold.
    """
    return partial(_create_tokenizer, split)


def _create_tokenizer(split: str | None, nlp: Language) -> Tokenizer:
    tokenizer = Tokenizer(nlp.vocab, *build_rules(nlp))
    tokenizer.split = Split(split or get_default_split(nlp.lang))
    return tokenizer


def create_blank_pipeline(lang: str) -> Language:
    """Return `spacy.blank(lang)` with this tokenizer, which needs no extra library."""
    return spacy.blank(lang, config={"nlp": {"tokenizer": dict(TOKENIZER_CONFIG)}})


def get_split(nlp: Language) -> Split:
    """Return the token granularity of `nlp.tokenizer`, which may be spaCy's."""
    if isinstance(nlp.tokenizer, Tokenizer):
        return nlp.tokenizer.split
    is_character_segmenter = getattr(nlp.tokenizer, "segmenter", None) == "char"
    return Split.characters if is_character_segmenter else Split.words


def tokenize_text(nlp: Language, text: str) -> Doc:
    """Call `nlp.make_doc`, and prepare the text if `nlp` has spaCy's rule tokenizer."""
    if type(nlp.tokenizer) is RuleTokenizer:
        prepared = PreparedText(text)
        return prepared.restore_text(nlp.make_doc(prepared.text))
    return nlp.make_doc(text)


class Tokenizer(RuleTokenizer):
    """spaCy's rule tokenizer, applied to the canonical form of a text in linear time.

    Attributes:
        split: The token granularity.
    """

    split = Split.words
    _match_infixes: Callable[[str], list[re.Match]]

    def __init__(self, vocab: Vocab, *arguments: Any) -> None:
        install_fast_getters(vocab)
        self._prefilled_chunks: set[str] = set()
        super().__init__(vocab, *arguments, max_cache_size=_CACHE_SIZE)

    def __reduce__(self) -> tuple:
        return *super().__reduce__()[:2], {"split": self.split}

    def __call__(self, string: str) -> Doc:
        if self.split is Split.words and can_skip_preparation(string):
            return super().__call__(string)
        prepared = PreparedText(string, self.split)
        if len(prepared.text) > _MIN_PREFILL_LENGTH and not self.vocab.in_memory_zone:
            self._prefill_cache(prepared.chunks)
        return prepared.restore_text(super().__call__(prepared.text))

    def _prefill_cache(self, chunks: Iterable[str]) -> None:
        """Tokenize the alphabetic chunks that are not special cases, to cache them.

        After a special case such as "don't", spaCy stops caching within that text.
        """
        rules, new_chunks = self.rules, set(chunks) - self._prefilled_chunks
        if len(self._prefilled_chunks) < _CACHE_SIZE:
            self._prefilled_chunks |= new_chunks
        cacheable = [
            chunk
            for chunk in new_chunks.difference(rules)
            if chunk.isalpha() or (chunk[:-1].isalpha() and chunk[:-1] not in rules)
        ]
        super().__call__(" ".join(cacheable))

    def _flush_cache(self) -> None:
        """spaCy calls this private method when a rule changes."""
        self._prefilled_chunks = set()
        super()._flush_cache()

    def find_infix(self, string: str) -> list[Any]:
        """Return the infixes of `string`, or its token boundaries if it has delimiters.

        A token boundary is an empty match.
        """
        if not (matches := self._match_infixes(string)):
            return matches
        delimiters = [m.span() for m in matches if m.lastgroup == DELIMITER_GROUP]
        if not delimiters:
            return matches
        offsets, word_start = [], 0
        for start, end in [*delimiters, (len(string), len(string))]:
            word = string[word_start:start]
            if len(word) > 1:
                offsets += [word_start + token.idx for token in super().__call__(word)]
            offsets += [start, end]
            word_start = end
        return [_EMPTY_PATTERN.match(string, offset) for offset in offsets]

    def __setattr__(self, name: str, value: Any) -> None:
        if name in AFFIX_METHODS:
            method_name, apply_rule = AFFIX_METHODS[name]
            super().__setattr__(method_name, build_affix_finder(apply_rule, value))
        super().__setattr__(name, value)

    def initialize(
        self,
        get_examples: Callable[[], Iterable[Example]],
        *,
        nlp: Language,
        pkuseg_model: str | None = None,
        pkuseg_user_dict: str | None = None,
    ) -> None:
        """Choose the split from the examples, unless the config sets it.

        The `pkuseg_*` arguments are ignored. spaCy adds them to every Chinese config.
        """
        if nlp.config["nlp"]["tokenizer"].get("split") is None:
            self.fit(get_examples, nlp)

    def fit(self, get_examples: Callable[[], Iterable[Example]], nlp: Language) -> None:
        """Switch to a finer split if the gold needs one, and save it in the config."""
        previous, self.split = self.split, choose_split(get_examples(), self.split)
        nlp.config["nlp"]["tokenizer"]["split"] = self.split.value
        if self.split != previous:
            logger.info(
                f"Entities end inside words, so the tokenizer's split is {self.split}."
            )
            # If `get_examples` returns a stored list, its Docs have the previous split.
            for example in get_examples():
                if not example.reference.has_unknown_spaces:
                    example.predicted = self(example.predicted.text)
