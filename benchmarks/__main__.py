"""Runs benchmarks by name: python -m benchmarks [BENCHMARK ...]"""

import argparse
import os
from importlib import import_module

# Each name is a module of this package with a `main` function.
BENCHMARKS = [
    "crf",
    "speed",
    "speedups",
    "english",
    "document_context",
    "multilingual",
    "few_labels",
    "least_sure",
    "no_annotations",
    "redaction",
    "canonical_names",
    "commands",
    "accuracy",
    "configs",
    "training_time",
    "fine_tuning",
    "nested",
    "audit",
    "processes",
    "cluster",
    "serving",
    "robustness",
    "limits",
    "transformer_speed",
    "transformer_accuracy",
    "gpu",
]
DEFAULT_BENCHMARKS = ["crf", "speed"]


def parse_arguments():
    """Return the names of the benchmarks to run and of the `configs` rows to train."""
    parser = argparse.ArgumentParser(
        "python -m benchmarks", description="Benchmark crf_ner against baselines."
    )
    parser.add_argument(
        "names",
        nargs="*",
        metavar="benchmark",
        choices=BENCHMARKS,
        help=f"any of {', '.join(BENCHMARKS)} "
        f"(default: {' '.join(DEFAULT_BENCHMARKS)})",
    )
    parser.add_argument(
        "--row",
        action="append",
        default=[],
        help="a row of the configs benchmark to train",
    )
    arguments = parser.parse_args()
    default_names = ["configs"] if arguments.row else DEFAULT_BENCHMARKS
    return arguments.names or default_names, arguments.row


def main():
    names, row_names = parse_arguments()
    # OpenMP, OpenBLAS and MKL read their thread counts on import. Child processes
    # inherit these environment variables.
    os.environ.update(
        OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1"
    )
    from .runs import get_revision

    for name in names:
        print(f"\n## {name}, at {get_revision()}\n", flush=True)
        arguments = [row_names] if name == "configs" else []
        import_module(f"benchmarks.{name}").main(*arguments)


if __name__ == "__main__":
    main()
