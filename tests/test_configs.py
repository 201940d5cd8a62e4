"""Each config and option overfits 20 sentences. See also test_transformers.py."""

import shutil

import pytest
import spacy
from helpers import (
    CONFIG,
    ROOT,
    SAMPLE,
    compute_f1,
    get_confidences,
    get_entities,
    invoke_cli,
    run_python,
)
from spacy.cli import app as spacy_app

from spacy_crf_ner.formats.corpus import read_corpus, write_corpus
from spacy_crf_ner.layers.tagger import get_head_shim
from spacy_crf_ner.tokens.sentences import copy_to_doc, split_sentences

MODEL = "--components.crf_ner.model"
WORDS = f"{MODEL}.tok2vec"
OPTIMIZER = "--training.optimizer"
CASES = {
    "bilstm": ("bilstm", ""),
    "bilstm_vectors": ("bilstm_vectors", "--paths.vectors {vectors}"),
    "english": ("english", ""),
    "multilingual": ("multilingual", ""),
    "lample": ("lample", ""),
    "lample with vectors": ("lample", "--paths.vectors {vectors}"),
    "elmo": ("elmo", "--paths.elmo_options {options} --paths.elmo_weights {weights}"),
    "trained, pruned vectors": (
        "bilstm_vectors",
        f"--paths.vectors {{vectors}} {WORDS}.train_vectors true "
        f"{WORDS}.prune_vectors 50",
    ),
    "character LSTM": ("bilstm", f"{WORDS}.characters lstm"),
    "no characters": ("bilstm", f"{WORDS}.characters none"),
    "no CRF": ("bilstm", f"{MODEL}.crf false"),
    "depth 0": ("bilstm", f"{MODEL}.depth 0"),
    "depth 2": ("bilstm", f"{MODEL}.depth 2 {MODEL}.width 75"),
    "RAdam": (
        "bilstm",
        f"{OPTIMIZER}.@optimizers RAdam.v1 {OPTIMIZER}.learn_rate.rate 0.1",
    ),
    "SGD": (
        "bilstm",
        f"{OPTIMIZER}.beta1 0.0 {OPTIMIZER}.beta2 0.0 {OPTIMIZER}.L2 0.0 "
        f"{OPTIMIZER}.learn_rate.rate 0.1",
    ),
}


@pytest.fixture(scope="module")
def sentences():
    return list(
        map(copy_to_doc, split_sentences(read_corpus(SAMPLE["train"]).docs)[:20])
    )


def test_config_files_match_the_template(tmp_path):
    run_python(ROOT / "scripts" / "generate_configs.py", tmp_path)
    actual, expected = (
        {path.name: path.read_text(encoding="utf-8") for path in paths}
        for paths in (CONFIG.parent.glob("*.cfg"), tmp_path.iterdir())
    )
    assert actual == expected, "Run: python scripts/generate_configs.py"


def test_every_builtin_config_has_a_test_case():
    builtin_names = {path.stem for path in CONFIG.parent.glob("*.cfg")}
    tested_names = {config for config, _ in CASES.values()}
    assert builtin_names - tested_names == {"transformer", "transformer_bilstm"}


@pytest.mark.parametrize("case", CASES)
def test_config_overfits_and_round_trips(case, sentences, vectors, request, tmp_path):
    write_corpus(sentences, data := tmp_path / "data.spacy")
    (inputs := tmp_path / "inputs").mkdir()
    for path in request.getfixturevalue("elmo_files") if case == "elmo" else ():
        path.copy_into(inputs)
    paths = {path.stem: path for path in inputs.iterdir()}
    paths["vectors"] = shutil.copytree(vectors, inputs / "vectors")
    config, options = CASES[case]
    invoke_cli(
        spacy_app,
        *("train", CONFIG.with_stem(config), "-o", tmp_path),
        *("--paths.train", data, "--paths.dev", data, "--training.dropout", 0.0),
        *("--training.max_steps", 80, "--training.eval_frequency", 80),
        *("--training.batcher.swap", 0.0, "--training.batcher.join", 0.0),
        *("--training.batcher.layouts", 0.0),
        *(word.format(**paths) for word in options.split()),
    )
    shutil.rmtree(inputs)
    nlp = spacy.load(tmp_path / "model-best")
    assert compute_f1(nlp, sentences) == pytest.approx(
        nlp.meta["performance"]["ents_f"]
    )
    assert compute_f1(nlp, sentences) > 0.95
    copy = spacy.util.load_model_from_config(nlp.config).from_bytes(nlp.to_bytes())
    for text in sentences[0].text, "Unseen names, such as Zanzibar, too.":
        assert get_entities(copy(text)) == get_entities(nlp(text))
        assert get_confidences(copy(text)) == pytest.approx(
            get_confidences(nlp(text)), abs=1e-5
        )
    transitions = get_head_shim(nlp.get_pipe("crf_ner").model).module.transitions
    assert transitions.any() == (case != "no CRF")
