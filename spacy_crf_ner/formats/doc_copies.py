"""Copies Docs to a DocBin or to another vocab, without creating `Token` objects.

`DocBin.add` reads nine strings of each token, which takes most of its time.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from io import BytesIO
from operator import attrgetter
from struct import Struct
from threading import get_ident

import numpy as np
from spacy import attrs
from spacy.tokens import Doc, DocBin, Span, SpanGroup
from spacy.vocab import Vocab
from srsly.msgpack import Packer, Unpacker

from ..tokens.batch import iter_batches

_REQUIRED_ATTRIBUTES = [attrs.NORM, attrs.SENT_START, attrs.ENT_IOB, attrs.ENT_TYPE]
_OPTIONAL_ATTRIBUTES = [
    *(attrs.TAG, attrs.POS, attrs.MORPH, attrs.LEMMA),
    *(attrs.HEAD, attrs.DEP, attrs.ENT_KB_ID, attrs.ENT_ID),
]
# The attributes whose values are not string hashes.
_INTEGER_ATTRIBUTES = {attrs.SENT_START, attrs.ENT_IOB, attrs.POS, attrs.HEAD}
# The layout of a span in spaCy's serialized span groups.
_SPAN_STRUCT = Struct(">QQQllll")
_get_span_fields = attrgetter(
    "id", "kb_id", "label", "start", "end", "start_char", "end_char"
)


def build_doc_bin(docs: Sequence[Doc]) -> DocBin:
    """Return a DocBin with all of the annotation of `docs`."""
    attributes, strings = _scan_tokens(docs)
    # Serializing `user_data` is slow even when it is empty.
    doc_bin = DocBin(attributes, any(doc.user_data for doc in docs))  # type: ignore[arg-type]
    return _fill_doc_bin(doc_bin, docs, strings)


def build_mergeable_doc_bin(doc: Doc) -> DocBin:
    """Return `DocBin(docs=[doc], store_user_data=True)`, in a fraction of the time."""
    return _fill_doc_bin(DocBin(store_user_data=True), [doc], _scan_tokens([doc])[1])


def read_docs_with_user_data(data: bytes, vocab: Vocab) -> list[Doc]:
    """Return the Docs of a serialized DocBin, with one `Unpacker` for all of them."""
    doc_bin = DocBin().from_bytes(data)
    user_data = BytesIO(b"".join(doc_bin.user_data))  # type: ignore[arg-type]
    doc_bin.user_data = []
    docs = list(doc_bin.get_docs(vocab))
    unpacker = Unpacker(user_data, raw=False, use_list=False, max_buffer_size=0)
    for doc, values in zip(docs, unpacker, strict=True):
        doc.user_data.update(values)
    return docs


@lru_cache(maxsize=32)
def _get_packer(thread_id: int) -> Packer:
    """Return a thread's `Packer`. Creating one scans every installed entry point."""
    return Packer(use_bin_type=True)


def _fill_doc_bin(doc_bin: DocBin, docs: Sequence[Doc], strings: set[str]) -> DocBin:
    doc_bin.strings = strings
    columns = [*doc_bin.attrs, attrs.SPACY]
    pack = _get_packer(get_ident()).pack
    for doc in docs:
        array = doc.to_array(columns)  # type: ignore[arg-type]
        doc_bin.tokens.append(array[:, :-1])
        doc_bin.spaces.append(array[:, -1:].astype(bool))
        doc_bin.flags.append({"has_unknown_spaces": doc.has_unknown_spaces})
        doc_bin.cats.append(doc.cats)
        doc_bin.span_groups.append(_serialize_span_groups(doc, pack))
        if doc_bin.store_user_data:
            doc_bin.user_data.append(pack(doc.user_data))
        for key in doc.spans:
            for span in doc.spans[key]:
                strings.update(_iter_span_strings(span))
    return doc_bin


def _serialize_span_groups(doc: Doc, pack: Callable[[object], bytes]) -> bytes:
    """Return `doc.spans.to_bytes()`, which creates a slow `Packer` for each group."""
    keys_by_group = defaultdict(list)
    for key in doc.spans:
        group = doc.spans[key]
        spans = [_SPAN_STRUCT.pack(*_get_span_fields(span)) for span in group]
        fields = {"name": group.name, "attrs": group.attrs, "spans": spans}
        keys_by_group[pack(fields)].append(key)
    return pack(dict(keys_by_group) or [])


def move_to_vocab(docs: list[Doc], vocab: Vocab) -> None:
    """Replace each item of `docs` that has another vocab with a copy in `vocab`.

    The originals are not modified. Each can be freed before the next one is copied.
    """
    attributes, strings = _scan_tokens([doc for doc in docs if doc.vocab is not vocab])
    for string in strings:
        vocab.strings.add(string)
    for index, doc in enumerate(docs):
        if doc.vocab is not vocab:
            docs[index] = _copy_doc(doc, vocab, attributes)


def _copy_doc(doc: Doc, vocab: Vocab, attributes: list[int]) -> Doc:
    array = doc.to_array([attrs.ORTH, attrs.SPACY, *attributes])  # type: ignore[list-item]
    orths, spaces = array[:, :2].T.tolist()
    copy = Doc(vocab, orths, None if doc.has_unknown_spaces else spaces)
    copy.from_array(attributes, array[:, 2:])  # type: ignore[arg-type]
    copy.cats.update(doc.cats)
    copy.user_data.update(doc.user_data)
    for key in doc.spans:
        group = doc.spans[key]
        spans = [_copy_span(span, copy) for span in group]
        copy.spans[key] = SpanGroup(
            copy, name=group.name, attrs=group.attrs, spans=spans
        )
    return copy


def _copy_span(span: Span, doc: Doc) -> Span:
    for string in _iter_span_strings(span):
        doc.vocab.strings.add(string)
    start, end = span.start, span.end
    return Span(doc, start, end, span.label, kb_id=span.kb_id, span_id=span.id)


def _iter_span_strings(span: Span) -> Iterator[str]:
    strings = span.doc.vocab.strings
    for key in span.label, span.kb_id, span.id:
        if key and key in strings:  # type: ignore[operator]
            yield strings[key]


def _scan_tokens(docs: Sequence[Doc]) -> tuple[list[int], set[str]]:
    """Return the token attributes to copy, and the strings that the tokens refer to.

    Unset attributes are omitted: compressing their zeros would double a write's time.
    """
    columns = [attrs.ORTH, *_REQUIRED_ATTRIBUTES, *_OPTIONAL_ATTRIBUTES]
    docs_by_vocab = defaultdict(list)
    for doc in docs:
        docs_by_vocab[doc.vocab].append(doc)
    used_attributes, strings = set(), set[str]()
    for vocab, vocab_docs in docs_by_vocab.items():
        hashes = set()
        for batch in iter_batches(vocab_docs):
            array = np.concatenate([doc.to_array(columns) for doc in batch])  # type: ignore[arg-type]
            for attribute, values in zip(columns, array.T, strict=True):
                if values.any():
                    used_attributes.add(attribute)
                    if attribute not in _INTEGER_ATTRIBUTES:
                        hashes.update(np.unique_values(values).tolist())
        strings.update(map(vocab.strings.__getitem__, hashes))
    # spaCy reads heads only together with their labels.
    if attrs.DEP in used_attributes:
        used_attributes.add(attrs.HEAD)
    optional = filter(used_attributes.__contains__, _OPTIONAL_ATTRIBUTES)
    return [*optional, *_REQUIRED_ATTRIBUTES], strings
