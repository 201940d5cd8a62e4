"""The component under spaCy's own commands, in processes that haven't imported it."""

import json
import re
import shlex
import shutil
import sys
import sysconfig
import venv
import zipfile
from pathlib import Path

import pytest
import spacy
from helpers import (
    CONFIG,
    ROOT,
    SMALL_BATCHES,
    get_confidences,
    get_entities,
    run_python,
)
from weasel.util import load_project_config

from scripts.project import prepare_project, strip_quotes
from spacy_crf_ner import CrfNerError, __version__

TEXT = "Helen Marsh told reporters in London."
EXPECTED_ENTITIES = [("Helen Marsh", "PER"), ("London", "LOC")]


def test_spacy_evaluate_scores_trained_and_calibrated_model(model, corpus, tmp_path):
    for options in [], ["--gold-preproc"]:
        arguments = model, corpus["train"], "-o", tmp_path / "s.json", *options
        run_python("-m", "spacy", "evaluate", *arguments)
        assert json.loads((tmp_path / "s.json").read_text())["ents_f"] > 0.95
    assert spacy.load(model).get_pipe("crf_ner").cfg["temperature"] != 1


def test_bio_scheme_trains_with_labels_from_init_labels(spacy_train, corpus, tmp_path):
    paths = "--paths.train", corpus["train"], "--paths.dev", corpus["dev"]
    run_python("-m", "spacy", "init", "labels", CONFIG, tmp_path, *paths)
    labels = tmp_path / "crf_ner.json"
    assert json.loads(labels.read_text()) == ["LOC", "MISC", "ORG", "PER"]
    labels.write_text('["PER", "EXTRA"]')
    config = spacy.util.load_config(CONFIG)
    reader = {"@readers": "spacy.read_labels.v1", "path": str(labels)}
    config["initialize"]["components"]["crf_ner"] = {"labels": reader}
    config.to_disk(tmp_path / "config.cfg")
    # A run shorter than eval_frequency must not leave step 0 as the best model.
    steps = "--training.max_steps", 300, "--training.eval_frequency", 1000
    options = "--components.crf_ner.scheme", "BIO", SMALL_BATCHES, *steps
    nlp = spacy.load(spacy_train(*options, config=tmp_path / "config.cfg"))
    assert nlp.get_pipe("crf_ner").tags.names[:3] == ["O", "B-PER", "B-EXTRA"]
    assert len(nlp.get_pipe("crf_ner").tags) == 11
    assert get_entities(nlp(TEXT)) == EXPECTED_ENTITIES


def test_training_is_deterministic_across_interpreters(spacy_train):
    steps = "--training.max_steps", 20, "--training.eval_frequency", 20
    # The second run starts a new interpreter, which has a different hash seed.
    interpreters = None, sys.executable
    first, second = (
        spacy_train(*steps, python=python) / "crf_ner" for python in interpreters
    )
    for path in first.iterdir():
        assert path.read_bytes() == (second / path.name).read_bytes()


def test_sourced_frozen_component_annotates_and_is_unchanged(
    spacy_train, model, tmp_path
):
    config = spacy.util.load_config(CONFIG)
    config["nlp"]["pipeline"] = ["old", "crf_ner"]
    config["components"]["old"] = {"source": str(model), "component": "crf_ner"}
    config["training"].update(frozen_components=["old"], annotating_components=["old"])
    config.to_disk(tmp_path / "config.cfg")
    output = spacy_train("--training.max_steps", 5, config=tmp_path / "config.cfg")
    for path in (model / "crf_ner").iterdir():
        assert path.read_bytes() == (output / "old" / path.name).read_bytes()
    assert set(EXPECTED_ENTITIES) <= set(get_entities(spacy.load(output)(TEXT)))


def copy_project(directory):
    ignored = shutil.ignore_patterns("__pycache__")
    for name in "assets", "scripts", "configs", "spacy_crf_ner":
        shutil.copytree(ROOT / name, directory / name, ignore=ignored)
    for name in "project.yml", "setup.cfg", "pyproject.toml", "README.md", "LICENSE":
        shutil.copy(ROOT / name, directory)
    return directory


def copy_kernel_cache(package_directory):
    """Copy the kernels that this run has compiled to another copy of the package.

    Numba checks them against the source. test_serving.py installs without this cache.
    """
    source = ROOT / "spacy_crf_ner"
    for path in source.glob("*/__pycache__/*.nb[ic]"):
        target = package_directory / path.relative_to(source)
        target.parent.mkdir(exist_ok=True)
        path.copy(target)


def get_library_paths():
    return [
        path for path in sys.path if path.endswith(("site-packages", "dist-packages"))
    ]


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    """The path of this project's wheel, which `build` makes from the sdist."""
    source = copy_project(tmp_path_factory.mktemp("source"))
    run_python("-m", "build", "--no-isolation", source)
    (path,) = source.glob("dist/*.whl")
    return path


def test_wheel_built_from_sdist_contains_every_package_file(wheel):
    sources = [*ROOT.glob("spacy_crf_ner/**"), *ROOT.glob("configs/*.cfg")]
    expected = {"spacy_crf_ner/configs/__init__.py"} | {
        re.sub("^configs/", "spacy_crf_ner/configs/", path.relative_to(ROOT).as_posix())
        for path in sources
        if path.is_file() and "__pycache__" not in path.parts
    }
    with zipfile.ZipFile(wheel) as archive:
        actual = {name for name in archive.namelist() if ".dist-info/" not in name}
        # `spacy package` maps imports to requirements through this file.
        top_level = archive.read(f"spacy_crf_ner-{__version__}.dist-info/top_level.txt")
    assert actual == expected
    assert top_level.split() == [b"spacy_crf_ner"]


