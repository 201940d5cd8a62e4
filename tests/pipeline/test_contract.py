"""The contract of spaCy's `ner`, tested on both `ner` and `crf_ner`.

The deliberate differences are at the end, and in docs/getting-started/from-ner.md.
"""

import pickle
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import pytest
import spacy
from helpers import (
    SENTENCES,
    fit_pipeline,
    get_entities,
    make_example,
    make_examples,
    make_overfitted_pipeline,
)
from spacy.tokens import Doc, Span
from spacy.training import Example

TEXT = "Helen Marsh flew to New York ."
EXPECTED_ENTITIES = [("Helen Marsh", "PER"), ("New York", "LOC")]
TOK2VEC = {
    "@architectures": "spacy.HashEmbedCNN.v2",
    "width": 32,
    "depth": 1,
    "embed_size": 500,
    "window_size": 1,
    "maxout_pieces": 2,
    "subword_features": True,
    "pretrained_vectors": None,
}
LISTENER = {"@architectures": "spacy.Tok2VecListener.v1", "width": 32, "upstream": "*"}


@pytest.fixture(params=["ner", "crf_ner"])
def factory(request):
    return request.param


@cache
def serialize_trained_pipeline(factory):
    nlp = make_overfitted_pipeline(factory)
    return nlp.config, nlp.to_bytes()


def load_trained_pipeline(factory):
    config, weights = serialize_trained_pipeline(factory)
    return spacy.util.load_model_from_config(config).from_bytes(weights)


@pytest.fixture
def nlp(factory):
    return load_trained_pipeline(factory)


def test_component_fits_training_data_and_labels(nlp, factory):
    assert get_entities(nlp(TEXT)) == EXPECTED_ENTITIES
    assert nlp.evaluate(make_examples(nlp))["ents_f"] == 1
    assert nlp.get_pipe(factory).labels == ("LOC", "PER")
    assert nlp(TEXT).has_annotation("ENT_IOB", require_complete=True)


def test_tags_empty_and_single_token_docs(nlp):
    texts = ["", "London", " ", "\n\n", TEXT, ""]
    assert [doc.text for doc in nlp.pipe(texts)] == texts
    assert [get_entities(nlp(text)) for text in ("", " ")] == [[], []]
    assert list(nlp.pipe([])) == []


@pytest.mark.parametrize("label", ["PER", "FOREIGN"])
def test_preset_entities_are_preserved(nlp, label):
    doc = nlp.make_doc(TEXT)
    doc.ents = [Span(doc, 1, 4, label, kb_id="Q1", span_id="own")]
    entities = [(e.start, e.end, e.label_, e.kb_id_, e.id_) for e in nlp(doc).ents]
    assert (1, 4, label, "Q1", "own") in entities
    assert (4, 6, "LOC", "", "") in entities


def test_a_preset_may_cross_a_sentence_start(nlp):
    doc = Doc(nlp.vocab, TEXT.split(), sent_starts=[1, 1, 0, 0, 0, 0, 0])
    doc.ents = [Span(doc, 0, 2, "LOC")]
    assert get_entities(nlp(doc))[0] == ("Helen Marsh", "LOC")


def test_entity_ruler_composes_before_and_after_component(nlp):
    for position, pattern, expected in (
        ("first", "York", ("York", "CITY")),
        ("last", "flew", ("flew", "CITY")),
    ):
        ruler = nlp.add_pipe("entity_ruler", name=position, **{position: True})
        ruler.add_patterns([{"label": "CITY", "pattern": pattern}])
        assert {expected, EXPECTED_ENTITIES[0]} <= set(get_entities(nlp(TEXT)))


def test_blocked_tokens_are_excluded_but_preset_o_tags_are_overwritten(nlp):
    doc = nlp.make_doc(TEXT)
    doc.set_ents([], blocked=[doc[0:2]], default="outside")
    assert get_entities(nlp(doc)) == EXPECTED_ENTITIES[1:]


def test_no_entity_crosses_a_sentence_start(nlp):
    doc = nlp(Doc(nlp.vocab, TEXT.split(), sent_starts=[1, 1, 0, 0, 0, 1, 0]))
    assert all(not token.is_sent_start for entity in doc.ents for token in entity[1:])


def test_tagging_is_idempotent(nlp):
    assert get_entities(nlp(nlp(TEXT))) == EXPECTED_ENTITIES


@pytest.mark.parametrize(
    "tags, expected", [("- - O O - - O", EXPECTED_ENTITIES), ("O " * 7, [])]
)
def test_missing_annotation_is_not_trained_as_o_tag(factory, tags, expected):
    spacy.util.fix_random_seed(0)
    nlp = spacy.blank("en")
    nlp.add_pipe(factory)
    majority = [make_example(nlp, TEXT, tags)] * 8
    assert (
        get_entities(fit_pipeline(nlp, make_examples(nlp) + majority)(TEXT)) == expected
    )


def test_a_label_can_be_added_to_a_trained_pipeline(nlp, factory, tmp_path):
    optimizer = nlp.resume_training()
    nlp.update(make_examples(nlp), sgd=optimizer)
    assert nlp.get_pipe(factory).add_label("DAY") == 1
    assert nlp.get_pipe(factory).add_label("DAY") == 0
    assert get_entities(nlp(TEXT)) == EXPECTED_ENTITIES
    new = make_example(nlp, "See you on Tuesday", "O O O B-DAY")
    fit_pipeline(nlp, [*make_examples(nlp), new], optimizer=optimizer).to_disk(tmp_path)
    nlp = spacy.load(tmp_path)
    assert get_entities(nlp("See you on Tuesday")) == [("Tuesday", "DAY")]
    assert get_entities(nlp(TEXT)) == EXPECTED_ENTITIES


