"""Runs the engine in Presidio's analyzer and anonymizer."""

import pytest
import spacy
from helpers import hide_torch_from_subprocesses, make_random_pipeline, run_python
from spacy.language import Language

import spacy_crf_ner
from spacy_crf_ner import CrfNerError

pytest.importorskip("presidio_analyzer", reason="Presidio needs Python 3.14")

from presidio_analyzer import (  # noqa: E402
    AnalyzerEngine,
    BatchAnalyzerEngine,
    Pattern,
    PatternRecognizer,
)
from presidio_anonymizer import AnonymizerEngine  # noqa: E402

from spacy_crf_ner.presidio import CrfNerNlpEngine  # noqa: E402

TEXT = "Helen Marsh left Microsoft and flew to London."
REDACTED = "<PERSON> left <ORGANIZATION> and flew to <LOCATION>."
WORDS = [f"w{letter}" for letter in "abcdefghij"]
CARD_NUMBER = "4111 1111 1111 1111"


@pytest.fixture(scope="module")
def english():
    return spacy_crf_ner.load()


@pytest.fixture(scope="module")
def analyzer(english):
    return AnalyzerEngine(nlp_engine=CrfNerNlpEngine(english))


def redact_text(analyzer, text, language="en", **options):
    results = analyzer.analyze(text, language, **options)
    return AnonymizerEngine().anonymize(text, results).text


def summarize_results(results):
    return sorted((r.start, r.end, r.entity_type, r.score) for r in results)


def make_ruler_pipeline(labels, lang="en"):
    """Return a pipeline that gives each of `WORDS` the label at its index."""
    nlp = spacy.blank(lang)
    nlp.add_pipe("entity_ruler").add_patterns(
        [{"label": label, "pattern": WORDS[i]} for i, label in enumerate(labels)]
    )
    return nlp


def test_defaults_mask_people_organizations_and_places(analyzer):
    assert redact_text(analyzer, TEXT) == REDACTED


@pytest.mark.parametrize(
    "prefix, expected",
    [("See", 0.05), ("My bank account is", 0.4), ("ACCOUNTS:", 0.4), ("Ba\xadnk", 0.4)],
)
def test_context_word_raises_score(analyzer, prefix, expected):
    (result,) = analyzer.analyze(f"{prefix} 945456787654", "en", ["US_BANK_NUMBER"])
    assert result.score == pytest.approx(expected)


@pytest.mark.parametrize(
    "lang, context_word, text",
    [("en", "policy", "Both policies are 1234"), ("zh", "账号", "我的账号是 1234")],
)
def test_context_word_matches_inflected_or_split_form(lang, context_word, text):
    engine = CrfNerNlpEngine(make_ruler_pipeline(["PER"], lang))
    recognizer = PatternRecognizer(
        "CODE",
        supported_language=lang,
        patterns=[Pattern("code", r"\d{4}", 0.05)],
        context=[context_word],
    )
    analyzer = engine.create_analyzer()
    (result,) = analyzer.analyze(text, lang, ["CODE"], ad_hoc_recognizers=[recognizer])
    assert result.score == pytest.approx(0.4)


def test_scores_without_threshold_are_span_confidences(english):
    analyzer = CrfNerNlpEngine(english, threshold=None).create_analyzer()
    results = summarize_results(analyzer.analyze(TEXT, "en"))
    assert [(start, end, score) for start, end, _, score in results] == [
        (entity.start_char, entity.end_char, entity._.confidence)
        for entity in english(TEXT).ents
    ]


def test_filters_and_overlap_resolution_uncover_no_probable_word():
    nlp = make_random_pipeline(threshold=1.0)
    analyzer, words = CrfNerNlpEngine(nlp).create_analyzer(), TEXT[:-1].split()
    doc = nlp.make_doc(text := " ".join(words))
    candidates = nlp.get_pipe("crf_ner").candidates(doc, 0.0)
    masked_count = 0
    for entities, labels in (None, {"PER", "LOC"}), (["PERSON"], {"PER"}):
        for score_threshold in 0.05, 0.5, 0.9:
            options = {"entities": entities, "score_threshold": score_threshold}
            redacted = redact_text(analyzer, text, **options)
            for token in doc:
                spans = [s for s in candidates if token in s and s.label_ in labels]
                if sum(span._.confidence for span in spans) > score_threshold:
                    assert token.text not in redacted
                    masked_count += 1
    assert masked_count > len(words)


def test_batch_results_equal_single_results(analyzer):
    values = [TEXT, "", " \n", 945456787654, None, f"Card {CARD_NUMBER}"]
    batch = BatchAnalyzerEngine(analyzer).analyze_iterator(iter(values), "en", 4)
    expected = [analyzer.analyze(str(value), "en") for value in values]
    assert list(map(summarize_results, batch)) == list(map(summarize_results, expected))
    ((text, _, context),) = analyzer.nlp_engine.process_batch(
        iter([(TEXT, 7)]), "en", as_tuples=True
    )
    assert (text, context) == (TEXT, 7)


