"""The `crf-ner audit` command."""

import sys
from pathlib import Path
from typing import Annotated

from tqdm import tqdm
from typer import Context, Option

from ..execution.process_setup import set_up_process_tree
from . import shared, startup


def audit_cli(
    context: Context,
    source: shared.GoldArgument,
    suspects: Annotated[
        Path | None, Option(help="Write the label issues to this CSV file.")
    ] = None,
    json: Annotated[
        Path | None, Option(help="Write all results to this JSON file.")
    ] = None,
    html: Annotated[
        Path | None, Option(help="Write an HTML report to this file.")
    ] = None,
    config: shared.ConfigOption = None,
    vectors: shared.Vectors = None,
    transformer: shared.Transformer = None,
    names: shared.NamesOption = None,
    lang: shared.Lang = "auto",
    processes: Annotated[
        int | None,
        Option(
            min=1,
            help="The number of models to train in parallel.",
            show_default="one per core",
        ),
    ] = None,
    gpu_id: shared.GpuId = None,
    format: shared.FormatOption = None,
    encoding: shared.Encoding = None,
    text_column: shared.TextColumn = None,
    tag_column: shared.TagColumn = None,
    tag_names: shared.TagNames = "",
) -> None:
    """Cross-validate annotations, for scores, a learning curve and label issues.

    Example: crf-ner audit annotations.jsonl --suspects suspects.csv --html audit.html
    """
    overrides = shared.parse_config_overrides(context)
    set_up_process_tree(
        startup.import_spacy_for_training,
        config,
        lang,
        overrides,
        has_other_models=bool(vectors or transformer),
    )
    from ..api.audit import audit
    from ..auditing.cross_validation import RUNS
    from ..auditing.report import format_audit_table

    with (
        shared.print_log_messages(sys.stdout),
        tqdm(total=RUNS, unit=" models", disable=None, leave=False) as progress_bar,
    ):
        result = audit(
            source,
            suspects=suspects,
            json=json,
            html=html,
            config=config,
            vectors=vectors,
            transformer=transformer,
            names=names or (),
            lang=lang,
            processes=processes,
            gpu_id=gpu_id,
            format=format,
            encoding=encoding,
            text_column=text_column,
            tag_column=tag_column,
            tag_names=tag_names,
            overrides=overrides,
            progress=progress_bar.update,
        )
    print(*format_audit_table(result), sep="\n")
    if result["suspects"] and not suspects:
        print("--suspects FILE.csv writes them, ranked by score.")
