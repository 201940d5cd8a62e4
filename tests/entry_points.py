"""Reduces the time that spaCy spends on the entry points of installed packages."""

from collections import defaultdict
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, distribution

import catalogue

# spaCy imports these plugins when it creates a process's first pipeline, which more
# than doubles the start-up time.
_SLOW_PLUGINS = "presidio_analyzer", "spacy_transformers"


def write_plugin_shadows(directory):
    """Write each slow plugin's metadata, without its entry points, to `directory`.

    In `sys.path`, it shadows the installed metadata. The plugin can still be imported.
    """
    for name in _SLOW_PLUGINS:
        with suppress(PackageNotFoundError):
            plugin = distribution(name)
            (path := directory / f"{name}-{plugin.version}.dist-info").mkdir()
            (path / "METADATA").write_text(plugin.read_text("METADATA"), "utf-8")


def index_entry_points():
    """Group the entry points that spaCy's registries have read, by registry.

    Otherwise srsly scans every entry point at each msgpack call, as for each saved Doc.
    """
    entry_points_by_group = defaultdict(list)
    for entry_point in catalogue.AVAILABLE_ENTRY_POINTS:
        entry_points_by_group[entry_point.group].append(entry_point)
    catalogue.AVAILABLE_ENTRY_POINTS = entry_points_by_group
