"""End-to-end tests of nested entities."""

import csv
import json
import logging
import random
import re

import numpy as np
import pytest
import spacy
from helpers import CONFIG, get_entities, invoke_cli, make_random_pipeline
from spacy import displacy
from spacy.cli import app as spacy_app
from spacy.tokens import Doc, DocBin, Span
from spacy.training import Example

import spacy_crf_ner
from spacy_crf_ner.cli import app
from spacy_crf_ner.evaluation.compare import compare_predictions
from spacy_crf_ner.evaluation.scores import compute_scores
from spacy_crf_ner.pipeline.nested import choose_entity_store
from spacy_crf_ner.tokens.batch import Batch
from spacy_crf_ner.tokens.sentences import copy_without_annotations
from spacy_crf_ner.training.batcher import build_batcher

CITIES = "Leeds", "York", "Perth", "Cork", "Bath", "Derby"
# The patterns cover three nesting levels, an entity inside one with the same label, an
# inner-only label and a multi-label span.
PATTERNS = (
    "We met the [ORG Friends of the [ORG Bank of [LOC {}]]] today",
    "[ORG [LOC {}]] won the cup",
    "It rained in [LOC {}] again",
    "She runs the [ORG [LOC {}] [SPORT Rowing] Club] now",
)
TEXT = "We met the Friends of the Bank of York today"
EXPECTED_ENTITIES = [
    ("Friends of the Bank of York", "ORG"),
    ("Bank of York", "ORG"),
    ("York", "LOC"),
]
STEPS = {"training.max_steps": 150, "training.eval_frequency": 75}
NESTED_SETTING = "components.crf_ner.nested"


def parse_markup(vocab, markup, key="sc"):
    """Return a Doc in spancat's format, with a span group and no `ents`."""
    words, spans, unclosed = [], [], []
    for part in re.findall(r"\[\w+|\]|[^\s\]]+", markup):
        if part[0] == "[":
            spans.append([len(words), None, part[1:]])
            unclosed.append(spans[-1])
        elif part == "]":
            unclosed.pop()[1] = len(words)
        else:
            words.append(part)
    doc = Doc(vocab, words, [True] * (len(words) - 1) + [False])
    doc.spans[key] = [Span(doc, *span) for span in spans]
    return doc


def make_gold_docs(key="sc", patterns=PATTERNS):
    vocab = spacy.blank("en").vocab
    return [
        parse_markup(vocab, p.format(city), key) for p in patterns for city in CITIES
    ]


def write_rows(path, docs):
    rows = (
        {
            "text": doc.text,
            "entities": [[s.start_char, s.end_char, s.label_] for s in doc.spans["sc"]],
        }
        for doc in docs
    )
    path.write_text("".join(f"{json.dumps(row)}\n" for row in rows))
    return path


def get_all_entities(doc, key="sc"):
    return [(span.text, span.label_) for span in doc.spans[key]]


def convert_to_examples(nlp, docs):
    return [Example(copy_without_annotations(nlp.vocab, doc), doc) for doc in docs]


@pytest.fixture(scope="module")
def gold(tmp_path_factory):
    return write_rows(
        tmp_path_factory.mktemp("nested") / "gold.jsonl", make_gold_docs()
    )


@pytest.fixture(scope="module")
def training_log(gold):
    steps = (word for key, value in STEPS.items() for word in (f"--{key}", value))
    options = "--dev", gold, "--config", "bilstm", *steps
    return invoke_cli(app, "train", gold, gold.parent, *options)


@pytest.fixture
def nested(gold, training_log):
    return gold.parent / "model-best"


def test_default_training_learns_every_level_and_logs_nesting(training_log, nested):
    assert "48 of 54 entities overlap another, so the model is nested" in training_log
    nlp = spacy.load(nested)
    for reference in make_gold_docs():
        assert get_all_entities(nlp(reference.text)) == get_all_entities(reference)
    doc = nlp(TEXT)
    assert get_entities(doc) == EXPECTED_ENTITIES[:1]
    assert get_all_entities(nlp(doc)) == EXPECTED_ENTITIES
    assert displacy.render(doc, style="span").count("ORG") == 2
    assert get_all_entities(nlp("")) == []


