"""The recipe of `english` and `english_fine`."""

import random
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from pathlib import Path

import spacy
from spacy.language import Language
from spacy.util import fix_random_seed

import spacy_crf_ner
from spacy_crf_ner.distillation.passages import split_passages
from spacy_crf_ner.files import write_directory_atomically
from spacy_crf_ner.layers.tagger import update_vocabulary
from spacy_crf_ner.pipeline.component import CrfEntityRecognizer
from spacy_crf_ner.pipeline.lookup import get_only_recognizer
from spacy_crf_ner.tokens.tokenizer import create_blank_pipeline
from spacy_crf_ner.training.augment import Augmenter
from spacy_crf_ner.training.mixture import WeightedCorpus
from spacy_crf_ner.training.multitask import (
    MultitaskSettings,
    train_multitask,
)

from .corpora import Documents, collect_names, read_iob2
from .projection import coarsen_labels, project_labels
from .teacher_labels import (
    correct_boundaries,
    is_held_out,
    read_rows,
    read_teacher_corpora,
    split_labeled_doc,
)
from .training import (
    build_gold_splitter,
    compute_f1,
    copy_recognizer,
    create_pipeline,
    list_corpora,
    log_scores,
    sample_docs,
)

SETTINGS = MultitaskSettings(tokens=28_000_000, learn_rate=0.003, decay_fraction=0.8)
# The last stage adapts a copy of the BiLSTM to Few-NERD alone. The word encoder is
# frozen, so that both models can share its file.
FINE_SETTINGS = MultitaskSettings(
    tokens=7_000_000,
    learn_rate=0.002,
    dropout=0.1,
    decay_fraction=0.95,
    freeze_encoder=True,
)
AUGMENTER = Augmenter(
    swap=0.12,
    retokenize=0.5,
    recase=0.08,
    join=0.3,
    line_ends=0.15,
    rename=0.08,
    hyphenate=0.2,
    recase_names=0.03,
    layouts=0.15,
)
# The number of passages that the starting model labels, by file of `text_en`.
_SELF_LABELED_COUNTS = {
    "magazine": 10_000,
    "government": 2000,
    "news": 5000,
    "wikipedia_long": 4000,
}


def train_english(
    data: Path, work_directory: Path, teacher: str
) -> dict[str, CrfEntityRecognizer]:
    """Train both models from the package's `english`, and return them by name."""
    fix_random_seed(0)
    start_path = work_directory / "start"
    if not start_path.exists():
        # A resumed run needs the same start, even if the package's model has changed.
        with write_directory_atomically(start_path) as temporary_directory:
            spacy_crf_ner.load("english").to_disk(temporary_directory)
    start = spacy.load(start_path)
    corpora = list_corpora(iter_corpora(data, work_directory, teacher, start))
    main = copy_recognizer(get_only_recognizer(start), "english")
    update_vocabulary(main.model, sample_docs(create_pipeline("english"), corpora))
    recognizers = {"ontonotes": main} | {
        corpus.output: copy_recognizer(main, "english", corpus.labels)
        for corpus in corpora
        if corpus.output != "ontonotes"
    }
    web_dev = read_iob2(data / "multilingual" / "dev" / "en_ewt.iob2.xz")
    fine_dev = read_iob2(data / "few_nerd" / "dev.iob2.xz")[:500]

    def evaluate() -> None:
        web_f1 = compute_f1(main, web_dev, coarsen_labels)
        log_scores({"web": web_f1, "fine": compute_f1(recognizers["fine"], fine_dev)})

    train_multitask(
        recognizers, corpora, SETTINGS, work_directory / "english.pt", evaluate
    )
    fine = recognizers["fine"] = copy_recognizer(recognizers["fine"], "english")
    fine_corpora = [corpus for corpus in corpora if corpus.output == "fine"]
    checkpoint_path = work_directory / "english_fine.pt"
    train_multitask(
        {"fine": fine}, fine_corpora, FINE_SETTINGS, checkpoint_path, evaluate
    )
    return {"english": main, "english_fine": fine}


def iter_corpora(
    data: Path, work_directory: Path, teacher: str, start: Language
) -> Iterator[WeightedCorpus]:
    passages = read_teacher_corpora(data, work_directory, teacher)
    few_nerd = read_iob2(data / "few_nerd" / "train.iob2.xz")
    web = read_iob2(data / "multilingual" / "train" / "en_ewt.iob2.xz")
    projected = project_labels(start, few_nerd, is_complete=False)
    names = collect_names([*passages, *projected])
    augmenter = replace(
        AUGMENTER, names={label: names[label] for label in ("PERSON", "ORG", "GPE")}
    )
    split_token = build_gold_splitter("en")
    yield WeightedCorpus("ontonotes", passages, augmenter, 2.0)
    yield WeightedCorpus("ontonotes", label_passages(start, data), augmenter, 0.5)
    yield WeightedCorpus("ontonotes", projected, augmenter, 0.7, split_token)
    projected_web = project_labels(start, web, is_complete=True)
    yield WeightedCorpus(
        "ontonotes", projected_web, augmenter, 3.0, split_token, negative_fraction=0.5
    )
    yield WeightedCorpus("web", web, AUGMENTER, 2.0, split_token, negative_fraction=0.5)
    # Fine types depend on the context, which mention replacement would contradict.
    fine_augmenter = replace(
        AUGMENTER, swap=0.06, recase=0.04, recase_names=0.02, layouts=0.04
    )
    yield WeightedCorpus("fine", few_nerd, fine_augmenter, 1.8, split_token)


def label_passages(nlp: Language, data: Path) -> Documents:
    """Return a sample of `text_en`, labelled by `nlp`."""
    texts: list[str] = []
    for name, count in _SELF_LABELED_COUNTS.items():
        rows = read_rows(data / "text_en" / f"{name}.jsonl.xz")
        kept = (row["text"] for row in rows if not is_held_out(row["id"]))
        passages = list(chain.from_iterable(map(split_passages, kept)))
        texts += random.sample(passages, min(count, len(passages)))
    tokenizer = create_blank_pipeline("en").tokenizer
    return correct_boundaries(
        [
            split_labeled_doc(
                tokenizer(doc.text),
                [(e.start_char, e.end_char, e.label_) for e in doc.ents],
            )
            for doc in nlp.pipe(texts)
        ]
    )
