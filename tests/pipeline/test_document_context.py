"""The `document_context` setting: its rules, its distribution and its defaults."""

import json
import pickle
import random
import re
from collections import Counter

import numpy as np
import pytest
import spacy
from helpers import (
    ROOT,
    get_confidences,
    get_entities,
    insert_format_characters,
    make_random_pipeline,
)
from spacy.tokens import Doc, Span
from spacy.training import Example

import spacy_crf_ner
from spacy_crf_ner.crf.levels import NestingLevels
from spacy_crf_ner.crf.schemes import Spans, TagSet
from spacy_crf_ner.errors import CrfNerError
from spacy_crf_ner.pipeline.distribution import build_entity_distribution
from spacy_crf_ner.pipeline.document_context import DocumentContext
from spacy_crf_ner.pretrained import PRETRAINED_MODELS
from spacy_crf_ner.runtime import word_codes
from spacy_crf_ner.tokens.batch import Batch

SETTING = "components.crf_ner.document_context"
LABELS = ["PER", "ORG", "LOC", "DATE", "ORIGIN", "DESTINATION"]
VOCAB = spacy.blank("xx").vocab
WORDS = ["Helen", "Marsh", "HELEN", "London", "New", "York", "in", ".", "44", "\n"]


def decode_markup(
    markup, scheme="BILUO", temperature=1.0, labels=LABELS, repeat_count=1
):
    """Return the entities, given the network's scores as `[words|LABEL|margin]`.

    A span's label exceeds each other label and O by `margin`. Other words are O.
    """
    tags, words, rows = TagSet(scheme, labels, is_tied=len(labels) > 100), [], []
    for span, word in re.findall(r"\[(.*?)\]|(\S+)", markup):
        text, label, margin = span.split("|") if span else (word, "O", 30)
        length = len(text.split())
        row = np.full((length, len(tags)), -30, np.float32)
        row[:, 0] = float(margin) / length if label == "O" else 0
        for label_id, candidate in enumerate(labels):
            path = tags.encode_spans(Spans(*np.array([[0], [length], [label_id]])))
            row[range(length), path] = float(margin) / length * (candidate == label)
        words += text.split()
        rows.append(row)
    spans = build_entity_distribution(
        NestingLevels(tags, np.zeros((len(tags) + 1, len(tags) + 1))),
        Batch([Doc(VOCAB, words * repeat_count)]),
        np.tile(np.vstack(rows), (repeat_count, 1)) / temperature,
        None,
        False,
        DocumentContext(tags, temperature),
    ).decode()
    return [labels[label_id] for label_id in spans.labels]


@pytest.mark.parametrize(
    "scheme, temperature", [("BILUO", 1), ("BIO", 1), ("BILUO", 3)]
)
@pytest.mark.parametrize(
    "markup, expected",
    [
        # The same name.
        ("[Vrill|ORG|8] and then [Vrill|LOC|3]", "ORG ORG"),
        ("[VRILL|O|2] wins . [Vrill|ORG|8] won", "ORG ORG"),
        ("[qux vrill|PER|8] met [qux vrill|ORG|3]", "PER PER"),
        ("[华 为|ORG|8] 和 [华 为|O|2]", "ORG ORG"),
        ("[Vrill|ORIGIN|8] or [Vrill|O|2]", "ORIGIN ORIGIN"),
        # Short names.
        ("[Miriam Jordan|PER|6] sued . They ruled against [Jordan|LOC|12]", "PER PER"),
        ("[India Farrow|PER|6] left . I heard from [India|LOC|12]", "PER PER"),
        ("[Sunday Adeyemo|PER|6] drives . Thank [Sunday|DATE|9]", "PER PER"),
        ("[Hope Mutasa|PER|6] is new . [Hope|O|2] works", "PER PER"),
        ("[miriam jordan|PER|6] sued . ask [jordan|LOC|6]", "PER PER"),
        ("[the Mendoza Mill Group|ORG|6] closed . Ask [Mendoza|PER|6]", "ORG ORG"),
        # Different referents.
        ("[Sydney Okwuosa|PER|9] left . She flew to [Sydney|LOC|8]", "PER LOC"),
        (
            "[Ann Jordan|PER|9] left . See [Jordan|LOC|8] and [Egypt|LOC|8]",
            "PER LOC LOC",
        ),
        ("[Ann Paris|PER|9] is in [Paris|LOC|9] . [Paris|LOC|6] is big", "PER LOC LOC"),
        ("[Sydney|PER|5] lives in [Sydney|LOC|14]", "PER LOC"),
        ("[Michael Dell|PER|9] founded [Dell|ORG|6]", "PER ORG"),
        ("[Ann Ford|PER|9] left [Ford Motor|ORG|9] . [Ford|ORG|2] fell", "PER ORG ORG"),
        ("[Theresa May|PER|9] spoke . Vote in [May|DATE|9]", "PER DATE"),
        ("[Ann Lee LONDON|PER|9] . We saw [London|LOC|2]", "PER LOC"),
        ("[New York Times|ORG|9] . Then [New York|LOC|1]", "ORG LOC"),
        ("[New York Times|ORG|1] . Then [New York|LOC|9]", "ORG LOC"),
        ("[Bank of England|ORG|9] . Then [England|LOC|1]", "ORG LOC"),
        ("[Boston Red Sox|ORG|9] won . Then [Boston|LOC|3]", "ORG LOC"),
        ("[Turkey|LOC|9] exports [turkey|O|1]", "LOC"),
        ("[WHO|ORG|2] said . [Who|O|9] knew", "ORG"),
        ("[中|LOC|9] 和 [中|O|1]", "LOC"),
        ("[王 明|PER|9] 。 [明|O|1]", "PER"),
        ("[2000|DATE|9] had [2000|O|1]", "DATE"),
        ("[Oslo|ORIGIN|9] and back to [Oslo|DESTINATION|4]", "ORIGIN DESTINATION"),
    ],
)
def test_labels_after_adjustment(markup, expected, scheme, temperature):
    assert decode_markup(markup, scheme, temperature) == expected.split()


