"""Exceptions for errors that the user can fix."""

import reprlib
from collections.abc import Iterable
from enum import StrEnum

_MAX_SUMMARY_LENGTH = 300


class CrfNerError(ValueError):
    """An error with a complete message, which commands print without a traceback."""


class InputError(CrfNerError):
    """Invalid content in an input file. It prints as `file:line: reason`.

    Attributes:
        file: The file's name.
        line: The 1-based line number, or `None` if the whole file is invalid.
        reason: The description of the error.
    """

    def __init__(self, file: str, line: int | None, reason: str) -> None:
        super().__init__(file, line, reason)
        self.file, self.line, self.reason = file, line, reason

    def __str__(self) -> str:
        location = f"{self.file}:{self.line}" if self.line else self.file
        return f"{location}: {self.reason}"


class MissingAnnotationError(InputError):
    """A file that was read as annotated data has neither tags nor spans."""


def summarize_error(error: Exception) -> str:
    """Return the message of `error` on one truncated line, or else its type's name."""
    return " ".join(str(error).split())[:_MAX_SUMMARY_LENGTH] or type(error).__name__


def parse_choice[Choice: StrEnum](
    choices: type[Choice], value: str, parameter_name: str
) -> Choice:
    """Return the member of `choices` that equals `value`.

    Raises:
        CrfNerError: If there is none. The message names `parameter_name`.
    """
    if value not in choices:
        raise CrfNerError(
            f"{parameter_name} is one of {', '.join(choices)}, not {value!r}."
        )
    return choices(value)


def format_names(names: Iterable[str]) -> str:
    """Return `names` as a list literal, truncated to a length that suits a message."""
    return reprlib.Repr(maxlist=20, maxstring=60).repr(list(names))