def test_spacy_info_prints_default_model_meta(tmp_path):
    output = run_python("-m", "spacy", "info", "spacy_crf_ner", cwd=tmp_path).stdout
    assert re.search(r"^name +crf_ner\b", output, re.M)
    assert re.search(r"^lang +en\b", output, re.M)


def test_packaged_pipeline_tags_in_another_environment(
    model, wheel, plugin_shadow_directory, tmp_path, monkeypatch
):
    # The checkout must not be on PYTHONPATH.
    monkeypatch.setenv("PYTHONPATH", str(plugin_shadow_directory))
    run_python(
        "-m", "spacy", "package", model, tmp_path, "--name", "toy", "--build", "none"
    )
    (package,) = tmp_path.glob("en_toy-*")
    assert "spacy-crf-ner" in str(
        json.loads((package / "meta.json").read_text())["requirements"]
    )
    offline = "--no-deps", "--no-index"
    options = *offline, "--no-build-isolation", "-w", tmp_path
    run_python("-m", "pip", "wheel", *options, package)
    shutil.copy(wheel, tmp_path)

    venv.create(tmp_path / "env")
    paths = sysconfig.get_paths(
        "venv", {"base": tmp_path / "env", "platbase": tmp_path / "env"}
    )
    python = Path(paths["scripts"], "python")
    run_python(
        "-m", "pip", "--python", python, "install", *offline, *tmp_path.glob("*.whl")
    )
    # Reuse torch and spaCy. A directory added by a .pth file has no editable installs.
    Path(paths["purelib"], "libraries.pth").write_text("\n".join(get_library_paths()))
    copy_kernel_cache(Path(paths["purelib"], "spacy_crf_ner"))
    script = (
        f"import json, spacy; doc = spacy.load('en_toy')({TEXT!r});"
        "assert spacy.load('spacy_crf_ner')('She flew to Nairobi.').ents;"
        "import spacy_crf_ner; confidences = [e._.confidence for e in doc.ents];"
        "print(json.dumps([spacy_crf_ner.__file__, confidences]))"
    )
    file, confidences = json.loads(
        run_python("-c", script, python=python, cwd=tmp_path).stdout
    )
    assert Path(file).is_relative_to(tmp_path / "env")
    assert confidences == pytest.approx(get_confidences(spacy.load(model)(TEXT))) != []
    config = run_python(
        "-m", "spacy_crf_ner", "config", "bilstm", python=python, cwd=tmp_path
    )
    assert config.stdout == CONFIG.read_text()


def test_project_runs_skips_finished_steps_and_reports_missing_file(
    tmp_path, monkeypatch
):
    overrides = f"--training.max_steps 300 {SMALL_BATCHES}"
    monkeypatch.setenv("SPACY_CONFIG_OVERRIDES", overrides)
    project = copy_project(tmp_path / "my project")
    copy_kernel_cache(project / "spacy_crf_ner")
    run_all = "-m", "spacy", "project", "run", "all", project
    first = run_python(*run_all).stdout
    assert "The English model" in first
    assert "This is a toy" in first and "--vars.train" in first
    assert json.loads((project / "metrics" / "test.json").read_text())["ents_f"] > 0.4
    (install,) = re.findall("^  pip install (.*)", first, re.M)
    pipeline_wheel, package_wheel = (project / name for name in shlex.split(install))
    assert (
        package_wheel.name.startswith(f"spacy_crf_ner-{__version__}-")
        and package_wheel.exists()
    )
    (metadata,) = zipfile.Path(pipeline_wheel).glob("*.dist-info/METADATA")
    assert f"Requires-Dist: spacy-crf-ner>={__version__}\n" in metadata.read_text()
    assert run_python(*run_all).stdout.count("Skipping") == 6
    missing = run_python(*run_all, "--vars.train", "no such.conll", check=False)
    assert missing.returncode and "no such.conll: there is no such" in missing.stderr
    (project / "mine.conll").write_text("Ann B-PER\n")
    mixed = run_python(*run_all, "--vars.train", "mine.conll", check=False)
    assert mixed.returncode and "Set all of" in mixed.stderr


def test_project_accepts_any_existing_file_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path(name := "my\xa0data.conll").touch()
    prepare_project("", "", "", name, name, name)
    assert Path("corpus/config.cfg").read_text() == CONFIG.read_text()
    with pytest.raises(CrfNerError, match="backslash"):
        prepare_project("", "", "", "data\train.conll", name, name)


@pytest.mark.parametrize("value", ["", "my data.conll", r"C:\my data\train.conll"])
def test_project_commands_split_identically_on_windows(value):
    names = "train", "dev", "test", "config", "vectors", "transformer"
    overrides = {f"vars.{name}": value.replace("\\", "\\\\") for name in names}
    project = load_project_config(ROOT, overrides=overrides)
    scripts = [line for command in project["commands"] for line in command["script"]]
    assert shlex.split(scripts[0])[3:] == [value] * len(names)
    for script in scripts:
        arguments = shlex.split(script, posix=False)
        if arguments[1] == "scripts/project.py":
            arguments = list(map(strip_quotes, arguments))
        assert arguments == shlex.split(script)
