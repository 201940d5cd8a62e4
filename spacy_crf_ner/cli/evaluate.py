"""The `crf-ner evaluate` command."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Option

from ..errors import CrfNerError
from . import shared, startup


def evaluate_cli(
    model: shared.PipelineArgument,
    source: shared.GoldArgument,
    json: Annotated[
        Path | None, Option(help="Write the scores to this JSON file.")
    ] = None,
    html: Annotated[
        Path | None, Option(help="Write an HTML report to this file.")
    ] = None,
    map: Annotated[
        str,
        Option(
            help="Map predicted labels to gold labels, as in PERSON=PER,GPE=LOC. "
            "MISC= drops that label from both sides."
        ),
    ] = "",
    gpu_id: shared.GpuId = None,
    format: shared.FormatOption = None,
    encoding: shared.Encoding = None,
    text_column: shared.TextColumn = None,
    tag_column: shared.TagColumn = None,
    tag_names: shared.TagNames = "",
) -> None:
    """Score a pipeline on annotated data.

    Example: crf-ner evaluate my-model/model-best test.conll --html report.html
    """
    label_map = _parse_label_map(map)
    startup.import_spacy_for_tagging(model, gpu_id)
    from ..api.evaluate import evaluate
    from ..evaluation.scores import format_score_table

    with shared.print_log_messages(sys.stdout):
        scores = evaluate(
            model,
            source,
            json=json,
            html=html,
            map=label_map,
            gpu_id=gpu_id,
            format=format,
            encoding=encoding,
            text_column=text_column,
            tag_column=tag_column,
            tag_names=tag_names,
        )
    print(*format_score_table(scores), sep="\n")


def _parse_label_map(pairs: str) -> dict[str, str | None]:
    """Parse the value of --map. An empty gold label becomes None."""
    label_map: dict[str, str | None] = {}
    for pair in pairs.split(",") if pairs else ():
        predicted_label, separator, gold_label = (
            part.strip() for part in pair.partition("=")
        )
        if not (predicted_label and separator) or predicted_label in label_map:
            raise CrfNerError(
                f"Invalid --map entry {pair!r}. Expected PREDICTED=GOLD pairs with "
                "each predicted label once, as in PERSON=PER,GPE=LOC."
            )
        label_map[predicted_label] = gold_label or None
    return label_map
