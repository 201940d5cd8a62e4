"""Distributed tagging on Ray Data.

Ray schedules and retries the tasks, and the `tagging` package does the inference.
"""

# This import must precede spaCy's.
from ..execution import worker_preload  # noqa: F401
from .workers import EntityTagger, ship

__all__ = ["EntityTagger", "ship"]
