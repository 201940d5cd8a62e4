"""An open input file, exposed to readers as bytes or as numbered lines of text."""

import codecs
import io
import math
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from functools import cached_property
from itertools import chain, islice
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any

from ..errors import CrfNerError, InputError
from .compressed import open_file, wrap_decompression_errors
from .record import ReaderOptions
from .repairs import Repairs

STANDARD_INPUT = Path("-")
# Candidate encodings for detection. With more candidates, chardet misdetects short
# Spanish, Dutch and German files.
ENCODINGS = [
    *("utf-8", "utf-8-sig", "utf-16", "cp1252", "cp1251"),
    *("gb18030", "big5", "cp932", "cp949"),
]
# Maximum row length in characters. It allows one tag per character for a text at
# spaCy's limit of 1,000,000 characters.
MAX_ROW_LENGTH = 30_000_000
SAMPLE_SIZE = 2**20
SAMPLE_LINE_COUNT = 2000
_BLOCK_BYTES = 2**16
_BYTE_ORDER_MARKS = codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE
_SURROGATE = re.compile("[\ud800-\udfff]")


def has_surrogates(text: str) -> bool:
    """Whether `text` contains a surrogate, which represents an undecodable byte."""
    return not text.isascii() and bool(_SURROGATE.search(text))


@contextmanager
def open_source(
    path: Path, options: ReaderOptions, repairs: Repairs
) -> Iterator[Source]:
    """Open `path`, or standard input for "-", as a `Source`."""
    is_stdin = path == STANDARD_INPUT
    opened = nullcontext((sys.stdin.buffer, "")) if is_stdin else open_file(path)
    with opened as (stream, suffix):
        yield Source(path, stream, suffix, options, repairs)


