"""Pairwise scores of `span._.canonical_name` on people's mentions in court judgments.

Two mentions in a judgment are a predicted pair if their names are equal, and a gold
pair if they have the same `entity_id`. The rules were developed on the judgments at
even indices, and those at odd indices are held out.
"""

import json
import lzma
from collections import Counter
from math import comb

import spacy

from .corpora import get_data_directory
from .tables import print_header, print_row

NAME_FUNCTIONS = {
    "Equal text": lambda span: span.text,
    "Equal last word": lambda span: span.text.split()[-1],
    "`canonical_name`": lambda span: span._.canonical_name,
}
SPLITS = {
    "Development": slice(0, None, 2),
    "Held out": slice(1, None, 2),
    "All": slice(None),
}


def read_judgments():
    """Return the text and the gold mentions of people of each judgment."""
    path = get_data_directory() / "court_en" / "dev.jsonl.xz"
    with lzma.open(path, "rt", encoding="utf-8") as file:
        return [
            (row["text"], [e for e in row["entities"] if e["label"] == "PERSON"])
            for row in map(json.loads, file)
        ]


def align_predicted_mentions(nlp, text, gold_mentions):
    """Return (span, entity_id) for each predicted person that overlaps a gold one."""
    aligned = []
    for span in nlp(text).ents:
        entity_ids = [
            gold["entity_id"]
            for gold in gold_mentions
            if gold["start"] < span.end_char and span.start_char < gold["end"]
        ]
        if span.label_ == "PERSON" and entity_ids:
            aligned.append((span, entity_ids[0]))
    return aligned


def align_gold_mentions(nlp, text, gold_mentions):
    """Return (span, entity_id) for each gold mention, in a Doc that has only those."""
    doc = nlp.make_doc(text)
    doc.spans["sc"] = spans = [
        doc.char_span(gold["start"], gold["end"], "PERSON", alignment_mode="expand")
        for gold in gold_mentions
    ]
    return list(zip(spans, (gold["entity_id"] for gold in gold_mentions), strict=True))


def count_equal_pairs(values):
    return sum(comb(count, 2) for count in Counter(values).values())


def compute_pairwise_scores(judgments, get_name):
    """Return the precision, recall and F1 over the pairs within each judgment."""
    mentions = [
        ((index, get_name(span)), (index, entity_id))
        for index, aligned in enumerate(judgments)
        for span, entity_id in aligned
    ]
    predicted, gold = map(count_equal_pairs, zip(*mentions, strict=True))
    correct = count_equal_pairs(mentions)
    return correct / predicted, correct / gold, 2 * correct / (predicted + gold)


def main():
    nlp, judgments = spacy.load("spacy_crf_ner"), read_judgments()
    print_header("Mentions", "Rule", *(f"{split}: P / R / F1" for split in SPLITS))
    for title, align in (
        ("Predicted", align_predicted_mentions),
        ("Gold", align_gold_mentions),
    ):
        aligned = [align(nlp, *judgment) for judgment in judgments]
        for rule, get_name in NAME_FUNCTIONS.items():
            scores = (
                compute_pairwise_scores(aligned[s], get_name) for s in SPLITS.values()
            )
            print_row(title, rule, *(" / ".join(f"{x:.3f}" for x in s) for s in scores))
