"""`crf-ner tag --ray local` against `--processes 2`, on 50 million words.

CRF_NER_WORDS sets another word count.
"""

import math
import os
from pathlib import Path
from tempfile import TemporaryDirectory

from spacy_crf_ner.pretrained import DEFAULT_MODEL

from .corpora import read_conll_training_text
from .resources import profile_command
from .tables import print_header, print_row
from .timing import run_python

WORD_COUNT = int(os.environ.get("CRF_NER_WORDS", 50_000_000))


def main():
    text = read_conll_training_text()
    copy_count = math.ceil(WORD_COUNT / len(text.split()))
    word_count = copy_count * len(text.split())
    # Fill the Numba cache, so that the first option does not pay for compilation.
    run_python("-m", "spacy_crf_ner", "tag", DEFAULT_MODEL.name, "--text", "warm up")
    print_header(
        "Option",
        "Seconds",
        "Words/s",
        "CPU seconds",
        "CPU in the driver",
        "Peak MB in each third of the run",
        "Rows",
    )
    usages = []
    with TemporaryDirectory() as directory:
        (input_path := Path(directory, "in.txt")).write_text(text * copy_count)
        # With Ray, the output is a directory of shards.
        for option, output_directory, file_name in (
            ("--processes 2", Path(directory, "processes"), "out.jsonl"),
            ("--ray local", Path(directory, "ray"), ""),
        ):
            options = *option.split(), "--processes", 2
            usage = profile_command(
                "tag",
                DEFAULT_MODEL.name,
                input_path,
                output_directory / file_name,
                *options,
            )
            shards = output_directory.glob("*.jsonl")
            row_count = sum(path.read_bytes().count(b"\n") for path in shards)
            print_row(
                f"`{option}`",
                f"{usage.seconds:.0f}",
                f"{word_count / usage.seconds:,.0f}",
                f"{usage.cpu_seconds:.0f}",
                f"{usage.driver_fraction:.1%}",
                ", ".join(f"{peak:,.0f}" for peak in usage.peak_megabytes_by_third),
                f"{row_count:,}",
            )
            usages.append(usage)
    local, ray = usages
    print(
        f"\nOn {word_count:,} words, Ray has {local.seconds / ray.seconds:.2f}x the "
        f"words per second, and {local.cpu_seconds / ray.cpu_seconds:.2f}x the words "
        f"per CPU second. Its driver uses {ray.driver_fraction:.1%} of its CPU time."
    )
