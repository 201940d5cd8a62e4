import multiprocessing
import operator
import os
from itertools import count, islice
from types import SimpleNamespace

import psutil
import pytest
from helpers import run_python

from spacy_crf_ner import CrfNerError
from spacy_crf_ner.execution import processes
from spacy_crf_ner.execution.processes import map_on_available_cores, map_on_processes

WORKER_SETUP_SCRIPT = """
from spacy_crf_ner.cli.startup import import_spacy_for_tagging
from spacy_crf_ner.execution.process_setup import set_up_process_tree
from spacy_crf_ner.execution.processes import map_on_processes
set_up_process_tree(import_spacy_for_tagging, "english", None)
print(*map_on_processes(eval, ["__import__('thinc.compat').compat.has_torch"], 1))
"""


@pytest.mark.parametrize("item_count", [0, 1, 7])
def test_results_are_in_input_order(item_count):
    items = range(-item_count, 0)
    assert list(map_on_processes(abs, items, 2)) == [-item for item in items]


def test_items_are_consumed_lazily_and_closing_kills_the_workers():
    items = count()
    results = map_on_processes(abs, items, 2)
    assert list(islice(results, 3)) == [0, 1, 2]
    results.close()
    assert next(items) == 5
    assert multiprocessing.active_children() == []


def test_worker_exception_is_raised_in_the_caller():
    with pytest.raises(ValueError, match="invalid literal"):
        list(map_on_processes(int, ["1", "x"], 2))


def test_worker_death_raises_an_error():
    with pytest.raises(CrfNerError, match="A worker process died"):
        list(map_on_processes(os._exit, [1], 2))


@pytest.mark.parametrize(
    "core_count, memory_limit, worker_count",
    [(2, "max", 2), (1, "max", 0), (2, "1", 0)],
)
def test_worker_count_is_limited_by_cores_and_container_memory(
    core_count, memory_limit, worker_count, tmp_path, monkeypatch
):
    (limit_path := tmp_path / "memory.max").write_text(f"{memory_limit}\n")
    monkeypatch.setattr(processes, "_CGROUP_MEMORY_LIMIT_PATH", limit_path)
    monkeypatch.setattr(os, "process_cpu_count", lambda: core_count)
    monkeypatch.setattr(
        psutil, "virtual_memory", lambda: SimpleNamespace(available=2**40)
    )
    process_ids = list(map_on_available_cores(operator.call, [os.getpid] * 4, 4))
    assert len(process_ids) == 4 and process_ids[0] == os.getpid()
    assert len(set(process_ids)) == 1 + worker_count


def test_workers_skip_the_imports_that_their_command_skips():
    assert run_python("-c", WORKER_SETUP_SCRIPT).stdout.split() == ["False"]
