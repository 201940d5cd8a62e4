"""Reads an annotated file or directory as gold Docs, and writes Docs as a DocBin."""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from spacy.attrs import ENT_IOB, ENT_TYPE, SENT_START
from spacy.language import Language
from spacy.tokens import Doc
from spacy.util import filter_spans

from ..errors import InputError
from ..files import write_file_atomically
from ..garbage_collection import pause_garbage_collection
from ..tokens.batch import IOB_BEGIN, iter_batches
from ..tokens.entities import DEFAULT_SPANS_KEY, GOLD_STORE
from .doc_builder import build_gold_doc, validate_text
from .doc_copies import build_doc_bin
from .gold_files import read_gold_files
from .languages import LazyLanguage, detect_corpus_language
from .record import ReaderOptions, Record
from .repairs import Repairs

_SINGULAR_NOUNS = {
    "documents": "document",
    "sentences": "sentence",
    "tokens": "token",
    "entities": "entity",
}


class Origin(NamedTuple):
    """The file, line number and ID of a record, and its character offset in its Doc."""

    file: str | None
    line: int
    id: str | int | None = None
    start: int = 0


@dataclass
class Corpus:
    """Gold Docs, with their provenance and a report of how they were read.

    Attributes:
        lang: The language code of the Docs.
        docs: One Doc per document, or per sentence if the input has no documents.
        notes: One summary line per file, followed by one per repair type.
        origins: For each Doc, the origins of its records. Empty for in-memory Docs.
    """

    lang: str
    docs: list[Doc] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    origins: list[list[Origin]] = field(default_factory=list)


@pause_garbage_collection()
def read_corpus(
    path: Path, lang: Language | str | None = None, options: ReaderOptions | None = None
) -> Corpus:
    """Read annotated data in any supported format.

    Args:
        path: A file, or a directory that is searched recursively.
        lang: The pipeline or language code that tokenizes text. None detects the code
            from the text.
        options: Overrides of the detected format, encoding and columns.

    Raises:
        InputError: If a file is invalid, or `path` contains no annotated text.
    """
    repairs = Repairs()
    files, skip_messages = read_gold_files(path, options or ReaderOptions(), repairs)
    language = LazyLanguage(
        lang or detect_corpus_language([r for file in files for r in file.records])
    )
    corpus = Corpus(language.code)
    for file_name, description, records in files:
        docs = []
        for doc, doc_records in _iter_docs(language, file_name, records, repairs):
            docs.append(doc)
            corpus.origins.append(_get_origins(file_name, doc, doc_records))
        corpus.docs += docs
        counts = _format_counts(docs)
        corpus.notes.append(
            f"{file_name}: {description}, language {corpus.lang}: {counts}"
        )
    corpus.notes += skip_messages
    corpus.notes += [f"  {line}" for line in repairs.iter_summary_lines()]
    if not any(map(len, corpus.docs)):
        details = "".join(f" ({line})" for line in repairs.iter_summary_lines())
        raise InputError(str(path), None, f"no annotated text was found{details}.")
    return corpus


def _iter_docs(
    language: LazyLanguage, file_name: str, records: list[Record], repairs: Repairs
) -> Iterator[tuple[Doc, list[Record]]]:
    """Group one file's `records` by document, and yield each Doc with its records.

    It empties `records`, so that each Doc can reuse the memory of earlier records.
    """
    record_repair = partial(repairs.add_repair, file_name)
    has_documents = any(record.starts_document for record in records)
    documents = deque[list[Record]]()
    for record in records:
        try:
            if record.doc is None:
                validate_text(record)
        except ValueError as error:
            raise InputError(file_name, record.line, str(error)) from None
        if record.starts_document or not (has_documents and documents):
            documents.append([])
        documents[-1].append(record)
    records.clear()
    while documents:
        doc_records = documents.popleft()
        if isinstance(doc := doc_records[0].doc, Doc):
            _synchronize_entities(doc)
            yield doc, doc_records
        else:
            yield build_gold_doc(language, doc_records, record_repair), doc_records


def _synchronize_entities(doc: Doc) -> None:
    """Populate an unset `doc.ents` from the default span group, or vice versa."""
    if GOLD_STORE.has_only_span_group(doc):
        doc.set_ents(filter_spans(doc.spans[DEFAULT_SPANS_KEY]))
    elif DEFAULT_SPANS_KEY not in doc.spans and doc.has_annotation("ENT_IOB"):
        doc.spans[DEFAULT_SPANS_KEY] = list(doc.ents)


def _get_origins(file_name: str, doc: Doc, records: list[Record]) -> list[Origin]:
    starts = [0]
    if len(records) > 1:
        token_offsets, sentence_starts = doc.to_array(["IDX", "SENT_START"]).T
        starts = token_offsets[sentence_starts == 1].tolist()
        records = [record for record in records if record.tokens]
    return [
        Origin(file_name, record.line, record.fields.get("id"), start)
        for record, start in zip(records, starts, strict=False)
    ]


def _format_counts(docs: list[Doc]) -> str:
    counts = {"documents": len(docs), "sentences": 0, "tokens": 0, "entities": 0}
    for batch in iter_batches(docs):
        arrays = [doc.to_array([SENT_START, ENT_IOB, ENT_TYPE]) for doc in batch]
        sentence_starts, iobs, labels = np.concatenate(arrays).T
        counts["sentences"] += int(np.count_nonzero(sentence_starts == 1))
        counts["tokens"] += len(iobs)
        counts["entities"] += int(np.count_nonzero(labels[iobs == IOB_BEGIN]))
    # spaCy marks the first token as a sentence start even without sentence annotation.
    if not any(doc.has_annotation("SENT_START") for doc in docs if len(doc) > 1):
        del counts["sentences"]
    elif counts["sentences"] == counts["documents"]:
        del counts["documents"]
    return ", ".join(
        f"{count:,} {_SINGULAR_NOUNS[noun] if count == 1 else noun}"
        for noun, count in counts.items()
    )


@pause_garbage_collection()
def write_corpus(docs: Sequence[Doc], path: Path) -> None:
    """Write `docs` to `path` atomically, as a DocBin with all of their annotation."""
    with write_file_atomically(path) as file:
        file.write(build_doc_bin(docs).to_bytes())
