"""The `threshold` keyword, and pipelines with several components or threads."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from helpers import SENTENCES, get_entities, invoke_cli, make_random_pipeline

from spacy_crf_ner import tag
from spacy_crf_ner.cli import app
from spacy_crf_ner.formats.chunks import Chunk
from spacy_crf_ner.formats.record import OutputOptions, Record
from spacy_crf_ner.formats.writers.json import JsonLinesWriter
from spacy_crf_ner.tagging import stream

TEXTS = [text for text, _ in SENTENCES]
OWN_THRESHOLD = 0.999


@pytest.fixture(scope="module")
def strict_nlp():
    return make_random_pipeline(threshold=OWN_THRESHOLD)


@pytest.fixture(scope="module")
def expected_entities():
    """For each `threshold`, the output of a pipeline that is configured with it."""
    nlp, entities = make_random_pipeline(), {}
    for threshold in None, 0, 0.05, 0.4:
        own_threshold = OWN_THRESHOLD if threshold is None else threshold
        nlp.get_pipe("crf_ner").threshold = own_threshold
        entities[threshold] = list(map(get_entities, nlp.pipe(TEXTS)))
    assert entities[None] != entities[0.05] != entities[0.4]
    return entities


def get_row_entities(row):
    return [(entity["text"], entity["label"]) for entity in row["entities"]]


@pytest.mark.parametrize("threshold", [None, 0, 0.05, 0.4])
def test_threshold_replaces_component_threshold(
    strict_nlp, expected_entities, threshold
):
    docs = tag(strict_nlp, TEXTS, threshold=threshold)
    assert list(map(get_entities, docs)) == expected_entities[threshold]
    assert strict_nlp.get_pipe("crf_ner").threshold == OWN_THRESHOLD


@pytest.mark.parametrize(
    "threshold, options",
    [(None, ()), (0, ()), (0.05, ("--processes", 2)), (0.05, ("--least-sure", 9))],
)
@pytest.mark.usefixtures("torch_free_subprocesses")
def test_command_lowers_threshold(
    strict_nlp, expected_entities, tmp_path, threshold, options
):
    strict_nlp.to_disk(tmp_path / "model")
    (tmp_path / "in.txt").write_text("\n".join(TEXTS))
    if threshold is not None:
        options += "--threshold", threshold
    paths = [tmp_path / name for name in ("model", "in.txt", "out.json")]
    invoke_cli(app, "tag", *paths, *options)
    rows = json.loads(paths[-1].read_bytes())
    actual = {row["text"]: get_row_entities(row) for row in rows}
    assert actual == dict(zip(TEXTS, expected_entities[threshold], strict=True))


def test_chunk_tagger_applies_threshold(strict_nlp, expected_entities):
    options = OutputOptions(threshold=0.05)
    tagger = stream.ChunkTagger(strict_nlp, JsonLinesWriter.render, options)
    result = tagger(Chunk("", records=[Record(1, text) for text in TEXTS]))
    rows = map(json.loads, result.rendered)
    assert list(map(get_row_entities, rows)) == expected_entities[0.05]


def test_threads_share_pipeline_with_different_thresholds(
    strict_nlp, expected_entities, monkeypatch
):
    monkeypatch.setattr(stream, "MAX_NEW_STRINGS", 0)
    thresholds = list(expected_entities) * 10

    def tag_texts(threshold):
        return list(map(get_entities, tag(strict_nlp, TEXTS * 5, threshold=threshold)))

    with ThreadPoolExecutor(4) as executor:
        actual = list(executor.map(tag_texts, thresholds))
    assert actual == [expected_entities[threshold] * 5 for threshold in thresholds]


def test_threshold_applies_to_every_recognizer():
    nlp = make_random_pipeline(threshold=OWN_THRESHOLD)
    nlp.add_pipe("entity_ruler").add_patterns([{"label": "X", "pattern": "Nobody"}])
    second = make_random_pipeline(seed=1, threshold=OWN_THRESHOLD)
    nlp.add_pipe("crf_ner", name="second", source=second)
    actual = list(map(get_entities, tag(nlp, TEXTS, threshold=0.3)))
    outputs = []
    for thresholds in (0.3, 0.3), (0.3, OWN_THRESHOLD), (OWN_THRESHOLD, 0.3):
        nlp.get_pipe("crf_ner").threshold, nlp.get_pipe("second").threshold = thresholds
        outputs.append(list(map(get_entities, nlp.pipe(TEXTS))))
    assert actual == outputs[0] and actual not in outputs[1:]


@pytest.mark.parametrize("is_first", [True, False])
def test_uncertainty_sampling_uses_every_recognizer(nlp, is_first):
    texts = [
        "Helen Marsh told reporters in London.",
        "Zorb Quux of Wibble met Frobnitz",
        "Frobnitz said it would buy Wibble Quux and Zorb",
        "shares in Quux rose",
    ]
    nlp.get_pipe("crf_ner").threshold = 1.0
    # A tie selects the first text, so the least certain one goes last.
    (expected,) = tag(nlp, texts, least_sure=1, labels="ORG")
    texts.sort(key=expected.text.__eq__)
    # The added component has no selected label, so its uncertainty is zero.
    other = make_random_pipeline(threshold=1.0)
    position = {"first": True} if is_first else {"last": True}
    component = nlp.add_pipe("crf_ner", name="other", source=other, **position)
    (actual,) = tag(nlp, texts, least_sure=1, labels="ORG")
    assert "ORG" not in component.labels
    assert actual.text == expected.text