def test_trains_after_initialization_without_examples(factory):
    nlp = spacy.blank("en")
    nlp.add_pipe(factory).add_label("PER")
    nlp.get_pipe(factory).add_label("LOC")
    assert (
        get_entities(
            fit_pipeline(nlp, make_examples(nlp), optimizer=nlp.initialize())(TEXT)
        )
        == EXPECTED_ENTITIES
    )


def test_component_can_be_sourced_renamed_and_added_twice(nlp, factory, tmp_path):
    other = spacy.blank("en")
    other.add_pipe(factory, source=nlp, name="first")
    other.add_pipe(factory, source=load_trained_pipeline(factory))
    other.rename_pipe(factory, "second")
    other.to_disk(tmp_path)
    assert (
        get_entities(other(TEXT))
        == get_entities(spacy.load(tmp_path)(TEXT))
        == EXPECTED_ENTITIES
    )


def test_ner_and_crf_ner_run_in_one_pipeline(nlp, factory):
    other = {"ner": "crf_ner", "crf_ner": "ner"}[factory]
    nlp.add_pipe(other, source=load_trained_pipeline(other))
    doc = nlp(TEXT)
    assert get_entities(doc) == EXPECTED_ENTITIES
    assert [e._.confidence is None for e in doc.ents] == [factory == "ner"] * 2


def test_frozen_component_annotates_without_updating(nlp, factory):
    recorded = []

    class Spy:
        def __call__(self, doc):
            return doc

        def update(self, batch, **_):
            recorded.append(get_entities(batch[0].predicted))

    spacy.Language.factory(f"spy_{factory}", func=lambda nlp, name: Spy())
    nlp.add_pipe(f"spy_{factory}")
    before = nlp.get_pipe(factory).to_bytes(exclude=["vocab"])
    nlp.update(make_examples(nlp), exclude=[factory], annotates=[factory])
    assert recorded == [EXPECTED_ENTITIES]
    assert nlp.get_pipe(factory).to_bytes(exclude=["vocab"]) == before


@pytest.mark.parametrize("listens", [False, True])
def test_trains_with_embedded_or_shared_spacy_tok2vec(factory, listens, tmp_path):
    spacy.util.fix_random_seed(0)
    nlp = spacy.blank("en")
    if listens:
        nlp.add_pipe("tok2vec", config={"model": TOK2VEC})
    model = nlp.get_factory_meta(factory).default_config["model"]
    config = {"model": {**model, "tok2vec": LISTENER if listens else TOK2VEC}}
    nlp.add_pipe(factory, config=config)
    data = [*make_examples(nlp), Example(nlp.make_doc(""), nlp.make_doc(""))]
    fit_pipeline(nlp, data)
    if listens:
        losses = nlp.update([make_example(nlp, TEXT, "O O O O O O O")], sgd=False)
        assert losses["tok2vec"] > 0
        nlp.replace_listeners("tok2vec", factory, ["model.tok2vec"])
        nlp.remove_pipe("tok2vec")
    assert [get_entities(doc) for doc in nlp.pipe(["", TEXT])] == [
        [],
        EXPECTED_ENTITIES,
    ]
    nlp.to_disk(tmp_path)
    assert get_entities(spacy.load(tmp_path)(TEXT)) == EXPECTED_ENTITIES


def test_round_trips_through_bytes_and_pickle(nlp, factory):
    nlp(TEXT)
    assert get_entities(pickle.loads(pickle.dumps(nlp))(TEXT)) == EXPECTED_ENTITIES
    blank = spacy.blank("en")
    blank.add_pipe(factory).from_bytes(nlp.get_pipe(factory).to_bytes())
    assert get_entities(blank(TEXT)) == EXPECTED_ENTITIES


def test_memory_zone_frees_new_strings(nlp):
    nlp(TEXT)
    strings = len(nlp.vocab.strings)
    for index in range(3):
        with nlp.memory_zone():
            assert get_entities(nlp(f"{TEXT} Novel{index}"))[:2] == EXPECTED_ENTITIES
    assert len(nlp.vocab.strings) == strings


def test_threaded_predictions_match_sequential(nlp):
    docs = [
        [nlp.make_doc(f"{text} w{n}") for n in range(30) for text, _ in SENTENCES]
        for _ in range(2)
    ]
    with ThreadPoolExecutor(4) as pool:
        assert list(map(get_entities, pool.map(nlp, docs[0]))) == list(
            map(get_entities, nlp.pipe(docs[1]))
        )


def test_only_ner_entities_end_on_whitespace(factory):
    nlp = spacy.blank("en")
    nlp.add_pipe(factory)
    doc = nlp.make_doc("See London\nnow")
    data = [Example.from_dict(doc, {"entities": [(4, 11, "LOC")]})]
    expected = "London\n" if factory == "ner" else "London"
    assert get_entities(fit_pipeline(nlp, data)(doc.text)) == [(expected, "LOC")]


def test_factories_differ_in_documented_settings(factory):
    settings = set(spacy.blank("en").get_factory_meta(factory).default_config)
    ner_settings = {"moves", "update_with_oracle_cut_size", "incorrect_spans_key"}
    crf_settings = {"scheme", "threshold", "nested", "spans_key", "incorrect_spans_key"}
    crf_settings.add("document_context")
    assert settings - {"model", "scorer"} == (
        ner_settings if factory == "ner" else crf_settings
    )
