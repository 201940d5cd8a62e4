"""Common names of fields and columns, normalized, in descending order of priority."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import lru_cache

TEXT = (
    *("text", "sentence", "content", "raw_text", "full_text", "body", "tweet"),
    *("comment", "original_text", "sentences", "message", "utterance"),
)
TOKEN = (
    *("token", "word", "tokens", "words", "form", "char", "character"),
    "tokenized_text",
)
UNAMBIGUOUS_ANNOTATION = (
    "bio_anno",
    "ner_tags",
    "ner_tag",
    "ner",
    "ner_labels",
    "ner_label",
)
ANNOTATION = (
    *UNAMBIGUOUS_ANNOTATION,
    *("spans", "entities", "ents", "tags", "tag", "labels", "label", "word_labels"),
    *("bio", "iob", "bio_tags", "bio_tag", "iob_tags", "annotations", "annotation"),
    *("category", "ners", "entity_list", "entity_mentions"),
)
PART_OF_SPEECH = ("pos", "upos", "xpos", "pos_tag", "pos_tags", "chunk", "chunk_tags")
NON_ANNOTATION = (*TEXT, *TOKEN, *PART_OF_SPEECH, "relations", "predictions")
SENTENCE_ID = (
    *("sentence_id", "sent_id", "sentence", "sentence_idx", "sentence_no"),
    *("sentence_number", "sentence_num", "sent", "sid"),
)
DOCUMENT_ID = ("doc_id", "document_id", "doc", "document", "docid")
START = (
    *("start", "start_offset", "start_char", "begin", "start_idx", "start_position"),
    *("start_pos", "start_index", "begin_offset", "char_start"),
)
END = (
    *("end", "end_offset", "end_char", "stop", "end_idx", "end_position"),
    *("end_pos", "end_index", "char_end"),
)
START_AND_END = ("char_span", "span", "offsets", "offset", "position", "pos")
LABEL = (
    *("label", "labels", "type", "tag", "entity_group", "entity_type", "category"),
    *("tag_name", "label_type", "entity_label", "entity"),
)
QUOTE = ("text", "mention", "surface", "entity", "entity_text")


@lru_cache(maxsize=4096)
def normalize_name(name: str) -> str:
    """Normalize `name` to snake case: "Sentence ID" becomes "sentence_id"."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)
    return "_".join(re.findall(r"[^\W_]+", spaced.lower()))


def select_aliases(column: str | None, defaults: Sequence[str]) -> Sequence[str]:
    """Return the alias of the user's `column` option if it is set, else `defaults`."""
    return [normalize_name(column)] if column else defaults


def find_matching_keys(names: Iterable[str], aliases: Sequence[str]) -> list[str]:
    """Return the `names` that normalize to one of `aliases`, in alias order."""
    return list(_match_aliases(tuple(names), tuple(aliases)))


@lru_cache(maxsize=256)
def _match_aliases(names: tuple[str, ...], aliases: tuple[str, ...]) -> list[str]:
    matches = [name for name in names if normalize_name(name) in aliases]
    return sorted(matches, key=lambda name: aliases.index(normalize_name(name)))


def deduplicate_names(names: Sequence[str]) -> list[str]:
    """Return `names` with a 1-based position suffix on each blank or repeated name."""
    used_names, occurrences, unique_names = set(names), Counter[str](), []
    for position, name in enumerate(names, 1):
        occurrences[name] += 1
        if occurrences[name] > 1 or not name.strip():
            name = f"{name.strip() or 'column'}_{position}"
            while name in used_names:
                name += "_"
            used_names.add(name)
        unique_names.append(name)
    return unique_names
