"""The `crf-ner distill` command."""

import sys
from pathlib import Path
from typing import Annotated

from tqdm import tqdm
from typer import Argument, Context, Option

from . import shared


def distill_cli(
    context: Context,
    teacher: Annotated[
        str,
        Argument(
            help="A spaCy pipeline, a file of names or entity_ruler patterns, or a "
            "Hugging Face token classifier."
        ),
    ],
    texts: Annotated[Path, Argument(help="A file or directory of texts.")],
    output_dir: Annotated[
        Path, Argument(help="The directory for labels.jsonl and model-best.")
    ],
    gold: Annotated[
        Path | None, Option(help="Gold annotations, which are oversampled.")
    ] = None,
    config: shared.ConfigOption = None,
    lang: shared.Lang = "auto",
    processes: Annotated[
        int | None,
        Option(
            min=1,
            help="The number of labeling processes. By default, as many as the "
            "cores and memory allow.",
        ),
    ] = None,
    gpu_id: shared.GpuId = None,
    format: shared.FormatOption = None,
    encoding: shared.Encoding = None,
    text_column: shared.TextColumn = None,
) -> None:
    """Train a fast student on a teacher's pseudo-labels. A rerun resumes labeling.

    Example: crf-ner distill dslim/bert-base-NER articles/ my-model
    """
    overrides = shared.parse_config_overrides(context)
    from ..api.distill import distill
    from ..training.checkpoints import Checkpoints

    with shared.print_log_messages(sys.stdout):
        distill(
            teacher,
            texts,
            output_dir,
            gold=gold,
            config=config,
            lang=lang,
            processes=processes,
            gpu_id=gpu_id,
            format=format,
            encoding=encoding,
            text_column=text_column,
            overrides=overrides,
            progress=_LabelingProgressBar(),
            verbose=True,
        )
    arguments = "tag", Checkpoints(output_dir).best, "--text", "Your text here."
    print("\nTry next:\n ", shared.format_command("crf-ner", *arguments))


class _LabelingProgressBar:
    """The `progress` callback of `distill`. The bar appears once the total is known."""

    def __init__(self) -> None:
        self._bar: tqdm | None = None

    def __call__(self, labeled: int, total: int) -> None:
        if self._bar is None:
            self._bar = tqdm(
                desc="Labeling",
                unit=" passages",
                total=total,
                initial=labeled,
                # If stderr is redirected to a log file, update once per minute.
                mininterval=0.1 if sys.stderr.isatty() else 60,
            )
        self._bar.update(labeled - self._bar.n)
        if labeled == total:
            self._bar.close()
