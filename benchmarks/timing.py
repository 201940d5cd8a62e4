"""Measures the time and memory of function calls and Python subprocesses."""

import os
import subprocess
import sys
from functools import partial
from time import perf_counter
from typing import NamedTuple

# A child process inherits its parent's `ru_maxrss`, so the measured command is launched
# from a minimal Python process.
LAUNCHER_SCRIPT = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, stderr=subprocess.STDOUT)
peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
print(time.perf_counter() - start, peak, file=sys.stderr)
"""
# `ru_maxrss` is in bytes on macOS and in kilobytes elsewhere.
RSS_UNITS_PER_MEGABYTE = 2**20 if sys.platform == "darwin" else 2**10


class ProcessResult(NamedTuple):
    seconds: float
    peak_megabytes: float
    output: str


def run_interleaved(measurements, round_count=5):
    """Call each of `measurements` once per round, and return each one's results.

    Interleaving distributes drift in the machine's speed evenly over the measurements.
    """
    rounds = [[measure() for measure in measurements] for _ in range(round_count)]
    return [list(results) for results in zip(*rounds, strict=True)]


def time_call(function, *arguments, clock=perf_counter):
    """Return the seconds of `function(*arguments)`, by default on the wall clock."""
    start = clock()
    function(*arguments)
    return clock() - start


def run_python(*arguments, executable=sys.executable, env=None):
    """Run Python in a new process and return a `ProcessResult`. Exit if it fails."""
    command = [str(argument) for argument in (executable, *arguments)]
    launcher = [sys.executable, "-c", LAUNCHER_SCRIPT]
    result = subprocess.run(launcher + command, capture_output=True, text=True, env=env)
    if result.returncode:
        sys.exit(f"{command} failed:\n{result.stdout}")
    seconds, peak_rss = map(float, result.stderr.split())
    return ProcessResult(seconds, peak_rss / RSS_UNITS_PER_MEGABYTE, result.stdout)


def prepare_releases(title, *arguments):
    """Return the measurements of this code, and of the baseline release if any."""
    executables = {title: sys.executable}
    if baseline := os.environ.get("CRF_NER_BASELINE_PYTHON"):
        executables[f"{title}, baseline release"] = baseline
    # -P keeps the checkout in the working directory from shadowing the baseline.
    return {
        row_title: partial(run_python, "-P", *arguments, executable=executable)
        for row_title, executable in executables.items()
    }


def run_python_with_log(log_path, *arguments):
    """Run Python in a new process and return its wall-clock seconds.

    Each output line is written to `log_path`, prefixed with the elapsed seconds.
    """
    command, start = [sys.executable, "-u", *map(str, arguments)], perf_counter()
    with (
        subprocess.Popen(
            command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, encoding="utf-8"
        ) as process,
        log_path.open("w", buffering=1, encoding="utf-8") as log_file,
    ):
        for line in process.stdout:
            log_file.write(f"{perf_counter() - start:.1f} {line}")
    if process.returncode:
        sys.exit(f"{command} failed. See {log_path}")
    return perf_counter() - start
