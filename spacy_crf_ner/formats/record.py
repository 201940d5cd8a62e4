"""The records that readers produce, and the options of readers and writers."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

from ..errors import InputError

if TYPE_CHECKING:
    from spacy.tokens import Doc

    from .source import Source


class OutputFormat(StrEnum):
    jsonl = "jsonl"
    json = "json"
    conll = "conll"
    csv = "csv"
    xlsx = "xlsx"
    spacy = "spacy"
    parquet = "parquet"
    label_studio = "label-studio"
    prodigy = "prodigy"
    doccano = "doccano"


class RowUnit(StrEnum):
    """The unit that one output row represents."""

    text = "text"
    entity = "entity"


@dataclass(frozen=True)
class OutputOptions:
    """The output format of a tagging job, and its entity and text filters.

    Attributes:
        threshold: The minimum confidence, which replaces the threshold of every
            `crf_ner` component. None keeps each component's own.
        labels: The labels to keep. An empty tuple keeps all labels.
        least_sure: The number of texts to select by uncertainty sampling, if any.
    """

    to: OutputFormat = OutputFormat.jsonl
    each: RowUnit = RowUnit.text
    threshold: float | None = None
    labels: tuple[str, ...] = ()
    least_sure: int | None = None


@dataclass(frozen=True)
class ReaderOptions:
    """Overrides of format detection. A column is a name or a 1-based number."""

    format: str | None = None
    encoding: str | None = None
    text_column: str | None = None
    tag_column: str | None = None
    # Tag strings indexed by tag ID, for files that store tags as integers.
    tag_names: tuple[str, ...] = ()
    # If False, only texts are read: the file is streamed and needs no annotations.
    annotated: bool = True
    # If True, a text file is one document, and an unreadable file is skipped.
    in_directory: bool = False


# A span's start, end and label. The label is None for an unannotated range.
type Offsets = tuple[int, int, str | None]


class Row(NamedTuple):
    """One table row: its line number, its cells as text, and its unparsed text.

    Equal rows may share `cells`, so it must not be modified.
    """

    line: int
    cells: list[str]
    raw: str
    # Workbooks only: the typed cell values, such as numbers and dates.
    values: Sequence[Any] = ()
    # Workbooks only: the indices of the formula cells that have no cached value.
    uncached_formulas: Sequence[int] = ()


# Takes a tuple of all five fields, and half the time of calling `Row`.
create_row: Callable[[tuple], Row] = partial(tuple.__new__, Row)


class DocumentInfo(NamedTuple):
    file: str
    # The character offset of each page, for paginated formats.
    page_starts: Sequence[int] = ()


@dataclass(slots=True)
class Record:
    """A sentence or text. Offsets index `tokens` if it is set, and otherwise `text`."""

    line: int
    text: str = ""
    tokens: list[str] | None = None
    # The gold spans, which may overlap.
    spans: list[Offsets] = field(default_factory=list)
    # The spans that an annotator rejected.
    rejected: list[Offsets] = field(default_factory=list)
    # If True, tokens outside `spans` are unannotated rather than O.
    is_partial: bool = False
    # Whether the record starts a document, or None if the file has no document
    # boundaries.
    starts_document: bool | None = None
    # The input row's fields, which are copied to the output.
    fields: dict[str, Any] = field(default_factory=dict)
    # Token-per-row files only: the token rows, and the comment lines before them.
    rows: list[Row] = field(default_factory=list)
    lines_before: list[str] = field(default_factory=list)
    # Parquet and Arrow only: the pickled schema, which preserves the field types.
    schema: bytes = b""
    # DocBin input only: the Doc, serialized if it is read for tagging.
    doc: Doc | bytes | None = None
    # The file name and page offsets if `text` is a whole document, and otherwise None.
    document: DocumentInfo | None = None
    # The name of the field that `text` or `tokens` was read from, if any.
    text_field: str | None = None


# An unreadable record is yielded as an error, so that iteration can continue.
type Records = Iterator[Record | InputError]


@dataclass
class ParsedFile:
    """The records of a file, or of one sheet of a workbook."""

    records: Records
    # Returns a summary of the format, which is complete once `records` is exhausted.
    describe: Callable[[], str]
    # Token-per-row files only: the header and the cell delimiter.
    column_names: list[str] = field(default_factory=list)
    delimiter: str = "\t"
    # The name to use in messages. It defaults to the file name.
    name: str = ""
    is_document: bool = False


@dataclass(frozen=True)
class Format:
    """An entry in the format registry. `name` is the value of the `format` option."""

    name: str
    # Returns a truthy value if the start of the source matches this format.
    is_match: Callable[[Source], object]
    read: Callable[[Source], ParsedFile | Iterator[ParsedFile]]

    def read_files(self, source: Source) -> Iterator[ParsedFile]:
        """Parse `source` into one file, or one per worksheet or mail attachment."""
        parsed = self.read(source)
        return iter([parsed]) if isinstance(parsed, ParsedFile) else parsed
