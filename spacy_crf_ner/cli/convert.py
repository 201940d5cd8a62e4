"""The `crf-ner convert` command."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Argument

from . import shared, startup


def convert_cli(
    source: shared.GoldArgument,
    output: Annotated[Path, Argument(help="The .spacy file to write.")],
    lang: shared.Lang = "auto",
    format: shared.FormatOption = None,
    encoding: shared.Encoding = None,
    text_column: shared.TextColumn = None,
    tag_column: shared.TagColumn = None,
    tag_names: shared.TagNames = "",
) -> None:
    """Convert annotations to spaCy's binary format.

    Example: crf-ner convert train.conll train.spacy
    """
    startup.import_spacy_for_reading(lang)
    from ..api.convert import convert

    with shared.print_log_messages(sys.stdout):
        convert(
            source,
            output,
            lang=lang,
            format=format,
            encoding=encoding,
            text_column=text_column,
            tag_column=tag_column,
            tag_names=tag_names,
        )
