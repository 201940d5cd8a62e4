"""The `crf-ner` command.

Commands import spaCy only when they run, so that `--help` and `--version` are fast.
"""

import gc
import inspect
import signal
import sys
from typing import Annotated

import typer

from ..about import __version__
from ..errors import CrfNerError
from ..execution.process_setup import raise_collection_threshold
from .audit import audit_cli
from .config import config_cli
from .convert import convert_cli
from .distill import distill_cli
from .evaluate import evaluate_cli
from .messages import rewrite_keywords_as_flags
from .quantize import quantize_cli
from .tag import tag_cli
from .train import train_cli

_COMMANDS_WITH_OVERRIDES = train_cli, distill_cli, audit_cli
_COMMANDS = (
    *_COMMANDS_WITH_OVERRIDES,
    tag_cli,
    evaluate_cli,
    convert_cli,
    config_cli,
    quantize_cli,
)
_EXAMPLES = [(c.__doc__ or "").partition("Example: ")[2].strip() for c in _COMMANDS]
_KEYWORDS = {"overrides"}.union(*(inspect.signature(c).parameters for c in _COMMANDS))

app = typer.Typer(
    help="Train and run a named entity tagger.",
    # Click does not rewrap a paragraph that starts with a backspace character.
    epilog="\n  ".join(["\b\nExamples:", *_EXAMPLES]),
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in _COMMANDS:
    # Click leaves unknown options in `context.args`, to be parsed as config overrides.
    accepts_overrides = command in _COMMANDS_WITH_OVERRIDES
    app.command(
        command.__name__.removesuffix("_cli"),
        context_settings={
            "allow_extra_args": accepts_overrides,
            "ignore_unknown_options": accepts_overrides,
        },
    )(command)


def _print_version(is_requested: bool) -> None:
    if is_requested:
        print(f"crf-ner {__version__}")
        raise typer.Exit


@app.callback()
def _define_global_options(
    version: Annotated[
        bool,
        typer.Option(
            "--version",
            callback=_print_version,
            is_eager=True,
            help="Show the version and exit.",
        ),
    ] = False,
) -> None:
    """Declare the options that precede the command name."""


def format_message(message: str) -> str:
    """Return `message` with the commands' keyword arguments spelled as flags."""
    return rewrite_keywords_as_flags(message, _KEYWORDS)


def main() -> None:
    """Run the command line, and print user errors without a traceback."""
    raise_collection_threshold()
    # SIGTERM raises KeyboardInterrupt, so that cleanup runs as it does for SIGINT.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    for stream in sys.stdout, sys.stderr:
        stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        app(prog_name="crf-ner")
    except (CrfNerError, OSError) as error:
        sys.exit(f"Error: {format_message(str(error))}")
    finally:
        # The collections at interpreter exit then have nothing to scan or free.
        gc.freeze()
