"""Arguments, log output and override parsing that several commands share."""

import gc
import json
import logging
import os
import shlex
import subprocess
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any, TextIO

from tqdm import tqdm
from typer import Argument, Context, Option

from ..errors import CrfNerError
from ..formats.registry import FormatName
from ..pretrained import PRETRAINED_MODELS

_MODEL_NAMES = ", ".join(PRETRAINED_MODELS)

PipelineArgument = Annotated[
    str,
    Argument(
        help=f"A pipeline directory or package, or a pretrained model: {_MODEL_NAMES}."
    ),
]
GoldArgument = Annotated[
    Path, Argument(help="An annotation file, or a directory of them.")
]
Lang = Annotated[
    str,
    Option(help="A spaCy language code. auto detects it, and gives xx for mixed text."),
]
ConfigOption = Annotated[
    str | None,
    Option(
        help="A built-in config or a file. By default, english for English text, and "
        "otherwise multilingual. bilstm trains from scratch."
    ),
]
Vectors = Annotated[
    str | None, Option(help="Word vectors: a spaCy pipeline, or a text file.")
]
Transformer = Annotated[
    str | None, Option(help="A Hugging Face encoder's hub name or directory.")
]
NamesOption = Annotated[
    list[Path] | None,
    Option(help="A gazetteer file, or a directory of them. Repeatable."),
]
GpuId = Annotated[
    int | None,
    Option(help="A GPU index, or -1 for the CPU. By default, GPU 0 where it helps."),
]
FormatOption = Annotated[
    FormatName | None,
    Option("--format", help="The input format. By default it is detected."),
]
Encoding = Annotated[
    str | None, Option(help="The input encoding. By default it is detected.")
]
TextColumn = Annotated[
    str | None, Option(help="The name or number of the text or token column.")
]
TagColumn = Annotated[
    str | None, Option(help="The name or number of the tag or span column.")
]
TagNames = Annotated[
    str, Option(help="The tag for each integer tag ID, as in O,B-PER,I-PER.")
]


class _ConsoleHandler(logging.Handler):
    """Writes log records to `stream`, with keyword arguments spelled as flags."""

    def __init__(self, stream: TextIO) -> None:
        # The package imports this module before it defines `format_message`.
        from . import format_message

        super().__init__()
        self.stream, self._format_message = stream, format_message

    def emit(self, record: logging.LogRecord) -> None:
        prefix = "Warning: " if record.levelno == logging.WARNING else ""
        # `tqdm.write` prints without corrupting an active progress bar.
        tqdm.write(prefix + self._format_message(record.getMessage()), file=self.stream)
        self.stream.flush()


@contextmanager
def print_log_messages(stream: TextIO) -> Iterator[None]:
    """Print the package's log messages to `stream`. spaCy must be imported first."""
    # Exclude the million objects that the imports create from garbage collection.
    gc.freeze()
    logger, handler = logging.getLogger("spacy_crf_ner"), _ConsoleHandler(stream)
    previous_level = logger.level
    logger.setLevel(logging.INFO)
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(previous_level)


def parse_config_overrides(context: Context) -> dict[str, Any]:
    """Return the unknown options of a command as config overrides.

    Raises:
        CrfNerError: If an extra argument is not an option or an option's value.
    """
    # spaCy's own commands also read overrides from SPACY_CONFIG_OVERRIDES.
    from_environment = shlex.split(os.environ.get("SPACY_CONFIG_OVERRIDES", ""))
    return _parse_overrides(context.args) | _parse_overrides(from_environment)


def _parse_overrides(arguments: list[str]) -> dict[str, Any]:
    """Parse overrides like `spacy train`: JSON or string values, True if omitted."""
    overrides, remaining = {}, deque(arguments)
    while remaining:
        if not (option := remaining.popleft()).startswith("--"):
            raise CrfNerError(f"{option!r} follows no option. See --help.")
        name, separator, value = option.removeprefix("--").partition("=")
        if not separator:
            has_value = remaining and not remaining[0].startswith("--")
            value = remaining.popleft() if has_value else "true"
        try:
            overrides[name] = json.loads(value)
        except ValueError:
            overrides[name] = value
    return overrides


def format_command(*arguments: object) -> str:
    """Return a command line with `arguments` quoted for the platform's shell."""
    join = subprocess.list2cmdline if os.name == "nt" else shlex.join
    return join([str(argument) for argument in arguments])
