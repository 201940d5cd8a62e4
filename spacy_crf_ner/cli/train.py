"""The `crf-ner train` command."""

import sys
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Context, Option

from . import shared, startup


def train_cli(
    context: Context,
    source: shared.GoldArgument,
    output_dir: Annotated[Path, Argument(help="The directory for model-best.")],
    dev: Annotated[
        Path | None,
        Option(help="Dev data. By default, a tenth of a large SOURCE is held out."),
    ] = None,
    config: shared.ConfigOption = None,
    vectors: shared.Vectors = None,
    transformer: shared.Transformer = None,
    names: shared.NamesOption = None,
    from_: Annotated[
        str | None, Option("--from", help="A trained pipeline to fine-tune.")
    ] = None,
    unmarked: Annotated[
        Literal["unknown", "absent"],
        Option(help="With --from: how to read labels that SOURCE lacks."),
    ] = "unknown",
    freeze: Annotated[
        bool,
        Option(
            "--freeze", help="With --from: train only the output layer and the CRF."
        ),
    ] = False,
    fresh_output: Annotated[
        bool,
        Option(
            "--fresh-output",
            help="With --from: reinitialize the output layer and the CRF.",
        ),
    ] = False,
    tensorboard: Annotated[
        Path | None, Option(help="A directory for TensorBoard logs.")
    ] = None,
    lang: shared.Lang = "auto",
    gpu_id: shared.GpuId = None,
    format: shared.FormatOption = None,
    encoding: shared.Encoding = None,
    text_column: shared.TextColumn = None,
    tag_column: shared.TagColumn = None,
    tag_names: shared.TagNames = "",
) -> None:
    """Train a tagger. --section.key VALUE overrides a setting of the config.

    Example: crf-ner train annotations.jsonl my-model --system.seed 1
    """
    overrides = shared.parse_config_overrides(context)
    startup.import_spacy_for_training(
        config,
        lang,
        overrides,
        base_model=from_,
        has_other_models=bool(vectors or transformer),
    )
    from ..api.train import train

    with shared.print_log_messages(sys.stdout):
        train(
            source,
            output_dir,
            dev=dev,
            config=config,
            vectors=vectors,
            transformer=transformer,
            names=names or (),
            from_=from_,
            unmarked=unmarked,
            freeze=freeze,
            fresh_output=fresh_output,
            tensorboard=tensorboard,
            lang=lang,
            gpu_id=gpu_id,
            format=format,
            encoding=encoding,
            text_column=text_column,
            tag_column=tag_column,
            tag_names=tag_names,
            overrides=overrides,
            verbose=True,
        )
    _print_next_commands(source, output_dir, dev)


def _print_next_commands(source: Path, output_dir: Path, dev: Path | None) -> None:
    from ..training.checkpoints import HELD_OUT, Checkpoints

    model_path = Checkpoints(output_dir).best
    commands: list[tuple] = [("tag", model_path, "--text", "Your text here.")]
    if (dev_path := dev or output_dir / HELD_OUT).exists():
        commands.append(("evaluate", model_path, dev_path, "--html", "report.html"))
    else:
        commands.append(("audit", source, "--html", "audit.html"))
    print("\nTry next:")
    for arguments in commands:
        print(" ", shared.format_command("crf-ner", *arguments))