def test_each_label_of_a_span_has_its_own_confidence(nested):
    nlp = spacy.load(nested)
    doc = nlp("Cork won the cup")
    club, city = (span._.confidence for span in doc.spans["sc"])
    assert 0.5 < club <= 1 and 0.5 < city <= 1 and club != city
    assert doc.spans["sc"].attrs["scores"] == [club, city]
    data = DocBin(docs=[doc], store_user_data=True).to_bytes()
    (saved,) = DocBin().from_bytes(data).get_docs(nlp.vocab)
    for copy in saved, Doc.from_docs([nlp("It rained"), doc]):
        assert [span._.confidence for span in copy.spans["sc"]][-2:] == [club, city]
    candidates = nlp.get_pipe("crf_ner").candidates(doc, 0.5)
    assert {span.label_: span._.confidence for span in candidates} == pytest.approx(
        {"ORG": club, "LOC": city}
    )


def test_predicts_inside_presets_and_loads_as_flat_model(nested):
    nlp = spacy.load(nested)
    ruler = nlp.add_pipe("entity_ruler", first=True)
    patterns = {EXPECTED_ENTITIES[0][0]: "ORG", "today": "DATE"}
    ruler.add_patterns([{"pattern": p, "label": name} for p, name in patterns.items()])
    doc = nlp(TEXT)
    assert get_all_entities(doc) == [*EXPECTED_ENTITIES, ("today", "DATE")]
    has_confidence = [span._.confidence is not None for span in doc.spans["sc"]]
    assert has_confidence == [False, True, True, False]
    flat = spacy.load(nested, config={NESTED_SETTING: False})(TEXT)
    assert (get_entities(flat), flat.spans) == (EXPECTED_ENTITIES[:1], {})


def test_tag_writes_inner_entities_or_warns_for_flat_formats(nested, tmp_path, caplog):
    output = invoke_cli(app, "tag", nested, "--text", TEXT)
    assert "[Friends of the [Bank of [York LOC] ORG] ORG] today" in re.sub(
        r" \d\.\d\d", "", output
    )
    spacy_crf_ner.tag(nested, [TEXT], path := tmp_path / "all.jsonl")
    rows = json.loads(path.read_text())["entities"]
    assert [(row["text"], row["label"]) for row in rows] == EXPECTED_ENTITIES
    spacy_crf_ner.tag(nested, [TEXT], path := tmp_path / "all.csv", each="entity")
    rows = list(csv.DictReader(path.read_text(encoding="utf-8-sig").splitlines()))
    for column in "entity", "canonical_name":
        assert [(row[column], row["label"]) for row in rows] == EXPECTED_ENTITIES
    (doc,) = spacy_crf_ner.tag(nested, [TEXT], labels=["LOC"])
    assert get_entities(doc) == get_all_entities(doc) == EXPECTED_ENTITIES[2:]
    for tool in "prodigy", "doccano", "label-studio":
        spacy_crf_ner.tag(nested, [TEXT], path := tmp_path / f"{tool}.json", to=tool)
        assert path.read_text().count('"ORG"') == 2
    assert "can't hold" not in caplog.text
    spacy_crf_ner.tag(nested, [TEXT], tmp_path / "outer.conll")
    assert "can't hold nested entities" in caplog.text


def test_chunked_long_text_keeps_inner_entities(nested, tmp_path):
    nlp = spacy.load(nested)
    nlp.max_length = len(TEXT) + 10
    (tmp_path / "texts").mkdir()
    (tmp_path / "texts" / "long.txt").write_text(f"{TEXT}\n\n{TEXT}")
    spacy_crf_ner.tag(nlp, tmp_path / "texts", path := tmp_path / "all.jsonl")
    assert len(json.loads(path.read_text())["entities"]) == 2 * len(EXPECTED_ENTITIES)


def test_evaluate_scores_all_and_inner_entities_separately(nested, gold, tmp_path):
    scores = spacy_crf_ner.evaluate(nested, gold, html=tmp_path / "report.html")
    assert (scores["ents_f"], scores["ents_support"]) == (pytest.approx(1), 54)
    assert scores["nested"]["inner"] == {"r": pytest.approx(1), "support": 30}
    assert (
        "the 30 gold entities that are inside" in (tmp_path / "report.html").read_text()
    )
    scores = spacy_crf_ner.evaluate(
        spacy.load(nested, config={NESTED_SETTING: False}), gold
    )
    assert (scores["ents_f"], scores["ents_support"]) == (pytest.approx(1), 24)
    assert scores["nested"]["all"]["r"] == pytest.approx(24 / 54)


