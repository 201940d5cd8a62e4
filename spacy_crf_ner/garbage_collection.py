"""Pauses the cycle collector while many long-lived objects are created."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def pause_garbage_collection() -> Iterator[None]:
    """Suspend automatic collections, which would rescan the new objects repeatedly.

    It sets the threshold to 0, because `srsly.msgpack_loads` calls `gc.enable`.
    """
    thresholds = gc.get_threshold()
    gc.set_threshold(0)
    try:
        yield
    finally:
        # With a threshold of 0, an enclosing block or another thread restores it.
        if thresholds[0]:
            gc.set_threshold(*thresholds)