def test_text_above_max_length_keeps_offsets(analyzer, english, monkeypatch):
    monkeypatch.setattr(english, "max_length", 120)
    assert redact_text(analyzer, f"{TEXT}\n\n" * 7) == f"{REDACTED}\n\n" * 7


def test_labels_map_to_presidio_types_and_unknown_labels_are_masked():
    expected = {
        "PER": "<PERSON>",
        "person_actor": "<PERSON>",
        "organization_company": "<ORGANIZATION>",
        "building_hotel": "<LOCATION>",
        "NORP": "<NRP>",
        "PATIENT_ID": "<PATIENT_ID>",
        "MONEY": "<AMOUNT>",
        "DATE": WORDS[7],
        "CARDINAL": WORDS[8],
        "other_disease": WORDS[9],
    }
    overrides = {"MONEY": "AMOUNT", "DATE": None}
    engine = CrfNerNlpEngine(make_ruler_pipeline(expected), entity_types=overrides)
    text = " ; ".join(WORDS)
    assert redact_text(engine.create_analyzer(), text) == " ; ".join(expected.values())


def test_undeclared_label_is_an_error_until_it_is_mapped():
    @Language.component("mark_first_token")
    def mark_first_token(doc):
        doc.ents = [spacy.tokens.Span(doc, 0, 1, "SECRET")]
        return doc

    nlp = spacy.blank("en")
    nlp.add_pipe("mark_first_token")
    with pytest.raises(CrfNerError, match="No component declares the labels SECRET"):
        CrfNerNlpEngine(nlp).process_text("a b", "en")
    with pytest.warns(UserWarning, match="`entity_types` has SECRET"):
        engine = CrfNerNlpEngine(nlp, entity_types={"SECRET": "SECRET"})
    assert redact_text(engine.create_analyzer(), "a b") == "<SECRET> b"


def test_multilingual_pipeline_has_patterns_in_every_language():
    analyzer = CrfNerNlpEngine(make_ruler_pipeline(["PER"], "xx")).create_analyzer()
    for language in "de", "es", "sv":
        redacted = redact_text(
            analyzer, f"wa , a@example.com , {CARD_NUMBER}", language
        )
        assert redacted == "<PERSON> , <EMAIL_ADDRESS> , <CREDIT_CARD>"


def test_multilingual_model_uses_the_rules_of_each_language():
    engine = CrfNerNlpEngine("multilingual", threshold=None)
    text = "L'ami d'Angela Merkel habite à Berlin."
    artifacts = engine.process_text(text, "fr")
    expected = spacy_crf_ner.load("multilingual", lang="fr")(text)
    assert list(map(str, artifacts.tokens)) == list(map(str, expected))
    assert artifacts.scores == pytest.approx([e._.confidence for e in expected.ents])
    assert [entity.label_ for entity in artifacts.entities] == ["PERSON", "LOCATION"]


def test_english_model_warns_about_foreign_text():
    text = "Der Zug ist heute nicht gefahren, weil es in der Nacht geschneit hat. " * 9
    with pytest.warns(UserWarning, match="not English"):
        CrfNerNlpEngine().process_text(text, "en")


def test_invalid_arguments_are_rejected(analyzer, english):
    with pytest.raises(CrfNerError, match="must be one of en, not 'de'"):
        analyzer.nlp_engine.process_text(TEXT, "de")
    with pytest.raises(CrfNerError, match="`threshold` must be above 0"):
        CrfNerNlpEngine(english, threshold=0)
    with pytest.raises(CrfNerError, match="no directory or installed pipeline"):
        CrfNerNlpEngine("en_core_web_missing")


def test_needs_neither_torch_nor_network(tmp_path):
    code = f"""
import sys

def reject_network_access(event, arguments):
    if event in ("socket.getaddrinfo", "socket.connect"):
        sys.exit(event)

sys.addaudithook(reject_network_access)
from spacy_crf_ner.presidio import CrfNerNlpEngine
analyzer = CrfNerNlpEngine().create_analyzer()
results = analyzer.analyze({TEXT + " Write to hm@example.com."!r}, "en")
print(*(result.entity_type for result in results))
"""
    # This shadows transformers, which is absent wherever torch is.
    (tmp_path / "transformers.py").write_text("raise ModuleNotFoundError\n")
    with hide_torch_from_subprocesses(tmp_path), pytest.MonkeyPatch.context() as patch:
        patch.setenv("TLDEXTRACT_CACHE", str(tmp_path / "cache"))
        entity_types = run_python("-c", code).stdout.split()
    assert {"PERSON", "EMAIL_ADDRESS"} <= set(entity_types)