def test_500_labels_with_tied_transitions():
    labels = [f"L{index}" for index in range(499)] + ["PER"]
    markup = "[Vrill|L7|8] and [Vrill|O|2] . [Ann Lee|PER|6] . [Lee|L9|3]"
    assert decode_markup(markup, labels=labels) == ["L7", "L7", "PER", "PER"]


def test_name_with_100000_occurrences():
    """A quadratic algorithm would not finish."""
    markup = "[Ann Lee|PER|6] . [Lee|LOC|3] ."
    labels = decode_markup(markup, labels=["PER", "LOC"], repeat_count=100_000)
    assert Counter(labels) == {"PER": 200_000}


@pytest.fixture(scope="module")
def english():
    return spacy_crf_ner.load()


@pytest.mark.parametrize(
    "text, expected",
    [
        ("Victoria Huang leads the audit. All questions go to Victoria.", "PERSON"),
        ("Chad Brennecke fixed the printer. Everyone is grateful to Chad.", "PERSON"),
        ("Lindgren Capital Partners bought it. Lindgren plans to convert it.", "ORG"),
        ("Sydney Okwuosa wrote the proposal. She lives in Sydney.", "GPE"),
        ("The Bank of England raised its rate. Prices rose across England.", "GPE"),
    ],
)
def test_english_model_labels_the_last_mention(english, text, expected):
    assert [entity.label_ for entity in english(text).ents][1:] == [expected]


def test_preset_entity_is_evidence_and_blocked_token_stays_blocked(english):
    doc = english.make_doc("Peru Jordan sued . They ruled against Jordan . Jordan left")
    doc.set_ents(
        [Span(doc, 0, 2, "PERSON")], blocked=[doc[-2:-1]], default="unmodified"
    )
    assert get_entities(english(doc)) == [
        ("Peru Jordan", "PERSON"),
        ("Jordan", "PERSON"),
    ]
    assert doc.ents[1].start == 7


@pytest.fixture(
    scope="module", params=[{}, {"scheme": "BIO"}, {"nested": True}], ids=str
)
def random_nlp(request):
    nlp = make_random_pipeline(**request.param)
    nlp.get_pipe("crf_ner").cfg["temperature"] = 1.5
    return nlp