def test_inner_error_is_not_attributed_to_correct_parent(nested):
    nlp = spacy.load(nested)
    markup = "We met the [ORG [PER Friends] of the Bank of [PER York]] today"
    (doc := parse_markup(nlp.vocab, markup)).set_ents([doc.spans["sc"][0]])
    errors = compute_scores(compare_predictions(nlp, [doc]))["errors"]
    assert errors == {"missed": 1, "spurious": 1, "boundary": 0, "label": 1}


def test_spacy_trains_and_evaluates_on_spancats_data_under_any_key(tmp_path):
    DocBin(docs=make_gold_docs("all")).to_disk(data := tmp_path / "data.spacy")
    settings = {"paths.train": data, "paths.dev": data, **STEPS}
    settings["components.crf_ner.spans_key"] = "all"
    words = (word for key, value in settings.items() for word in (f"--{key}", value))
    invoke_cli(spacy_app, "train", CONFIG, "-o", tmp_path, *words)
    assert (
        get_all_entities(spacy.load(tmp_path / "model-best")(TEXT), "all")
        == EXPECTED_ENTITIES
    )
    options = "--spans-key", "all", "--output", (scores := tmp_path / "scores.json")
    invoke_cli(spacy_app, "evaluate", tmp_path / "model-best", data, *options)
    assert json.loads(scores.read_text())["spans_all_f"] == pytest.approx(1)


@pytest.mark.parametrize(
    "flat, setting, is_nested",
    [(198, None, True), (199, None, False), (199, True, True), (1, False, False)],
)
def test_rare_overlaps_select_flat_model_unless_nested_is_set(
    flat, setting, is_nested, caplog
):
    nlp = spacy.blank("en")
    nlp.add_pipe("crf_ner", config={"nested": setting})
    docs = [
        parse_markup(nlp.vocab, m) for m in ["[ORG [LOC York]]", *["[LOC York]"] * flat]
    ]
    for doc in docs:
        doc.set_ents([doc.spans["sc"][0]])
    nlp.initialize(lambda: convert_to_examples(nlp, docs))
    assert ("sc" in nlp("York").spans) == is_nested
    assert ("only the longest" in caplog.text) == (flat == 199 and setting is None)


@pytest.mark.parametrize("has_spancat", [False, True])
def test_span_group_of_another_task_selects_flat_model(has_spancat):
    nlp = spacy.blank("en")
    pipe = nlp.add_pipe("crf_ner")
    doc = parse_markup(nlp.vocab, "[CLAUSE [VERB Visit] York]")
    doc.set_ents([doc.spans["sc"][0] if has_spancat else Span(doc, 1, 2, "LOC")])
    if has_spancat:
        nlp.add_pipe("spancat")
    nlp.initialize(lambda: convert_to_examples(nlp, [doc]))
    assert (pipe.entity_store.is_nested, len(pipe.labels)) == (False, 1)


@pytest.mark.parametrize("spancat_key", [None, "sc", "other"])
@pytest.mark.parametrize("setting", [None, True, False])
def test_entity_store_from_config_matches_store_after_initialization(
    setting, spancat_key
):
    nlp = spacy.blank("en")
    pipe = nlp.add_pipe("crf_ner", config={"nested": setting})
    if spancat_key:
        nlp.add_pipe("spancat", config={"spans_key": spancat_key})
    docs = make_gold_docs()
    pipe.initialize(lambda: convert_to_examples(nlp, docs), nlp=nlp)
    assert choose_entity_store(nlp.config, docs) == pipe.entity_store
    expected = spancat_key != "sc" if setting is None else setting
    assert pipe.entity_store.is_nested == expected


def test_crossing_spans_are_counted():
    nlp = spacy.blank("en")
    nlp.add_pipe("crf_ner")
    doc = parse_markup(nlp.vocab, "[ORG Bank of [LOC New York]] State")
    doc.spans["sc"].append(Span(doc, 2, 5, "LOC"))
    with pytest.warns(
        UserWarning, match="1 of 3 gold.*1 cross the boundary of another"
    ):
        nlp.initialize(lambda: convert_to_examples(nlp, [doc]))


