"""Saves checkpoints to the output directory, and archives earlier models."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from spacy.language import Language

from ..errors import CrfNerError
from ..execution.model_paths import DIR_MODEL_BEST, DIR_MODEL_PREVIOUS, UNFINISHED
from ..files import (
    LockHeldError,
    acquire_lock,
    remove_stale_temporary_directories,
    replace_directory,
    write_directory_atomically,
)
from .redaction import save_redacted_pipeline

DIR_MODEL_INTERRUPTED = "model-interrupted"
HELD_OUT = "held-out.spacy"
_LOCK_FILE = ".training.lock"


class Checkpoints:
    """Replaces `model-best` atomically, and keeps the models of earlier runs.

    An earlier run's `model-best` stays until this run saves its first checkpoint. If
    it is unfinished, it then replaces `model-interrupted`. Otherwise it becomes
    `model-previous`, and the model of that name becomes `model-previous-N`, where N
    counts up from 1.

    Attributes:
        directory: The output directory.
        best: The path of `model-best`.
        staged_files: Files to move into the directory with the first checkpoint.
        outdated_files: Files of the earlier run to move along with its model.
        has_saved: Whether this run has saved a checkpoint.
    """

    def __init__(self, output_directory: Path) -> None:
        self.directory = output_directory
        self.best = output_directory / DIR_MODEL_BEST
        self.staged_files: list[Path] = []
        self.outdated_files: list[Path] = []
        self.has_saved = False
        self._is_locked = False

    @property
    def displaced(self) -> Path:
        """The directory to which the earlier run's `model-best` will be moved."""
        is_unfinished = (self.best / UNFINISHED).exists()
        name = DIR_MODEL_INTERRUPTED if is_unfinished else DIR_MODEL_PREVIOUS
        return self.directory / name

    @contextmanager
    def lock_directory(self) -> Iterator[None]:
        """Reserve the output directory for this run. Calls may be nested.

        It also removes the temporary files of killed runs. A directory that this call
        created is removed on exit if it is empty.

        Raises:
            CrfNerError: If another run holds the lock.
        """
        if self._is_locked:
            yield
            return
        with ExitStack() as stack:
            for directory in *reversed(self.directory.parents), self.directory:
                if not directory.is_dir():
                    directory.mkdir(exist_ok=True)
                    stack.callback(_remove_empty_directory, directory)
            try:
                stack.enter_context(acquire_lock(self.directory / _LOCK_FILE))
            except LockHeldError:
                raise CrfNerError(
                    f"Another training run is using {self.directory}. Wait for it to "
                    "finish, or pass a different output directory."
                ) from None
            remove_stale_temporary_directories(self.directory)
            self._is_locked = True
            try:
                yield
            finally:
                self._is_locked = False

    def save_pipeline(self, nlp: Language) -> None:
        """Replace `model-best` with `nlp`, marked as unfinished."""
        with write_directory_atomically(self.best) as temporary_path:
            save_redacted_pipeline(nlp, temporary_path)
            (temporary_path / UNFINISHED).touch()
            if not self.has_saved:
                self._archive_earlier_run()
                for path in self.staged_files:
                    path.replace(self.directory / path.name)
        self.has_saved = True

    def mark_finished(self) -> None:
        """Remove the `UNFINISHED` marker from `model-best`."""
        (self.best / UNFINISHED).unlink(missing_ok=True)

    def _archive_earlier_run(self) -> None:
        destination = self.displaced
        if self.best.exists():
            if destination.name == DIR_MODEL_PREVIOUS and destination.exists():
                destination.rename(self._get_next_archive_path())
            replace_directory(self.best, destination)
        for path in filter(Path.exists, self.outdated_files):
            destination.mkdir(exist_ok=True)
            path.replace(destination / path.name)

    def _get_next_archive_path(self) -> Path:
        prefix = f"{DIR_MODEL_PREVIOUS}-"
        suffixes = [
            p.name.removeprefix(prefix) for p in self.directory.glob(f"{prefix}*")
        ]
        last_index = max(map(int, filter(str.isdecimal, suffixes)), default=0)
        return self.directory / f"{prefix}{last_index + 1}"


def _remove_empty_directory(directory: Path) -> None:
    with suppress(OSError):
        directory.rmdir()
