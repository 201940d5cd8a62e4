"""The recipe of the multilingual model."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from pathlib import Path

from spacy.util import fix_random_seed

from spacy_crf_ner.pipeline.component import CrfEntityRecognizer
from spacy_crf_ner.pipeline.lookup import get_only_recognizer
from spacy_crf_ner.training.augment import Augmenter
from spacy_crf_ner.training.mixture import WeightedCorpus
from spacy_crf_ner.training.multitask import (
    MultitaskSettings,
    train_multitask,
)

from .chinese import (
    convert_to_traditional,
    join_latin_characters,
    translate_word_by_word,
)
from .corpora import (
    Documents,
    collect_names,
    map_sentences,
    read_iob2,
    split_hyphenated_words,
)
from .piece_table import write_piece_table
from .projection import coarsen_labels
from .teacher_labels import read_teacher_corpora
from .training import (
    build_gold_splitter,
    compute_f1,
    copy_recognizer,
    create_pipeline,
    list_corpora,
    log_scores,
    sample_docs,
)

LABELS = "LOC", "ORG", "PER"
SETTINGS = MultitaskSettings(tokens=44_000_000)
AUGMENTER = Augmenter(
    swap=0.15,
    retokenize=0.5,
    recase=0.06,
    join=0.25,
    line_ends=0.15,
    rename=0.1,
    recase_names=0.02,
    layouts=0.07,
)
# The weights of the gold corpora by language. Small corpora are repeated more often.
_GOLD_WEIGHTS = {
    "de": 2.0,
    "es": 2.0,
    "fi": 1.2,
    "en": 1.2,
    "hr": 1.6,
    "sr": 1.6,
    "fr": 3.0,
    "ru": 3.0,
}
_DEFAULT_GOLD_WEIGHT = 2.4
# WikiNER's automatic labels have an output layer of their own, which is discarded. The
# languages without a gold corpus also train the main one, with these weights.
_WIKINER_WEIGHT = 0.5
_WIKINER_MAIN_WEIGHTS = {"nl": 0.8, "it": 0.5, "pl": 0.4}
_ENGLISH_PASSAGE_COUNT = 21_500
_TRANSLATED_PASSAGE_COUNT = 6000


def train_multilingual(
    data: Path, work_directory: Path, teacher: str
) -> dict[str, CrfEntityRecognizer]:
    """Train the model from scratch, or resume. Return its component, by name."""
    fix_random_seed(0)
    table_path = work_directory / "piece_table.safetensors"
    if not table_path.exists():
        write_piece_table(table_path)
    corpora = list_corpora(iter_corpora(data, work_directory, teacher))
    nlp = create_pipeline("multilingual", {"paths.table": str(table_path)})
    main = get_only_recognizer(nlp)
    main.reset_layout(LABELS, 1)
    main.model.initialize(X=sample_docs(nlp, corpora), Y=main.layout.width)
    recognizers = {"main": main, "wikiner": copy_recognizer(main, "multilingual")}
    dev_sets = read_directory(data / "multilingual" / "dev")

    def evaluate() -> None:
        log_scores({lang: compute_f1(main, docs) for lang, docs in dev_sets.items()})

    train_multitask(
        recognizers, corpora, SETTINGS, work_directory / "multilingual.pt", evaluate
    )
    return {"multilingual": main}


def read_directory(directory: Path) -> dict[str, Documents]:
    """Return the corpus of each file, by the language code that starts its name."""
    return {path.name[:2]: read_iob2(path) for path in sorted(directory.glob("*.xz"))}


def iter_corpora(
    data: Path, work_directory: Path, teacher: str
) -> Iterator[WeightedCorpus]:
    gold = read_directory(data / "multilingual" / "train")
    wikiner = read_directory(data / "multilingual" / "wikiner")
    passages = read_teacher_corpora(data, work_directory, teacher)
    english = map_sentences(coarsen_labels, passages[:_ENGLISH_PASSAGE_COUNT])
    chinese = gold.pop("zh")
    # Names move between the languages of one script. They come from languages that
    # don't inflect them.
    latin_names = collect_names(
        [*english, *chain(*(gold[lang] for lang in ("de", "es", "fr", "pt")))]
    )
    cyrillic_names = collect_names(wikiner["ru"])

    def create_corpus(
        output: str, lang: str, docs: Documents, weight: float
    ) -> WeightedCorpus:
        names = cyrillic_names if lang == "ru" else latin_names
        augmenter = replace(AUGMENTER, names=names)
        docs = docs.copy()
        docs[::4] = map_sentences(split_hyphenated_words, docs[::4])
        return WeightedCorpus(
            output, docs, augmenter, weight, build_gold_splitter("xx"), lang
        )

    for lang, docs in gold.items():
        yield create_corpus(
            "main", lang, docs, _GOLD_WEIGHTS.get(lang, _DEFAULT_GOLD_WEIGHT)
        )
    for lang, docs in wikiner.items():
        if weight := _WIKINER_MAIN_WEIGHTS.get(lang):
            yield create_corpus("main", lang, docs, weight)
        yield create_corpus("wikiner", lang, docs, _WIKINER_WEIGHT)
    yield create_corpus("main", "en", english, 0.6)
    yield from iter_chinese_corpora(
        chinese, english[-_TRANSLATED_PASSAGE_COUNT:], latin_names
    )


def iter_chinese_corpora(
    chinese: Documents, english: Documents, latin_names: dict
) -> Iterator[WeightedCorpus]:
    # The corpus has a Latin letter on each line, whereas raw text has whole words.
    augmenter = replace(AUGMENTER, swap=0.3, rename=0.03, names=latin_names)
    for docs, weight in (
        (chinese, 1.6),
        (convert_to_traditional(chinese), 1.6),
        (translated := translate_word_by_word(english, chinese), 0.3),
        (convert_to_traditional(translated), 0.3),
    ):
        docs = [*docs[::2], *map_sentences(join_latin_characters, docs[1::2])]
        yield WeightedCorpus("main", docs, augmenter, weight, lang="zh")
