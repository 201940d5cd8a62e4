"""Hashes of the training entities, for evaluating recall on unseen names."""

import zlib

from spacy.tokens import Span

from ..tokens.canonical import canonicalize_text


def hash_name(entity: Span) -> int:
    """Return the CRC-32 of the canonical text, ignoring case and whitespace."""
    return hash_name_text(entity.text)


def hash_name_text(text: str) -> int:
    """Return the `hash_name` of an entity with this text."""
    return zlib.crc32("".join(canonicalize_text(text).lower().split()).encode())
