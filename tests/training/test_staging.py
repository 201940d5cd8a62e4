"""Corpora that reach spaCy's loop from memory, and the passes over a corpus."""

import gc

import pytest
import spacy
from helpers import CONFIG, SAMPLE, get_entities, make_examples
from spacy.tokens import Span
from spacy.training import Corpus
from spacy.util import load_model_from_config, resolve_dot_names

from spacy_crf_ner import convert, train
from spacy_crf_ner.formats.corpus import write_corpus
from spacy_crf_ner.training.initialize import initialize_pipeline, read_config
from spacy_crf_ner.training.staging import stage_corpora


def describe_example(example):
    docs = example.predicted, example.reference
    tokens = [[token.text_with_ws for token in doc] for doc in docs]
    return tokens, get_entities(example.reference), list(example.reference.spans)


def read_staged_examples(config, directory, docs):
    with stage_corpora(config, directory, {"train": list(docs), "dev": list(docs)}):
        nlp = load_model_from_config(config, auto_fill=True)
        names = ["corpora.train", "corpora.dev"]
        readers = resolve_dot_names(nlp.config.interpolate(), names)
        return nlp, *(list(reader(nlp)) for reader in readers)


def test_staged_examples_equal_those_of_a_file(tmp_path):
    docs = convert(SAMPLE["dev"])[:3]
    docs[0].spans["incorrect_spans"] = [Span(docs[0], 0, 1, "LOC")]
    docs += [spacy.blank("en")(text) for text in ("Ann's left.", "")]
    nlp, train_examples, dev_examples = read_staged_examples(
        read_config(CONFIG), tmp_path, docs
    )
    assert not list(tmp_path.iterdir())
    write_corpus(docs, path := tmp_path / "docs.spacy")
    expected = list(map(describe_example, Corpus(path)(nlp)))
    assert list(map(describe_example, train_examples)) == expected
    assert list(map(describe_example, dev_examples)) == expected
    # The component would read a predicted Doc's entities as presets.
    for example in train_examples[0], *dev_examples:
        assert not example.predicted.has_annotation("ENT_IOB")
    assert train_examples[1].predicted is train_examples[1].reference


def test_other_batcher_gets_unannotated_predicted_docs(tmp_path):
    config = read_config(CONFIG)
    config["training"]["batcher"] = {
        "@batchers": "spacy.batch_by_sequence.v1",
        "size": 4,
    }
    _, examples, _ = read_staged_examples(config, tmp_path, convert(SAMPLE["dev"]))
    assert not any(example.predicted.has_annotation("ENT_IOB") for example in examples)


@pytest.mark.parametrize(
    "key, value, train_count",
    [("corpora.train.limit", 2, 2), ("paths.init_tok2vec", "${paths.train}", 3)],
)
def test_other_uses_of_a_corpus_path_get_a_file(key, value, train_count, tmp_path):
    spacy.util.set_dot_to_object(config := read_config(CONFIG), key, value)
    docs = convert(SAMPLE["dev"])[:3]
    _, train_examples, dev_examples = read_staged_examples(config, tmp_path, docs)
    assert (len(train_examples), len(dev_examples)) == (train_count, 3)
    assert [path.name for path in tmp_path.iterdir()] == ["train.spacy"]


def test_training_leaves_no_trace_of_staging(tmp_path):
    docs, thresholds, infos = convert(SAMPLE["dev"]), gc.get_threshold(), []
    originals = list(docs)
    overrides = {"training.max_steps": 1}
    nlp = train(
        docs,
        tmp_path,
        dev=docs,
        config="bilstm",
        overrides=overrides,
        progress=infos.append,
    )
    assert nlp.config["corpora"] == read_config(CONFIG)["corpora"]
    saved = spacy.load(tmp_path / "model-best")
    assert set(nlp.vocab.strings) == set(saved.vocab.strings)
    assert docs == originals and gc.get_threshold() == thresholds
    assert [info["score"] is None for info in infos] == [True, False]


def test_component_and_plan_read_the_corpus_once(tmp_path):
    calls = []

    @spacy.registry.readers("tests.counted.v1")
    def create_reader():
        return lambda nlp: calls.append(nlp) or iter(make_examples(nlp))

    config = read_config(CONFIG, {"nlp.tokenizer.split": "words", "paths.train": "x"})
    config["corpora"] = {s: {"@readers": "tests.counted.v1"} for s in ("train", "dev")}
    nlp = initialize_pipeline(config, tmp_path)
    assert len(calls) == 1 and nlp.config["training"]["max_steps"] > 0