class Source:
    """A single-pass input stream with a buffered prefix for format detection.

    Detection may inspect `start`, `head` and `sample` repeatedly. The selected reader
    then consumes the stream.

    Attributes:
        name: The file name to use in messages.
        start: The first 64 KiB of the decompressed stream.
        encoding: The encoding in use, or None until text has been decoded.
        encodings: The candidates for detection. None allows any encoding, including
            one that an HTML page declares.
        sidecar_files: Other files that were read as part of this source.
    """

    def __init__(
        self,
        path: Path,
        stream: IO[bytes],
        suffix: str,
        options: ReaderOptions,
        repairs: Repairs,
    ) -> None:
        self.path, self.suffix, self.options = path, suffix, options
        self.name = "standard input" if path == STANDARD_INPUT else str(path)
        self._stream, self._repairs = stream, repairs
        self._cache: dict[Callable, Any] = {}
        self.encoding: str | None = None
        self.encodings: list[str] | None = ENCODINGS
        self.sidecar_files: list[Path] = []
        self.start = self._read_bytes(_BLOCK_BYTES)
        self._blocks = self._iter_decoded_blocks()

    @property
    def has_byte_order_mark(self) -> bool:
        return self.start.startswith(_BYTE_ORDER_MARKS)

    def make_error(self, line: int | None, reason: str) -> InputError:
        """Create an `InputError` at `line` of this file, or for the whole file."""
        return InputError(self.name, line, reason)

    def record_repair(self, description: str, line: int) -> None:
        """Count one automatic correction of the input, for the final report."""
        self._repairs.add_repair(self.name, description, line)

    def get_cached[T](self, compute: Callable[[Source], T]) -> T:
        """Return `compute(self)`, memoized so that several formats can share it."""
        if compute not in self._cache:
            self._cache[compute] = compute(self)
        return self._cache[compute]

    @contextmanager
    def open_sidecar_file(self, path: Path) -> Iterator[Source]:
        """Open an associated file, such as brat's text, with the same options."""
        self.sidecar_files.append(path)
        with open_source(path, self.options, self._repairs) as source:
            yield source

    def open_member(
        self, name: str, data: bytes, suffix: str, options: ReaderOptions
    ) -> Source:
        """Create a `Source` for an embedded file, such as a mail attachment."""
        member = Source(self.path, io.BytesIO(data), suffix, options, self._repairs)
        member.name = f"{self.name}[{name}]"
        return member

    def _read_bytes(self, size: int) -> bytes:
        with wrap_decompression_errors(self.name):
            return self._stream.read(size)

    @contextmanager
    def open_binary(self, max_bytes: float = math.inf) -> Iterator[IO[bytes]]:
        """Yield the whole stream as a seekable binary file.

        Raises:
            InputError: If a compressed or piped stream exceeds `max_bytes`.
        """
        if isinstance(getattr(self._stream, "raw", None), io.FileIO) and (
            self._stream.seekable()
        ):
            self._stream.seek(-len(self.start), io.SEEK_CUR)
            yield self._stream
            return
        with TemporaryFile() as copy:
            copy.write(self.start)
            while copy.write(self._read_bytes(_BLOCK_BYTES)):
                if copy.tell() > max_bytes:
                    reason = f"the file unpacks to over {max_bytes:,} bytes."
                    raise self.make_error(None, reason)
            copy.seek(0)
            yield copy

    def _iter_decoded_blocks(self) -> Iterator[str]:
        block, self.encoding = self.start, self.options.encoding or "utf-8"
        # ASCII is valid in every candidate encoding, so detection starts at the first
        # non-ASCII block.
        while block and block.isascii() and not self.options.encoding:
            yield block.decode()
            block = self._read_bytes(_BLOCK_BYTES)
        if not block:
            return
        block += self._read_bytes(SAMPLE_SIZE)
        self.encoding = self.options.encoding or _detect_encoding(block, self.encodings)
        try:
            "a".encode(self.encoding)
        except LookupError:
            raise CrfNerError(
                f"There is no encoding named {self.encoding!r}."
            ) from None
        # Undecodable bytes become surrogates, so that only their row is rejected.
        decoder = codecs.getincrementaldecoder(self.encoding)("surrogateescape")
        try:
            while block:
                yield decoder.decode(block)
                block = self._read_bytes(_BLOCK_BYTES)
            yield decoder.decode(b"", final=True)
        except UnicodeError as error:
            reason = f"decoding as {self.encoding} failed ({error}). Set `encoding`."
            raise self.make_error(None, reason) from None

    @cached_property
    def head(self) -> str:
        """The first `SAMPLE_SIZE` characters, rounded up to a whole block."""
        parts, size = [], 0
        while size < SAMPLE_SIZE and (block := next(self._blocks, None)) is not None:
            parts.append(block)
            size += len(block)
        self._is_head_complete = size < SAMPLE_SIZE
        return "".join(parts).removeprefix("\ufeff")

    @cached_property
    def sample(self) -> list[str]:
        """The first complete lines of `head`, or all of `head` if it has none."""
        head = self.head
        if not self._is_head_complete:
            head = head[: max(head.rfind("\n"), head.rfind("\r")) + 1] or head
        return list(islice(self._split_lines(iter([head])), SAMPLE_LINE_COUNT))

    @cached_property
    def nonblank_lines(self) -> list[str]:
        """The first 200 non-blank lines, stripped."""
        return list(islice(filter(None, map(str.strip, self.sample)), 200))

    def iter_blocks(self) -> Iterator[str]:
        """Iterate over the decoded text in blocks. This consumes the stream."""
        return chain([self.head], self._blocks)

    def iter_lines(self) -> Iterator[tuple[int, str]]:
        """Iterate over (line number, line) pairs, with line endings.

        Annotated data is cached and can be iterated repeatedly. Other data is streamed.
        """
        return enumerate(
            self.all_lines
            if self.options.annotated
            else self._split_lines(self.iter_blocks()),
            1,
        )

    def read_text(self) -> str:
        """Return the whole text. Raises `InputError` if it exceeds `MAX_ROW_LENGTH`."""
        parts, size = [], 0
        for block in self.iter_blocks():
            parts.append(block)
            if (size := size + len(block)) > MAX_ROW_LENGTH:
                raise self.make_length_error(None, "the text")
        return "".join(parts)

    def make_length_error(
        self, line: int | None, subject: str, limit: int = MAX_ROW_LENGTH
    ) -> InputError:
        """Create the error for a `subject`, such as "the line", that is too long."""
        return self.make_error(
            line, f"{subject} has over {limit:,} characters. Split it."
        )

    @cached_property
    def all_lines(self) -> list[str]:
        """Every line of annotated data. Equal lines are one string object."""
        deduplicate = dict[str, str]().setdefault
        lines = self._split_lines(self.iter_blocks())
        return [deduplicate(line, line) for line in lines]

    def _split_lines(self, blocks: Iterator[str]) -> Iterator[str]:
        pending: list[str] = []
        size = line_count = 0
        for block in chain(blocks, [None]):
            is_last = block is None
            pending.append(block := block or "")
            if not (is_last or "\n" in block or "\r" in block):
                if (size := size + len(block)) > MAX_ROW_LENGTH:
                    raise self.make_length_error(line_count + 1, "the line")
                continue
            text = "".join(pending)
            lines = io.StringIO(text, newline="").readlines()
            if lines and len(lines[0]) > MAX_ROW_LENGTH:
                raise self.make_length_error(line_count + 1, "the line")
            # A trailing "\r" may be the first half of a CRLF.
            pending = [] if is_last or text[-1] == "\n" else [lines.pop()]
            size, line_count = sum(map(len, pending)), line_count + len(lines)
            if "\ufeff" in text:
                # Concatenated files have one byte order mark each.
                lines = [line.removeprefix("\ufeff") for line in lines]
            yield from lines


def _detect_encoding(data: bytes, encodings: list[str] | None) -> str:
    import chardet

    result = chardet.detect(data, max_bytes=len(data), include_encodings=encodings)
    return codecs.lookup(result["encoding"] or "utf-8").name
