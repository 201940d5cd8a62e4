"""The steps of project.yml that take quoted variables or need more than one command."""

import json
import shutil
import subprocess
import sys
from itertools import islice
from operator import itemgetter
from pathlib import Path
from tempfile import TemporaryDirectory

import spacy_crf_ner
from spacy_crf_ner import cli
from spacy_crf_ner.cli.shared import format_command
from spacy_crf_ner.errors import CrfNerError
from spacy_crf_ner.files import validate_output_paths, write_directory_atomically
from spacy_crf_ner.training.builtin_configs import find_config, get_implied_config

MODEL_PATH = Path("training/model-best")
PACKAGE_SOURCES = (
    "spacy_crf_ner",
    "configs",
    "setup.cfg",
    "pyproject.toml",
    "README.md",
    "LICENSE",
)
TOY_NOTICE = """
This is a toy, trained on about a hundred model-labelled sentences. Its scores say
nothing about real text. To train on your own copy of CoNLL-2003, or any such files:

  make run VARS="--vars.train eng.train --vars.dev eng.testa --vars.test eng.testb"
"""


def is_sample_file(file: str) -> bool:
    return Path(file).match("assets/sample-*.conll")


def prepare_project(config: str, vectors: str, transformer: str, *files: str) -> None:
    """Validate the train, dev and test `files`, and write corpus/config.cfg."""
    for file in files:
        if Path(file).exists():
            continue
        if any(character < " " for character in file):
            raise CrfNerError(
                f"{file!r}: spaCy reads a backslash in a variable as an escape. "
                "Write / instead."
            )
        raise CrfNerError(f"{file}: there is no such file or directory.")
    if len(set(map(is_sample_file, files))) > 1:
        raise CrfNerError(
            "Set all of --vars.train, --vars.dev and --vars.test, since an unset one "
            "defaults to the toy sample. With one file, use: crf-ner train FILE OUTPUT"
        )
    output_paths = [*Path("corpus").glob("*.spacy"), *Path("metrics").glob("test.*")]
    validate_output_paths(map(Path, files), output_paths)
    Path("corpus").mkdir(exist_ok=True)
    path = find_config(config or get_implied_config(vectors, transformer) or "bilstm")
    Path("corpus/config.cfg").write_bytes(path.read_bytes())


def run_crf_ner(*arguments: str) -> None:
    sys.argv[1:] = arguments
    cli.main()


def build_wheels() -> None:
    """Build wheels of the trained pipeline and of spacy-crf-ner under packages/."""
    import spacy
    from spacy.cli.package import package as spacy_package

    from spacy_crf_ner.pipeline.requirements import add_package_requirement

    nlp = spacy.load(MODEL_PATH)
    add_package_requirement(nlp)
    output = Path("packages")
    output.mkdir(exist_ok=True)
    package_directory = output / f"{nlp.lang}_crf_ner-0.1.0"
    with (
        TemporaryDirectory() as temporary_directory,
        write_directory_atomically(package_directory / "dist") as dist,
    ):
        meta_path, source_copy = (
            Path(temporary_directory, "meta.json"),
            Path(temporary_directory, "source"),
        )
        meta_path.write_text(json.dumps(nlp.meta))
        spacy_package(
            MODEL_PATH,
            output,
            meta_path,
            name="crf_ner",
            version="0.1.0",
            create_sdist=False,
            force=True,
        )
        # A build in the checkout would include stale files from its build/ directory.
        source_copy.mkdir()
        for source in map(Path, PACKAGE_SOURCES):
            source.copy_into(source_copy)
        # spaCy's own build creates an isolated environment, which needs the network.
        options = ["--quiet", "--no-deps", "--no-build-isolation", "--no-index"]
        subprocess.run(
            [
                sys.executable,
                "-m",
                "pip",
                "wheel",
                *options,
                "-w",
                dist,
                package_directory,
                source_copy,
            ],
            check=True,
        )
    shutil.rmtree(package_directory / "build")
    print("The pipeline needs spacy-crf-ner, which is not on PyPI. Install both with:")
    print(
        " ",
        format_command("pip", "install", *sorted(package_directory.glob("dist/*.whl"))),
    )


def show_predictions(train_file: str) -> None:
    """Print the entities predicted in the first five test sentences that have any."""
    import spacy

    from spacy_crf_ner.cli.tag import show_entities
    from spacy_crf_ner.formats.corpus import read_corpus
    from spacy_crf_ner.tokens.sentences import iter_spans_with_entities

    nlp = spacy.load(MODEL_PATH)
    sentences = iter_spans_with_entities(
        read_corpus(Path("corpus/test.spacy"), nlp).docs, by_sentence=True
    )
    texts = [
        span.text[:300] for span, ents in islice(filter(itemgetter(1), sentences), 5)
    ]
    models = {"The model that was just trained": nlp}
    if nlp.lang == "en":
        models["The English model that comes with the package"] = spacy_crf_ner.load()
    for title, model in models.items():
        print(f"\n{title}:")
        for doc in model.pipe(texts):
            show_entities(doc)
    if is_sample_file(train_file):
        print(TOY_NOTICE)


def strip_quotes(argument: str) -> str:
    """Remove the double quotes that spaCy keeps around an argument on Windows."""
    return argument[1:-1] if argument[:1] == argument[-1:] == '"' else argument


if __name__ == "__main__":
    steps = {
        "prepare": prepare_project,
        "crf-ner": run_crf_ner,
        "package": build_wheels,
        "show": show_predictions,
    }
    try:
        steps[sys.argv[1]](*map(strip_quotes, sys.argv[2:]))
    except CrfNerError as error:
        sys.exit(f"Error: {error}")
