"""Distills the trained transformer into a fast student, for the table of configs."""

from time import perf_counter

import spacy_crf_ner

from .corpora import iter_unannotated_texts, read_documents
from .passages import select_passages
from .runs import TrainedModel, get_or_train_model

# The approximate number of words from each file. No file overlaps with CoNLL-2003.
WORD_COUNTS = {"news": 250_000, "wikipedia_short": 400_000}


def iter_passages():
    for name, word_count in WORD_COUNTS.items():
        weighted_texts = ((text, 1.0) for text in iter_unannotated_texts(name))
        yield from select_passages(weighted_texts, word_count)


def get_or_distill_model(config_name, corpus_name, teacher_overrides):
    """Return the cached student, distilling it first if necessary.

    The teacher is the int8 `transformer` trained on `corpus_name`, whose training set
    is also the student's gold data. The duration covers labeling and training.
    """
    teacher = get_or_train_model("transformer", corpus_name, teacher_overrides).path
    directory = teacher.parent / "distilled"
    if not (duration_path := directory / "seconds").exists():
        start, int8_teacher = perf_counter(), teacher.parent / "int8"
        if not int8_teacher.exists():
            spacy_crf_ner.quantize(teacher, int8_teacher)
        spacy_crf_ner.distill(
            int8_teacher,
            iter_passages(),
            directory,
            config=config_name,
            gold=read_documents(corpus_name, "train"),
            processes=None,
        )
        duration_path.write_text(f"{perf_counter() - start:.0f}")
    return TrainedModel(directory / "model-best", int(duration_path.read_text()))
