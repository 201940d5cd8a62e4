"""Scores an OntoNotes model on short invented texts with tables, mail and markup.

The cases are model-labelled. Each has a `kind`, a `text`, the `entities` that must be
predicted exactly, and `forbidden` strings that no entity may overlap.
"""

import json
import re
from collections import defaultdict
from pathlib import Path

CASES_PATH = Path(__file__).parent.parent / "tests" / "english_cases.jsonl"


def read_cases():
    return list(map(json.loads, CASES_PATH.read_text(encoding="utf-8").splitlines()))


def is_case_passed(doc, case):
    """Return whether `doc` has the case's entities in order, and none is forbidden."""
    predicted = iter([entity.text, entity.label_] for entity in doc.ents)
    return all(expected in predicted for expected in case["entities"]) and not any(
        entity.start_char < match.end() and entity.end_char > match.start()
        for string in case["forbidden"]
        for match in re.finditer(re.escape(string), case["text"])
        for entity in doc.ents
    )


def run_cases(nlp):
    """Return whether each case passes, as a list for each kind."""
    results = defaultdict(list)
    for case in read_cases():
        results[case["kind"]].append(is_case_passed(nlp(case["text"]), case))
    return results
