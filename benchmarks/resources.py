"""Samples the CPU time and the memory of a `crf-ner` command and its workers."""

import sys
import time
from contextlib import suppress
from subprocess import DEVNULL
from typing import NamedTuple

import psutil

SAMPLING_INTERVAL_SECONDS = 1


class ResourceUsage(NamedTuple):
    """The resource use of a process tree. The driver is the command's own process."""

    seconds: float
    cpu_seconds: float
    driver_fraction: float
    peak_megabytes_by_third: list[float]


def profile_command(*arguments):
    """Run `crf-ner` with `arguments`, and return its `ResourceUsage`."""
    start, memory_samples, cpu_seconds = time.perf_counter(), [], {}
    command = sys.executable, "-m", "spacy_crf_ner", *map(str, arguments)
    with psutil.Popen(command, stdout=DEVNULL, stderr=DEVNULL) as process:
        while process.poll() is None:
            memory_samples.append(0)
            for member in process, *process.children(recursive=True):
                with suppress(psutil.Error):
                    cpu_seconds[member.pid] = sum(member.cpu_times()[:2])
                    # The proportional set size counts shared pages once.
                    memory_samples[-1] += member.memory_full_info().pss / 2**20
            with suppress(psutil.TimeoutExpired):
                process.wait(SAMPLING_INTERVAL_SECONDS)
    if process.returncode:
        sys.exit(f"{command} failed with exit status {process.returncode}.")
    count = len(memory_samples)
    thirds = (memory_samples[count * i // 3 : count * (i + 1) // 3] for i in range(3))
    return ResourceUsage(
        time.perf_counter() - start,
        sum(cpu_seconds.values()),
        cpu_seconds[process.pid] / sum(cpu_seconds.values()),
        [max(samples, default=0) for samples in thirds],
    )
