"""Splits documents that exceed `nlp.max_length`, and merges the tagged parts."""

from collections.abc import Iterator

from spacy.tokens import Doc

from ..tokens.entities import EntityStore

# Separators to split at, ordered from least to most likely to be inside an entity.
_SEPARATORS = "\n\n", "\n\r\n", "\r\r", "\f", ".\n", ". ", "。", "\n", " "


def split_text(text: str, max_length: int) -> Iterator[str]:
    """Yield consecutive parts of `text`, each of at most `max_length` characters."""
    start = 0
    while len(text) - start > max_length:
        end = start + max_length
        for separator in _SEPARATORS:
            if (index := text.rfind(separator, start + max_length // 2, end)) >= 0:
                end = index + len(separator)
                break
        yield text[start:end]
        start = end
    yield text[start:]


def merge_docs(parts: list[Doc]) -> Doc:
    """Concatenate the tagged `parts` of one text, including nested entities."""
    if len(parts) == 1:
        return parts[0]
    doc = Doc.from_docs(parts, ensure_whitespace=False)
    if (store := EntityStore.from_predictions(parts[0])).is_nested:
        # `Doc.from_docs` keeps the spans of a group, but drops its `attrs`.
        store.write_group(doc, doc.spans.get(store.spans_key, ()))
    return doc