def make_docs(nlp, count, max_length, transform=str):
    """Return seeded random Docs, a third of them with presets."""
    rng, docs = random.Random(0), []
    for index in range(count):
        vocabulary = rng.sample(WORDS, min(max_length // 2, len(WORDS)))
        words = rng.choices(vocabulary, k=rng.randint(0, max_length))
        docs.append(doc := Doc(nlp.vocab, list(map(transform, words))))
        if index % 3 == 0 and len(doc) > 3 and "\n" not in words[:2]:
            doc[2].is_sent_start = True
            entity = Span(doc, 0, 2, rng.choice(["PER", "FOREIGN"]))
            doc.set_ents([entity], blocked=[doc[3:4]], default="unmodified")
    return docs


def list_spans(spans):
    return [(span.start, span.end, span.label_) for span in spans]


def assert_same_predictions(actual_docs, expected_docs):
    for actual, expected in zip(actual_docs, expected_docs, strict=True):
        assert list_spans(actual.ents) == list_spans(expected.ents)
        assert get_confidences(actual) == pytest.approx(
            get_confidences(expected), abs=1e-4
        )


def test_result_is_independent_of_batch_and_word_cache(random_nlp, monkeypatch):
    expected = list(random_nlp.pipe(make_docs(random_nlp, 60, 30)))
    monkeypatch.setattr(word_codes, "_cache", np.zeros((2, 2), np.int64))
    assert_same_predictions(map(random_nlp, make_docs(random_nlp, 60, 30)), expected)


def test_format_characters_do_not_affect_matching(random_nlp):
    rng = random.Random(0)

    def add_marks(word):
        return word if word.isspace() else insert_format_characters(word, rng)

    actual = random_nlp.pipe(make_docs(random_nlp, 20, 30, add_marks))
    assert_same_predictions(actual, random_nlp.pipe(make_docs(random_nlp, 20, 30)))


@pytest.mark.parametrize("scheme", ["BILUO", "BIO"])
def test_confidence_nbest_and_candidates_come_from_one_distribution(scheme):
    nlp = make_random_pipeline(1, scheme=scheme)
    pipe, adjusted_count = nlp.get_pipe("crf_ner"), 0
    for doc in make_docs(nlp, 60, 5):
        pipe.document_context, presets = False, list_spans(doc.ents)
        unadjusted_probability = pipe.nbest(doc, 1)[0][0]
        pipe.document_context = True
        nbest, marginals = pipe.nbest(doc, 10_000), Counter()
        adjusted_count += nbest[0][0] != unadjusted_probability
        assert sum(probability for probability, _ in nbest) == pytest.approx(1, 1e-4)
        for probability, spans in nbest:
            marginals.update(dict.fromkeys(list_spans(spans), probability))
        assert list_spans(nlp(doc).ents) == list_spans(nbest[0][1])
        for span in [*doc.ents, *pipe.candidates(doc, 0.01)]:
            if (key := (span.start, span.end, span.label_)) not in presets:
                assert span._.confidence == pytest.approx(marginals[key], abs=1e-4)
    assert adjusted_count >= 5


def test_calibration_minimizes_log_loss_of_adjusted_confidences():
    nlp = make_random_pipeline()
    pipe, rng, examples = nlp.get_pipe("crf_ner"), random.Random(0), []
    for _ in range(100):
        words = rng.choices(WORDS, k=30)
        gold = nlp(Doc(nlp.vocab, words))
        gold.set_ents([entity for entity in gold.ents if rng.random() < 0.7])
        examples.append(Example(Doc(nlp.vocab, words), gold))

    def compute_log_loss(temperature):
        pipe.cfg["temperature"] = temperature
        docs = nlp.pipe(example.predicted.copy() for example in examples)
        likelihoods = [
            entity._.confidence
            if list_spans([entity])[0] in list_spans(example.reference.ents)
            else 1 - entity._.confidence
            for doc, example in zip(docs, examples, strict=True)
            for entity in doc.ents
        ]
        return -np.log(np.add(likelihoods, 1e-3)).sum()

    fitted = pipe.calibrate(examples)
    losses = [compute_log_loss(fitted * factor) for factor in (0.9, 1, 1.1)]
    assert losses[1] < min(losses[0], losses[2])
    pipe.document_context = False
    assert pipe.calibrate(examples) != fitted


def is_enabled(nlp):
    return nlp.get_pipe("crf_ner").document_context


@pytest.mark.parametrize("version", [1, 2])
def test_setting_is_off_in_earlier_pipelines(version):
    assert not is_enabled(spacy.load(ROOT / "tests" / "fixtures" / f"format-{version}"))


def test_earlier_pipeline_can_be_sourced_and_enabled(tmp_path):
    saved = ROOT / "tests" / "fixtures" / "format-3"
    text = json.loads(saved.with_suffix(".json").read_text())["text"]
    text = f"{text} {text.upper()} {text}"
    nlp, sourced = spacy.load(saved), spacy.blank("en")
    sourced.add_pipe("crf_ner", source=nlp)
    sourced.to_disk(tmp_path)
    assert not any(map(is_enabled, [nlp, sourced, spacy.load(tmp_path)]))

    unadjusted = get_confidences(nlp(text))
    adjusted = get_confidences(spacy.load(saved, config={SETTING: True})(text))
    assert adjusted != unadjusted
    nlp.get_pipe("crf_ner").document_context = True
    nlp.to_disk(tmp_path)
    assert get_confidences(nlp(text)) == adjusted
    assert get_confidences(spacy.load(tmp_path)(text)) == adjusted


@pytest.mark.parametrize("config", [{}, {"document_context": False}])
def test_setting_of_new_pipeline_is_serialized_and_overridable(config, tmp_path):
    nlp, expected = make_random_pipeline(**config), not config
    nlp.to_disk(tmp_path)
    from_bytes = spacy.blank("en")
    from_bytes.add_pipe("crf_ner").from_bytes(nlp.get_pipe("crf_ner").to_bytes())
    copies = nlp, spacy.load(tmp_path), from_bytes, pickle.loads(pickle.dumps(nlp))
    assert set(map(is_enabled, copies)) == {expected}
    assert is_enabled(spacy.load(tmp_path, config={SETTING: not expected})) != expected
    with pytest.raises(CrfNerError, match="must be a boolean, not 'off'"):
        nlp.get_pipe("crf_ner").document_context = "off"


def test_setting_is_on_in_pretrained_models_and_built_in_configs():
    paths = [model.directory / "config.cfg" for model in PRETRAINED_MODELS.values()]
    for path in [*paths, *(ROOT / "configs").glob("*.cfg")]:
        settings = spacy.util.load_config(path)["components"]["crf_ner"]
        assert settings["document_context"] is True, path
