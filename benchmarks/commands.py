"""Time and memory of the commands, including start-up.

Set CRF_NER_BASELINE_PYTHON to a Python that has an earlier release installed, to time
that release's start-up side by side.
"""

from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from .corpora import get_data_directory, read_conll_training_text
from .speed import get_short_run_paths
from .tables import format_median, print_header, print_row
from .timing import prepare_releases, run_interleaved, run_python

TEXT = "Angela Merkel visited Paris on Monday."
# Runs the command line, and exits at the first training step. spaCy is patched when the
# output directory is created, so that the command imports it in its own way.
FIRST_STEP_SCRIPT = """
import os, sys
from spacy_crf_ner.cli import main

def patch_and_create_directory(path, *arguments, create_directory=os.mkdir):
    if str(path).startswith(sys.argv[-1]):
        sys.modules["spacy"].Language.update = lambda *_, **__: os._exit(0)
    create_directory(path, *arguments)

os.mkdir = patch_and_create_directory
main()
"""


def compare_measurements(measurements, round_count):
    """Print a row for each item of a dict from title to a call of `run_python`."""
    all_results = run_interleaved(measurements.values(), round_count)
    for title, results in zip(measurements, all_results, strict=True):
        seconds, megabytes, _ = zip(*results, strict=True)
        print_row(title, format_median(seconds, 1), f"{median(megabytes):,.0f}")


def compare_commands(commands, round_count):
    """Time `commands`, a dict from row title to the arguments of `python -m`."""
    measurements = {
        title: partial(run_python, "-m", *command)
        for title, command in commands.items()
    }
    compare_measurements(measurements, round_count)


def benchmark_short_commands(directory):
    (text_path := directory / "line.txt").write_text(f"{TEXT}\n")
    gold_path = Path(__file__).parent.parent / "assets" / "sample-dev.conll"
    command = "-m", "spacy_crf_ner"
    arguments_by_title = {
        "`crf-ner tag english`, one line": (*command, "tag", "english", text_path),
        "`crf-ner evaluate english`, sample": (
            *command,
            "evaluate",
            "english",
            gold_path,
        ),
        "`crf-ner convert`, sample": (
            *command,
            "convert",
            gold_path,
            directory / "a.spacy",
        ),
        "`crf-ner --help`": (*command, "--help"),
        "`load()` and one call": (
            "-c",
            f"import spacy_crf_ner as c; c.load()({TEXT!r})",
        ),
    }
    for title, arguments in arguments_by_title.items():
        measurements = prepare_releases(title, *arguments)
        # The first round fills the caches of Numba and of the bytecode.
        run_interleaved(measurements.values(), round_count=1)
        compare_measurements(measurements, round_count=5)


def benchmark_first_step(directory):
    input_path = get_data_directory() / "few_nerd" / "train.iob2.xz"
    arguments = "-c", FIRST_STEP_SCRIPT, "train", input_path, directory / "model"
    title = "`crf-ner train`, Few-NERD, to the first step"
    compare_measurements(prepare_releases(title, *arguments), round_count=1)


def benchmark_convert(directory):
    input_path = get_data_directory() / "conll2003" / "eng.train"
    large_path, output_path = directory / "tenfold", directory / "out.spacy"
    large_path.write_bytes(input_path.read_bytes() * 10)
    convert = "spacy_crf_ner", "convert"
    baseline = "spacy", "convert", input_path, directory, "-c", "ner"
    commands = {
        "`crf-ner convert`, CoNLL train": (*convert, input_path, output_path),
        "`spacy convert`, CoNLL train": baseline,
        "`crf-ner convert`, ten copies": (*convert, large_path, output_path),
    }
    compare_commands(commands, round_count=3)


def benchmark_tag(directory):
    text = read_conll_training_text()
    model_path, baseline_path = get_short_run_paths("conll")
    input_path = directory / "in.txt"
    tag, paths = ("spacy_crf_ner", "tag"), (input_path, directory / "out.jsonl")
    default_command = *tag, model_path, *paths
    for copy_count, variant, command in (
        (5, "with `ner`", (*tag, baseline_path, *paths)),
        (25, "2 processes", (*default_command, "--processes", 2)),
    ):
        input_path.write_text(text * copy_count)
        millions = len(text.split()) * copy_count / 1e6
        title = f"`crf-ner tag`, {millions:.0f} million words"
        commands = {title: default_command, f"{title}, {variant}": command}
        compare_commands(commands, round_count=2)


def main():
    print_header("Command", "Seconds", "Peak MB")
    with TemporaryDirectory() as directory:
        benchmark_short_commands(Path(directory))
        benchmark_first_step(Path(directory))
        benchmark_convert(Path(directory))
        benchmark_tag(Path(directory))
