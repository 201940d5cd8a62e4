"""The types of separator between two consecutive words.

The values index saved embeddings, so a new type is appended.
"""

# At most one space separates the words.
SAME_LINE = 0
# One line break ends a line that is long enough to have been wrapped automatically.
WRAP = 1
# Any other line break, or the start or end of the Doc.
BREAK = 2
# Exactly two spaces, which occur in prose as well as in tables.
DOUBLE_SPACE = 3
# A tab, or at least `MIN_CELL_SEPARATOR_WIDTH` spaces, between words on one line.
CELL_SEPARATOR = 4
# A line break that would be a WRAP, except that its line has a CELL_SEPARATOR.
ROW_END = 5
SEPARATOR_TYPE_COUNT = 6

# A line with under 36 non-space characters ends in a BREAK rather than a WRAP.
MIN_WRAPPED_LINE_LENGTH = 36
MIN_CELL_SEPARATOR_WIDTH = 3


def count_line_breaks(text: str) -> int:
    """Count the line boundaries of `str.splitlines`, such as LF, CR, CRLF and FF."""
    return len(f"{text}.".splitlines()) - 1
