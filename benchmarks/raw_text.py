"""Rebuilds raw text from gold tokens, and scores a pipeline on it by character offsets.

The corpora do not record spaces, so rules restore them. The rules use no tokenizer.
"""

import re
from itertools import pairwise
from typing import NamedTuple

from spacy.scorer import PRFScore
from spacy.tokens import Doc

from .coarse_f1 import get_coarse_entities

OPENING_MARK = re.compile(r"[(\[{¿¡„‚$£#]")
CLOSING_MARK = re.compile(r"[.,;:!?)\]}…%]+")
# Quotation marks open or close depending on the language, so they are paired by order.
QUOTE = re.compile(r"""["“”«»]|''|``""")
CLITIC = re.compile(r"(?i)['’](?:s|m|d|re|ve|ll)|n['’]t")
FRENCH_CLITIC = re.compile(r"-[a-z]+['’]?")
ELIDED_WORD = re.compile(r"-?[^\W\d]+['’]")
FINNISH_ENDING = re.compile(
    r"[aä]|n|t|[st]?t[aä]|ss[aä]|l[lt][aäe]|ksi|n[aä]|h?[aeiouyäö]{1,2}n"
)


class RawTextScores(NamedTuple):
    """Percentages over a corpus."""

    # Entity F1 on persons, locations and organizations, by character offsets.
    f1: float
    # The gold entities that start and end at the pipeline's token boundaries.
    aligned: float
    token_f1: float


def detokenize_docs(gold_docs, lang):
    """Return copies of `gold_docs` with the same tokens and entities, and real spacing.

    Args:
        gold_docs: All Docs of one corpus, since they show how it treats hyphens.
        lang: The corpus's language code.
    """
    all_words = [[token.text for token in doc] for doc in gold_docs]
    joins_hyphens = has_split_compounds([w for words in all_words for w in words])
    docs = []
    for gold_doc, words in zip(gold_docs, all_words, strict=True):
        if lang in ("zh", "ja"):
            spaces = restore_unspaced_spaces(words)
        else:
            spaces = restore_spaces(gold_doc, lang, joins_hyphens)
        doc = Doc(gold_doc.vocab, words, spaces)
        doc.ents = [
            (entity.label, entity.start, entity.end) for entity in gold_doc.ents
        ]
        docs.append(doc)
    return docs


def has_split_compounds(words):
    """Return whether a corpus makes a token of most hyphens inside compounds."""
    compound_count = sum("-" in word[1:-1] and word[0].isalpha() for word in words)
    return words.count("-") > 8 * compound_count


def restore_unspaced_spaces(characters):
    """Return a space flag per character: True between Latin words, as in "New York"."""
    return [
        left.isascii() and left.islower() and right.isascii() and right.isupper()
        for left, right in pairwise([*characters, ""])
    ]


def restore_spaces(doc, lang, joins_hyphens):
    """Return whether a space follows each token of `doc`."""
    words = [token.text for token in doc]
    # is_joined[i] is True if no space precedes token i.
    is_joined = [False] * len(words) + [True]
    is_in_quote = is_in_single_quote = False
    for index, (token, word) in enumerate(zip(doc, words, strict=True)):
        left = words[index - 1] if index else ""
        right = words[index + 1] if index + 1 < len(words) else ""
        if token.is_sent_start:
            is_in_quote = is_in_single_quote = False
        joins_left = joins_right = False
        if is_word_internal(left, word, right, lang) or (
            word == "-"
            and (joins_hyphens or (lang == "fr" and token.ent_iob_ == "I"))
            and left[-1:].isalnum()
            and right[:1].isalnum()
        ):
            joins_left = joins_right = True
        elif QUOTE.fullmatch(word):
            joins_left = is_in_quote or not right or bool(CLOSING_MARK.fullmatch(right))
            joins_right = is_in_quote = not joins_left
        elif word in ("'", "‘", "’"):
            joins_left = is_in_single_quote or (lang == "en" and left.endswith("s"))
            joins_right = is_in_single_quote = not joins_left
        elif OPENING_MARK.fullmatch(word):
            joins_right = True
            is_in_quote |= word == "„"
        elif CLOSING_MARK.fullmatch(word):
            joins_left = not (lang == "fr" and word in ";:!?%")
        else:
            joins_left = bool(
                (CLITIC.fullmatch(word) and (lang != "nl" or left[:1].isupper()))
                or (lang == "fr" and FRENCH_CLITIC.fullmatch(word))
            )
            joins_right = lang in ("fr", "it") and bool(ELIDED_WORD.fullmatch(word))
        is_joined[index] |= joins_left
        is_joined[index + 1] |= joins_right
    return [not value for value in is_joined[1:]]


def is_word_internal(left, mark, right, lang):
    """Return whether `mark` has no space on either side, as in "EU:n" or "3,5"."""
    if mark == "/":
        return left[-1:].isalnum() and right[:1].isalnum()
    # These two corpora split at every punctuation mark, even inside a number.
    if lang in ("fi", "sk") and mark in ".,:" and left.isdigit() and right.isdigit():
        return True
    return lang == "fi" and mark == ":" and bool(FINNISH_ENDING.fullmatch(right))


def get_entity_offsets(doc):
    """Return the set of (start_char, end_char, label) of the coarse entities."""
    return {
        (doc[start:end].start_char, doc[start:end].end_char, label)
        for start, end, label in get_coarse_entities(doc)
    }


def get_token_offsets(doc):
    return {(t.idx, t.idx + len(t)) for t in doc if not t.is_space}


def compute_raw_text_scores(nlp, gold_docs, lang):
    """Tag the raw text of `gold_docs`, and score its entities and tokens.

    The F1 is comparable with that of `compute_coarse_scores` on the gold tokens.
    """
    references = detokenize_docs(gold_docs, lang)
    entity_counts, token_counts, alignments = PRFScore(), PRFScore(), []
    docs = nlp.pipe(reference.text for reference in references)
    for doc, reference in zip(docs, references, strict=True):
        expected = get_entity_offsets(reference)
        entity_counts.score_set(get_entity_offsets(doc), expected)
        token_counts.score_set(get_token_offsets(doc), get_token_offsets(reference))
        alignments += [doc.char_span(*offsets[:2]) is not None for offsets in expected]
    return RawTextScores(
        100 * entity_counts.fscore,
        100 * sum(alignments) / max(len(alignments), 1),
        100 * token_counts.fscore,
    )
