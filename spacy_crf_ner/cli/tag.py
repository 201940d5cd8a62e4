import sys
import zlib
from collections import deque
from functools import partial
from typing import TYPE_CHECKING, Annotated

import typer
from tqdm import tqdm
from typer import Argument, Option

from ..errors import CrfNerError
from ..execution.process_setup import set_up_process_tree
from ..formats.record import OutputFormat, RowUnit
from . import shared, startup

if TYPE_CHECKING:
    from spacy.tokens import Doc, Span

_COLORS = ["cyan", "yellow", "green", "magenta", "blue", "red"]
_STANDARD_STREAM = "-"


def tag_cli(
    model: shared.PipelineArgument,
    source: Annotated[
        str | None, Argument(help="A file or directory. Standard input if - or absent.")
    ] = None,
    output: Annotated[
        str | None, Argument(help="The file to write. Standard output if - or absent.")
    ] = None,
    text: Annotated[str | None, Option(help="Show this text's entities.")] = None,
    to: Annotated[
        OutputFormat | None,
        Option(help="The output format. Defaults to the suffix of OUTPUT, or jsonl."),
    ] = None,
    each: Annotated[
        RowUnit | None,
        Option(help="The unit of an output row. Defaults to text, or entity for xlsx."),
    ] = None,
    threshold: Annotated[
        float | None,
        Option(
            help="The minimum confidence of an entity. Replaces the pipeline's own."
        ),
    ] = None,
    labels: Annotated[
        str, Option(help="Keep only these labels, as in PERSON,ORG.")
    ] = "",
    least_sure: Annotated[
        int | None,
        Option(help="Write only this many texts, selected by uncertainty sampling."),
    ] = None,
    processes: Annotated[
        int | None,
        Option(
            min=1,
            help="The number of processes. Defaults to 1, or all CPUs with --ray.",
        ),
    ] = None,
    ray: Annotated[
        str | None,
        Option(
            help="A Ray cluster: HOST:PORT, auto or local. OUTPUT is then a directory, "
            "and it and SOURCE may be URIs such as s3://bucket/texts."
        ),
    ] = None,
    gpu_id: shared.GpuId = None,
    format: shared.FormatOption = None,
    encoding: shared.Encoding = None,
    text_column: shared.TextColumn = None,
) -> None:
    """Tag a text, file or directory. Exits with status 1 if any input is unreadable.

    Example: crf-ner tag my-model/model-best comments.csv tagged.jsonl
    """
    if text is None:
        if source is None and sys.stdin.isatty():
            raise CrfNerError("Give a file to tag, or --text.")
        source, output = source or _STANDARD_STREAM, output or _STANDARD_STREAM
    set_up_process_tree(startup.import_spacy_for_tagging, model, gpu_id)
    from ..api.tag import tag

    is_terminal_output = output is None or (
        output == _STANDARD_STREAM and sys.stdout.isatty()
    )
    with (
        shared.print_log_messages(sys.stderr),
        tqdm(unit=" texts", disable=is_terminal_output or None) as progress_bar,
    ):
        docs = tag(
            model,
            source,
            output,
            text=text,
            to=to if output else None,
            each=each,
            threshold=threshold,
            labels=labels,
            least_sure=least_sure,
            processes=processes,
            ray=ray,
            gpu_id=gpu_id,
            format=format,
            encoding=encoding,
            text_column=text_column,
            progress=progress_bar.update,
        )
    for doc in docs or ():
        show_entities(doc)


def show_entities(doc: Doc) -> None:
    """Print the text of `doc` with each entity bracketed, labeled and colored."""
    from ..tokens.entities import get_confidence, get_predicted_entities

    def format_span(parent: Span) -> str:
        """Format `parent`, consuming the queued `entities` that it contains."""
        text, position = "", parent.start_char
        while entities and entities[0].end <= parent.end:
            entity = entities.popleft()
            confidence = get_confidence(entity)
            caption = entity.label_ + (
                "" if confidence is None else f" {confidence:.2f}"
            )
            color = _COLORS[zlib.crc32(entity.label_.encode()) % len(_COLORS)]
            style = partial(typer.style, fg=color, bold=True)
            text += doc_text[position : entity.start_char]
            text += style(f"[{format_span(entity)}") + style(f" {caption}]")
            position = entity.end_char
        return text + doc_text[position : parent.end_char]

    doc_text, entities = doc.text, deque(get_predicted_entities(doc))
    root = doc[:]
    typer.echo(format_span(root) + doc_text[root.end_char :])
