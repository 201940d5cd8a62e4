import gc
import os
from pathlib import Path

import numpy as np
import pytest
import spacy
from entry_points import index_entry_points, write_plugin_shadows
from filelock import FileLock
from helpers import CONFIG, SAMPLE, hide_torch_from_subprocesses, run_python
from random_elmo import write_random_elmo

from spacy_crf_ner.formats.corpus import read_corpus, write_corpus
from spacy_crf_ner.formats.repairs import Repairs
from spacy_crf_ner.formats.vectors import read_vectors

# File patterns that `make test-fast` omits. Matching files run first, in list order, so
# that no slow file starts last. The first two files run concurrently. Only the first
# needs the `model` fixture or the kernels, so that the kernels are compiled once.
SLOW_FILES = [
    "test_spacy_commands.py",
    "formats/test_public_files.py",
    "test_transformers.py",
    "cluster/test_ray*.py",
    "test_docs.py",
    "test_serving.py",
    "test_configs.py",
    "test_nested.py",
    "test_gpu*.py",
    "api/*.py",
    "test_english.py",
    "test_presidio.py",
    "test_multilingual.py",
    "cli/test_failures.py",
    "cli/test_fine_tuning.py",
    "cli/test_tag.py",
    "cli/test_train.py",
    "distillation/test_pseudo_labeling.py",
    "execution/test_unfinished_models.py",
    "formats/test_data_frames.py",
    "jit/test_compiler.py",
    "pipeline/test_text.py",
    "test_tooling.py",
    "training/test_checkpoints.py",
    "training/test_redaction.py",
    "training/test_scripts.py",
]
# `make test-fast` also omits the tests that use one of these fixtures.
SLOW_FIXTURES = {"data", "sentencepiece_checkpoint"}


def pytest_configure(config):
    # Tests run in parallel, so limit OpenMP and OpenBLAS to one thread per subprocess.
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
    index_entry_points()


def pytest_unconfigure(config):
    # In-process commands call `gc.freeze`. Triton reports frozen objects as leaks.
    gc.unfreeze()


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Apply the `slow` marker, and move the slow files to the front."""
    ranks = {path: _get_file_rank(path) for path in {item.path for item in items}}
    items.sort(key=lambda item: ranks[item.path])
    for item in items:
        if ranks[item.path] < len(SLOW_FILES) or SLOW_FIXTURES & set(item.fixturenames):
            item.add_marker(pytest.mark.slow)


def _get_file_rank(path):
    """Return the index of the first pattern in `SLOW_FILES` that `path` matches."""
    matches = [path.match(f"tests/{pattern}") for pattern in SLOW_FILES]
    return [*matches, True].index(True)


@pytest.fixture(scope="session")
def shared_directory(tmp_path_factory):
    """A temporary directory that all xdist workers of this run share."""
    directory = tmp_path_factory.getbasetemp()
    return directory.parent if "PYTEST_XDIST_WORKER" in os.environ else directory


@pytest.fixture(scope="session", autouse=True)
def plugin_shadow_directory(tmp_path_factory):
    """Hides slow spaCy plugins from subprocesses. This process still loads them."""
    write_plugin_shadows(directory := tmp_path_factory.mktemp("plugin-shadows"))
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", str(directory), prepend=os.pathsep)
        # The workers of `multiprocessing` inherit `sys.path`.
        patch.syspath_prepend(directory)
        yield directory


@pytest.fixture(scope="session")
def data():
    if "CRF_NER_DATA" not in os.environ:
        pytest.skip("CRF_NER_DATA is not set to a directory of public corpora")
    return Path(os.environ["CRF_NER_DATA"])


@pytest.fixture(scope="session")
def corpus(tmp_path_factory):
    """The sample corpus, converted to .spacy files."""
    directory = tmp_path_factory.mktemp("corpus")
    for name, path in SAMPLE.items():
        write_corpus(read_corpus(path).docs, directory / f"{name}.spacy")
    return {name: directory / f"{name}.spacy" for name in SAMPLE}


@pytest.fixture(scope="session")
def spacy_train(corpus, tmp_path_factory):
    """A function that runs `spacy train` with dev = train, and returns model-best."""

    def run_training(*overrides, config=CONFIG, **options):
        output = tmp_path_factory.mktemp("training")
        paths = "--paths.train", corpus["train"], "--paths.dev", corpus["train"]
        command = "-m", "spacy", "train", config, "-o", output
        run_python(*command, *paths, *overrides, **options)
        return output / "model-best"

    return run_training


@pytest.fixture(scope="session")
def model(spacy_train, shared_directory):
    """The path of a `bilstm` pipeline overfitted to the sample. Do not modify it."""
    path = shared_directory / "shared-model" / "model-best"
    with FileLock(shared_directory / "model.lock"):
        if not path.exists():
            steps = "--training.max_steps", 600, "--training.eval_frequency", 300
            spacy_train(*steps).parent.rename(path.parent)
    return path


@pytest.fixture
def torch_free_subprocesses(model, tmp_path_factory):
    """Speeds up tests that start many processes. `model` is trained beforehand."""
    with hide_torch_from_subprocesses(tmp_path_factory.mktemp("without-torch")):
        yield


@pytest.fixture
def nlp(model):
    return spacy.load(model)


@pytest.fixture(scope="session")
def vectors_file(tmp_path_factory):
    """Random vectors for the sample's words and for "zanzibar", in lower case."""
    words = SAMPLE["train"].read_text().lower().split() + ["zanzibar"]
    rng = np.random.default_rng(0)
    path = tmp_path_factory.mktemp("vectors") / "glove.txt"
    path.write_text(
        "".join(
            f"{word} {' '.join(f'{x:.4f}' for x in rng.normal(size=20))}\n"
            for word in dict.fromkeys(words)
        )
    )
    return path


@pytest.fixture(scope="session")
def vectors(vectors_file):
    """The path of a blank pipeline with the vectors of `vectors_file`."""
    nlp = spacy.blank("en")
    read_vectors(vectors_file, nlp.vocab, Repairs())
    nlp.to_disk(vectors_file.with_name("pipeline"))
    return vectors_file.with_name("pipeline")


@pytest.fixture(scope="session")
def elmo_files(tmp_path_factory):
    """The paths of a tiny ELMo's options and weights."""
    pytest.importorskip("h5py", reason="h5py needs Python 3.14")
    return write_random_elmo(tmp_path_factory.mktemp("elmo"))
