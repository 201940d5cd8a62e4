"""Reads the `source` argument of the API functions: a path or in-memory data."""

import logging
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from spacy.language import Language
from spacy.tokens import Doc

from ..errors import CrfNerError, parse_choice
from ..files import StrPath, validate_output_paths
from ..formats.chunks import Chunk, read_chunks
from ..formats.corpus import Corpus, read_corpus
from ..formats.directories import list_data_files
from ..formats.gazetteer import read_gazetteers
from ..formats.in_memory import read_in_memory_chunks
from ..formats.languages import detect_corpus_language, get_record_text
from ..formats.record import ReaderOptions, Record
from ..formats.registry import FormatName
from ..formats.repairs import Repairs

logger = logging.getLogger(__name__)

# `Any` stands for the table types of optional libraries, such as a DataFrame.
type TextSource = StrPath | Iterable[str | Doc | Mapping[str, Any]] | Any
type GoldSource = StrPath | Iterable[Doc]
type GazetteerSource = StrPath | Sequence[StrPath] | Mapping[str, Sequence[str]]


def build_reader_options(
    format: str | None = None,
    encoding: str | None = None,
    text_column: str | int | None = None,
    tag_column: str | int | None = None,
    tag_names: str | Sequence[str] = (),
    *,
    annotated: bool = True,
) -> ReaderOptions:
    """Validate and normalize the reader keywords that the API functions share."""
    if isinstance(tag_names, str):
        tag_names = tag_names.split(",") if tag_names else ()
    return ReaderOptions(
        format=parse_choice(FormatName, format, "format") if format else None,
        encoding=encoding,
        text_column=None if text_column is None else str(text_column),
        tag_column=None if tag_column is None else str(tag_column),
        tag_names=tuple(name.strip() for name in tag_names),
        annotated=annotated,
    )


def list_source_files(source: object) -> list[Path]:
    """Return the files of a path `source`, or an empty list for in-memory data."""
    return (
        list_data_files(Path(source)) if isinstance(source, str | os.PathLike) else []
    )


def read_source_chunks(source: TextSource, options: ReaderOptions) -> Iterator[Chunk]:
    """Read a path or in-memory data as chunks of records to tag."""
    if isinstance(source, str | os.PathLike):
        return read_chunks(list_source_files(source), options)
    return read_in_memory_chunks(source, options)


def read_texts(source: TextSource, options: ReaderOptions) -> Iterator[str]:
    """Yield the text of each row. Raises `InputError` at an unreadable row."""
    for _, record in read_records(source, options):
        yield get_record_text(record)


def read_records(
    source: TextSource, options: ReaderOptions
) -> Iterator[tuple[str, Record]]:
    """Yield (file name, record) pairs. Raises `InputError` at an unreadable row."""
    for chunk in read_source_chunks(source, options):
        for note in chunk.notes:
            logger.info(note)
        if chunk.errors:
            raise chunk.errors[0]
        for record in chunk.records:
            yield chunk.get_file_name(record), record


def load_gazetteer_source(
    names: GazetteerSource, outputs: Sequence[Path]
) -> Mapping[str, Sequence[str]]:
    """Read a gazetteer as a mapping from each label to its names.

    Raises:
        CrfNerError: If a file is unreadable, or one of `outputs` would overwrite it.
    """
    if isinstance(names, Mapping):
        return names
    paths = [names] if isinstance(names, str | os.PathLike) else names
    files = [file for path in paths for file in list_source_files(path)]
    repairs = Repairs()
    validate_output_paths(files, outputs)
    gazetteer = read_gazetteers(files, repairs)
    for line in repairs.iter_summary_lines():
        logger.warning(line)
    return gazetteer


def read_gold(
    source: GoldSource, lang: Language | str, options: ReaderOptions
) -> Corpus:
    """Read annotated data. Docs in `source` are not copied, so do not modify them.

    Args:
        lang: The pipeline or language code to tokenize with, or "auto" to detect it.
    """
    if isinstance(source, str | os.PathLike):
        corpus = read_corpus(Path(source), None if lang == "auto" else lang, options)
        logger.info("\n".join(corpus.notes))
        return corpus
    docs = [source] if isinstance(source, Doc) else list(source)
    if not docs or not all(isinstance(doc, Doc) for doc in docs):
        raise CrfNerError(
            "Annotated data must be a path, or Docs with their entities set."
        )
    code = lang.lang if isinstance(lang, Language) else lang
    if not code or code == "auto":
        # Docs in any language are often made with an English or a bare vocab.
        is_declared = docs[0].lang_ not in ("", "en")
        code = docs[0].lang_ if is_declared else detect_corpus_language(docs)
    return Corpus(code, docs)
