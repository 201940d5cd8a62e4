"""Repeats a command's process setup in its workers, before they import spaCy.

The setup call is passed in an environment variable, which the fork server and a local
Ray cluster inherit. Importing `worker_preload` makes the call.
"""

import gc
import json
import os
import sys
from collections.abc import Callable
from pkgutil import resolve_name

_SETUP_VARIABLE = "CRF_NER_WORKER_SETUP"
# At 100,000 allocations, reference counting frees a batch's objects before the garbage
# collector scans them.
_COLLECTION_THRESHOLD = 100_000


def raise_collection_threshold() -> None:
    """Make the garbage collector run less often, in the whole process."""
    gc.set_threshold(_COLLECTION_THRESHOLD)


def set_up_process_tree[**P](
    function: Callable[P, None], *args: P.args, **kwargs: P.kwargs
) -> None:
    """Call the module-level `function` now, and in each worker that starts later.

    The arguments must be JSON values. Nothing is recorded if Thinc is already imported,
    because another program then owns the process and its environment.
    """
    if "thinc" not in sys.modules:
        name = f"{function.__module__}:{function.__name__}"
        os.environ[_SETUP_VARIABLE] = json.dumps([name, args, kwargs])
    function(*args, **kwargs)


def run_inherited_setup() -> None:
    """Make the call that `set_up_process_tree` recorded in an ancestor process."""
    if "thinc" not in sys.modules and (call := os.environ.get(_SETUP_VARIABLE)):
        name, args, kwargs = json.loads(call)
        resolve_name(name)(*args, **kwargs)
