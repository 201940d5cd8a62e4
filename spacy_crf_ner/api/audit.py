"""The `audit` command as a function."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from json import dumps
from pathlib import Path
from typing import Any

from ..auditing.cross_validation import cross_validate
from ..auditing.fold_training import FoldTrainer, shorten_run
from ..auditing.report import render_audit_page, render_label_issues_csv
from ..errors import CrfNerError
from ..execution.devices import use_device
from ..files import StrPath, validate_output_paths, write_file_atomically
from ..pipeline.nested import choose_entity_store
from ..training.builtin_configs import list_builtin_configs
from .sources import (
    GazetteerSource,
    GoldSource,
    build_reader_options,
    list_source_files,
    load_gazetteer_source,
)
from .train import split_pretokenized_docs
from .training_inputs import ConfigOptions, read_training_inputs

type _Renderer = Callable[[dict[str, Any]], str]


def audit(
    source: GoldSource,
    *,
    suspects: StrPath | None = None,
    json: StrPath | None = None,
    html: StrPath | None = None,
    config: StrPath | None = None,
    vectors: StrPath | None = None,
    transformer: StrPath | None = None,
    names: GazetteerSource = (),
    lang: str = "auto",
    processes: int | None = 1,
    gpu_id: int | None = None,
    format: str | None = None,
    encoding: str | None = None,
    text_column: str | int | None = None,
    tag_column: str | int | None = None,
    tag_names: str | Sequence[str] = (),
    overrides: Mapping[str, Any] = {},
    progress: Callable[[int], object] | None = None,
) -> dict[str, Any]:
    """Cross-validate `train` on annotated data, and return the report as a dict.

    The parameters that are not listed here are those of `train`.

    Args:
        source: The annotated data: a file, a directory or Docs.
        suspects: A CSV file for the annotations that are most likely wrong or missing.
        json: A file for the returned report.
        html: A file for the report as a web page.
        processes: The number of models to train in parallel. None, the command's
            default, uses the available cores. A script then needs a main guard.
        progress: Called with 1 after each model is trained.

    Raises:
        CrfNerError: If an argument or the data is invalid.
    """
    if processes is not None and processes < 1:
        raise CrfNerError(f"`processes` must be 1 or more, not {processes}.")
    reader_options = build_reader_options(
        format, encoding, text_column, tag_column, tag_names
    )
    overrides = {k: str(v) if isinstance(v, Path) else v for k, v in overrides.items()}
    config_options = ConfigOptions(config, vectors, transformer, overrides)
    source_paths = list_source_files(source)
    source_name = str(source) if source_paths else "Docs"
    outputs = _list_outputs(suspects, json, html, source_name)
    output_paths = [path for path, _ in outputs]
    validate_output_paths(
        source_paths + config_options.list_input_paths(), output_paths
    )
    gazetteers = load_gazetteer_source(names, output_paths)

    # The config and the nesting mode are chosen once, so that all folds share them.
    inputs = read_training_inputs(source, config_options, lang, reader_options)
    corpus = replace(
        inputs.corpus, docs=split_pretokenized_docs(inputs.corpus.docs, inputs.language)
    )
    store = choose_entity_store(inputs.config, corpus.docs)
    if "nested" in (component := inputs.config["components"].get("crf_ner", {})):
        component["nested"] = store.is_nested
    is_builtin = inputs.config_path in list_builtin_configs().values()
    is_short_run = is_builtin and shorten_run(inputs.config, overrides)
    with use_device(gpu_id) as gpu_id, ExitStack() as stack:
        # The outputs are opened first, so that an invalid path fails before training.
        files = [stack.enter_context(write_file_atomically(p)) for p in output_paths]
        trainer = FoldTrainer(inputs.config, gazetteers, gpu_id, is_short_run)
        report = cross_validate(corpus, trainer, store, processes, progress)
        for file, (_, render) in zip(files, outputs, strict=True):
            file.write(render(report).encode(errors="backslashreplace"))
    return report


def _list_outputs(
    csv_path: StrPath | None,
    json_path: StrPath | None,
    html_path: StrPath | None,
    source_name: str,
) -> list[tuple[Path, _Renderer]]:
    """Pair each requested output path with the function that renders its content."""
    if csv_path and Path(csv_path).suffix.lower() not in (".csv", ""):
        raise CrfNerError(f"`suspects` writes CSV, so {csv_path} must end in .csv.")
    outputs: list[tuple[StrPath | None, _Renderer]] = [
        (csv_path, render_label_issues_csv),
        (json_path, partial(dumps, indent=2)),
        (html_path, partial(render_audit_page, source=source_name)),
    ]
    return [(Path(path), render) for path, render in outputs if path]
