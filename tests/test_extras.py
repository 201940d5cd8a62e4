"""Errors for extras whose library has no build for this Python version."""

import sys
from importlib import import_module
from importlib.util import find_spec

import pytest
from helpers import SAMPLE
from random_transformers import write_checkpoint

from spacy_crf_ner import CrfNerError, quantize, tag, train


def run_ray_tagging_job(directory):
    train(
        SAMPLE["train"], directory, config="bilstm", overrides={"training.max_steps": 1}
    )
    tag(directory, SAMPLE["test"], directory / "out", ray="local")


def train_elmo(directory):
    files = {f"paths.elmo_{name}": directory / name for name in ("options", "weights")}
    for path in files.values():
        path.write_text("{}")
    train(SAMPLE["train"], directory / "out", config="elmo", overrides=files)


def quantize_transformer(directory):
    overrides = {"training.max_steps": 1}
    encoder = write_checkpoint(directory / "encoder")
    nlp = train(
        SAMPLE["train"], directory / "out", transformer=encoder, overrides=overrides
    )
    quantize(nlp, directory / "int8")


@pytest.mark.skipif(sys.version_info < (3, 15), reason="This needs Python 3.15")
@pytest.mark.parametrize(
    "library, use_feature",
    [
        ("ray", run_ray_tagging_job),
        ("h5py", train_elmo),
        ("onnxruntime", quantize_transformer),
        ("presidio_analyzer", lambda _: import_module("spacy_crf_ner.presidio")),
    ],
)
def test_error_names_the_required_python_version(library, use_feature, tmp_path):
    assert not find_spec(library), "Remove its python_version marker from setup.cfg."
    with pytest.raises(CrfNerError, match="needs Python 3.14"):
        use_feature(tmp_path)