def test_deeper_gold_adds_levels_and_gradient_matches_finite_differences():
    nlp = make_random_pipeline(nested=True)
    pipe, examples = (
        nlp.get_pipe("crf_ner"),
        convert_to_examples(nlp, make_gold_docs()[::6]),
    )
    nlp.update(examples)
    assert pipe.layout.levels == 3
    rng = np.random.default_rng(0)
    scores = pipe.model.predict(Batch([eg.predicted for eg in examples]))
    scores = scores._make(rng.normal(size=array.shape) for array in scores)
    loss, gradient = pipe.get_loss(examples, scores)
    steps = [1e-6 * rng.normal(size=array.shape) for array in scores]
    perturbed = scores._make(map(np.add, scores, steps, strict=True))
    expected = sum(map(np.vdot, gradient, steps, strict=True))
    assert pipe.get_loss(examples, perturbed)[0] - loss == pytest.approx(
        expected, rel=1e-3
    )


def test_augmentation_preserves_inner_entity_boundaries():
    nlp = spacy.blank("en")
    docs = [
        parse_markup(nlp.vocab, "in [ORG Anglo-Irish Straße [LOC New-York] Club] now")
    ]
    docs += [parse_markup(nlp.vocab, pattern.format("York")) for pattern in PATTERNS]
    docs[0].has_unknown_spaces = True
    names = {(s.text.upper(), s.label_) for doc in docs for s in doc.spans["sc"]}
    batcher = build_batcher(100, recase=0.5, line_ends=1, hyphenate=0.5, spans_key="sc")
    random.seed(0)
    actual = {
        (re.sub(r" ?- ?", "-", " ".join(span.text.upper().split())), span.label_)
        for batch in batcher(convert_to_examples(nlp, docs * 50))
        for example in batch
        for span in example.reference.spans["sc"]
    }
    assert actual == names


def test_flat_model_is_fine_tuned_to_nested_entities(gold, tmp_path):
    flat = {"training.max_steps": 20}
    path = write_rows(tmp_path / "flat.jsonl", make_gold_docs(patterns=PATTERNS[2:3]))
    model = spacy_crf_ner.train(path, tmp_path / "a", config="bilstm", overrides=flat)
    assert not model(TEXT).spans
    nlp = spacy_crf_ner.train(gold, tmp_path, dev=gold, from_=model, overrides=STEPS)
    assert get_all_entities(nlp(TEXT)) == EXPECTED_ENTITIES


def test_english_config_learns_nested_entities(gold, tmp_path):
    nlp = spacy_crf_ner.train(gold, tmp_path, config="english", overrides=STEPS)
    assert get_all_entities(nlp(TEXT)) == EXPECTED_ENTITIES


def test_fine_tuning_on_flat_data_preserves_inner_entities(nested, tmp_path, caplog):
    docs = make_gold_docs(patterns=["We met the [ORG Friends of the Bank of {}] today"])
    path = write_rows(tmp_path / "flat.jsonl", docs)
    nlp = spacy_crf_ner.train(path, tmp_path, dev=path, from_=nested, overrides=STEPS)
    assert get_all_entities(nlp(TEXT)) == EXPECTED_ENTITIES
    assert nlp.meta["performance"]["spans_sc_f"] == pytest.approx(1)
    with caplog.at_level(logging.INFO, "spacy_crf_ner"):
        assert spacy_crf_ner.evaluate(nlp, path)["ents_f"] == pytest.approx(1)
    assert "only the outermost count" in caplog.text


def test_audit_reports_missing_inner_entity(tmp_path):
    patterns = [f"{n} left the [ORG Bank of [LOC {{}}]]" for n in "ABCDE"]
    docs = make_gold_docs(patterns=patterns)
    docs[7].spans["sc"] = [docs[7].spans["sc"][0]]
    path = write_rows(tmp_path / "gold.jsonl", docs)
    overrides = {"training.max_steps": 40, "training.eval_frequency": 40}
    result = spacy_crf_ner.audit(path, config="bilstm", overrides=overrides)
    assert result["ents_per_type"]["LOC"]["support"] == 29
    top_issue = result["suspects"][0]
    assert (top_issue["source_line"], top_issue["problem"]) == (8, "missing")
