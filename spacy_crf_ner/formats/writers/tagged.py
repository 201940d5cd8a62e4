"""The tagged record that writers consume, and the writers' base class."""

from collections.abc import Callable, Collection, Iterable
from typing import Any, BinaryIO, NamedTuple

from spacy.tokens import Doc, Span

from ...names.cache import get_canonical_names
from ...tokens.entities import get_confidence
from ..record import Record, RowUnit
from ..tags import encode_iob2


class TaggedRecord(NamedTuple):
    """An input record with its tagged Doc.

    Attributes:
        entities: All predicted entities, including nested ones.
        column_names: The header of a token-per-row file.
        delimiter: The cell delimiter of a token-per-row file.
        has_source_fields: Whether the output row has "source_file" and "source_line".
        has_byte_order_mark: See `Chunk.has_byte_order_mark`.
    """

    record: Record
    doc: Doc
    entities: list[Span]
    column_names: list[str]
    delimiter: str
    file: str
    has_source_fields: bool
    each: RowUnit
    has_byte_order_mark: bool | None = None

    @property
    def text(self) -> str:
        return self.record.text or self.doc.text

    def build_fields(self, **added: Any) -> dict[str, Any]:
        """Return the input fields followed by `added`, renaming any conflicts."""
        record = self.record
        fields: dict[str, Any] = dict(record.fields) or {"text": self.text}
        if record.tokens is not None and record.fields:
            added = {"text": self.text, **added}
        elif record.rows:
            fields["tokens"] = record.tokens
            fields["rows"] = [row.cells for row in record.rows]
        return merge_fields(fields, self.get_source_fields() | added)

    def get_source_fields(self) -> dict[str, Any]:
        """Return the file name and line number, if the output includes them."""
        if not self.has_source_fields:
            return {}
        return {"source_file": self.file, "source_line": self.record.line}

    def get_canonical_names(self) -> list[str]:
        """Return the canonical name of each of `entities`."""
        return get_canonical_names(self.doc, self.entities, self.text)

    def get_token_tags(self) -> list[str]:
        """Return the IOB2 tag of each token of `doc`."""
        return encode_iob2(
            len(self.doc), ((e.start, e.end, e.label_) for e in self.doc.ents)
        )

    def get_row_tags(self) -> list[str]:
        """Return one IOB2 tag per input token, even if tokenization split it."""
        tags, tokens = self.get_token_tags(), self.record.tokens or []
        if len(tags) == len(tokens):
            return tags
        by_character = iter([tags[token.i] for token in self.doc for _ in token.text])
        grouped = ([next(by_character) for _ in token] for token in tokens)
        return [next((tag for tag in group if tag != "O"), "O") for group in grouped]


def rename_conflicting_fields(
    input_names: Collection[str], added_names: Iterable[str]
) -> list[str]:
    """Return `input_names`, with the prefix "input_" on any in `added_names`."""
    renamed = list(input_names)
    for name in added_names:
        if name in input_names:
            new_name = name
            while new_name in renamed:
                new_name = f"input_{new_name}"
            renamed[renamed.index(name)] = new_name
    return renamed


def merge_fields(fields: dict[str, Any], added: dict[str, Any]) -> dict[str, Any]:
    """Return `fields` followed by `added`, renaming the conflicts in `fields`."""
    if fields.keys().isdisjoint(added):
        return fields | added
    names = rename_conflicting_fields(fields, added)
    return dict(zip(names, fields.values(), strict=True)) | added


class Writer:
    """The base writer, which concatenates the rendered records."""

    render: Callable[[TaggedRecord], bytes]

    def __init__(self, file: BinaryIO, each: RowUnit) -> None:
        self.file, self.each = file, each

    def write(self, rendered: list[bytes]) -> None:
        """Append the results of `render` for one chunk."""
        self.file.write(b"".join(rendered))
        self.file.flush()

    def close(self) -> None:
        """Write any buffered output. This does not close `file`."""


def get_entity_fields(tagged: TaggedRecord) -> list[dict[str, Any]]:
    """Return the character offsets, text, label and confidence of each entity."""
    text = tagged.text
    return [
        {
            "start": entity.start_char,
            "end": entity.end_char,
            "text": text[entity.start_char : entity.end_char],
            "label": entity.label_,
            "confidence": get_confidence(entity),
        }
        for entity in tagged.entities
    ]
