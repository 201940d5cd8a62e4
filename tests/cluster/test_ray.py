"""End-to-end tests on real Ray nodes, which run in subprocesses on loopback."""

import json
import os
import re
import shutil
import socket
import subprocess
import sys
import time
from importlib.util import find_spec

import psutil
import pytest
import spacy
from helpers import (
    SAMPLE,
    find_page,
    hide_torch_from_subprocesses,
    invoke_cli,
    read_python_examples,
    run_crf_ner,
    run_python,
)

from spacy_crf_ner import tag
from spacy_crf_ner.cli import app
from spacy_crf_ner.formats.corpus import read_corpus
from spacy_crf_ner.tokens.sentences import split_sentences

pytestmark = pytest.mark.skipif(
    not find_spec("ray"), reason="Ray is not installed. It needs Python 3.14."
)

# The head node has 0 CPUs, so all tagging runs on the second node.
CLUSTER_SCRIPT = """
import sys
from spacy_crf_ner.cluster.session import NO_TPU_RESOURCES, import_ray
with import_ray(on_loopback=True):
    from ray.cluster_utils import Cluster
    cluster = Cluster()
    for cpus in 0, 1:
        resources = dict(NO_TPU_RESOURCES)
        cluster.add_node(num_cpus=cpus, resources=resources, include_dashboard=False)
    print(cluster.address, flush=True)
    sys.stdin.read()
    cluster.shutdown()
"""
CUSTOM_JOB_SCRIPT = """
import json, sys
from spacy_crf_ner.cluster.session import connect_to_ray
with connect_to_ray(sys.argv[1], None):
    exec(sys.argv[2])
    # `tag` joins the caller's Ray session, and leaves its settings unchanged.
    from spacy_crf_ner import tag
    tag("english", "in.txt", "out", ray="auto")
    assert ray.is_initialized()
    assert ray.data.DataContext.get_current().print_on_execution_start
    # A threshold that is set after loading reaches the workers.
    from spacy_crf_ner.execution.loading import load_pipeline
    nlp = load_pipeline("my-model")
    checksum = ship(nlp).checksum
    nlp.get_pipe("crf_ner").threshold = 0.75
    assert ship(nlp).checksum != checksum
    assert ship(nlp).load_pipeline().get_pipe("crf_ner").threshold == 0.75
    assert nlp.config["components"]["crf_ner"]["threshold"] == 0
    # Changing the options or the pipeline invalidates every shard.
    import logging, spacy
    logging.basicConfig(level="INFO", stream=sys.stdout)
    tag("english", "in.txt", "out", ray="auto", format="lines")
    tag(spacy.blank("en"), "in.txt", "out", ray="auto", format="lines")
print(json.dumps(rows))
"""
GERMAN_TEXT = (
    "Sie ist mit dem Zug nach London gefahren, und er hat es nicht gewusst. " * 3
)
# A component that kills its process. Every node registers it through an entry point.
FATAL_COMPONENT = """
import os
from spacy.language import Language
@Language.component("fatal")
def exit_on_fatal_text(doc):
    return os._exit(1) if doc.text == "fatal" else doc
"""
# Environment variables that restrict the S3 client to the local test server.
S3_VARIABLES = {
    "AWS_ACCESS_KEY_ID": "test",
    "AWS_SECRET_ACCESS_KEY": "test",
    "AWS_REGION": "us-east-1",
    "AWS_DEFAULT_REGION": "us-east-1",
    "AWS_EC2_METADATA_DISABLED": "true",
}


@pytest.fixture(scope="module")
def environment(model, tmp_path_factory):
    """The environment of every Ray process. `model` is trained before it applies."""
    directory = tmp_path_factory.mktemp("plugin")
    (directory / "fatal.py").write_text(FATAL_COMPONENT)
    (info := directory / "fatal-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: fatal\nVersion: 1\n")
    (info / "entry_points.txt").write_text(
        "[spacy_factories]\nfatal = fatal:exit_on_fatal_text\n"
    )
    # This also puts `directory` on the PYTHONPATH of every node.
    with hide_torch_from_subprocesses(directory), pytest.MonkeyPatch.context() as patch:
        # At Ray's default niceness, concurrent tests would starve the workers of CPU.
        patch.setenv("RAY_worker_niceness", "0")
        for name, value in S3_VARIABLES.items():
            patch.setenv(name, value)
        yield


@pytest.fixture(scope="module")
def cluster(environment):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", CLUSTER_SCRIPT], **pipes) as process:
        yield process.stdout.readline().strip(), psutil.Process(process.pid)


@pytest.fixture
def s3(environment):
    """The file system of an S3 server on loopback, and the URI query to reach it."""
    from moto.server import ThreadedMotoServer
    from pyarrow.fs import FileSystem

    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    endpoint = "endpoint_override={}:{}".format(*server.get_host_and_port())
    options = f"?region=us-east-1&scheme=http&{endpoint}"
    filesystem, _ = FileSystem.from_uri(
        f"s3://texts{options}&allow_bucket_creation=true"
    )
    filesystem.create_dir("texts")
    yield filesystem, options
    server.stop()


def read_documented_command(source_prefix, model, address):
    """Return the arguments of the command in ray.md whose source has this prefix."""
    page = find_page("ray.md").read_text(encoding="utf-8")
    (line,) = re.findall(f"^    crf-ner (tag .* {source_prefix}.*)", page, re.M)
    replacements = {"my-model/model-best": model, "auto": address}
    return [replacements.get(word, word) for word in line.split()]


def make_json_lines(count):
    texts = [s.text for s in split_sentences(read_corpus(SAMPLE["train"]).docs)]
    return [json.dumps({"id": n, "text": texts[n % 114]}) for n in range(count)]


def assert_same_rows(rows, expected):
    confidences, expected_confidences = (
        [entity.pop("confidence") for row in side for entity in row["entities"]]
        for side in (rows, expected)
    )
    assert rows == expected
    pairs = zip(confidences, expected_confidences, strict=True)
    assert max(abs(a - b) for a, b in pairs) < 1e-5


def read_json_rows(*paths):
    return [json.loads(x) for path in paths for x in path.read_bytes().splitlines()]


def list_socket_addresses(root):
    addresses = set()
    for process in root, *root.children(recursive=True):
        try:
            sockets = process.net_connections()
        except psutil.NoSuchProcess:
            continue
        addresses |= {end.ip for s in sockets for end in (s.laddr, s.raddr) if end}
    return {address.removeprefix("::ffff:") for address in addresses}


def test_output_matches_local_tagging_after_a_worker_is_killed(
    cluster, model, tmp_path
):
    address, nodes = cluster
    lines = make_json_lines(20_000)
    lines[7] = "{broken"
    (source := tmp_path / "in").mkdir()
    (source / "a.jsonl").write_text("\n".join(lines))
    (source / "b.csv").write_text(
        'note,text\n"two\nlines",Helen Marsh left\nx,London\n'
    )
    local = run_crf_ner("tag", model, "in", "local.jsonl", cwd=tmp_path, check=False)

    command = "-m", "spacy_crf_ner", "tag", model, "in", "out", "--ray", address
    with subprocess.Popen(
        [sys.executable, *command], cwd=tmp_path, stderr=subprocess.PIPE, text=True
    ) as job:
        while not list(tmp_path.glob("out/.*/*.receipt")):
            assert job.poll() is None, job.stderr.read()
            time.sleep(0.02)
        (worker,) = [
            process
            for process in nodes.children(recursive=True)
            if process.is_running() and "ShardWorker" in "".join(process.cmdline())
        ]
        worker.kill()
        assert not (tmp_path / "out" / "_SUCCESS").exists()
        assert list_socket_addresses(nodes) | list_socket_addresses(
            psutil.Process(job.pid)
        ) == {"127.0.0.1"}
        errors = job.communicate(timeout=300)[1]

    assert job.returncode == local.returncode == 1
    assert set(local.stderr.splitlines()[1:-2]) <= set(errors.splitlines())
    rows = read_json_rows(*sorted(tmp_path.glob("out/*.jsonl")))
    origins = [(row["source_file"], row["source_line"]) for row in rows[-2:]]
    assert origins == [("in/b.csv", 2), ("in/b.csv", 4)]
    assert len(rows) == 20_001
    assert_same_rows(rows, read_json_rows(tmp_path / "local.jsonl"))


def test_killed_job_on_s3_resumes_from_staged_shards(cluster, s3, model, tmp_path):
    from pyarrow.fs import FileSelector, copy_files

    (filesystem, options), (address, nodes) = s3, cluster
    (source := tmp_path / "in").mkdir()
    lines = make_json_lines(20_000)
    (source / "a.jsonl").write_text("\n".join(lines[:15_000]))
    (source / "b.jsonl").write_text("\n".join(lines[15_000:]))
    (source / ".notes.txt").write_text("No data.")
    copy_files(str(source), "texts/corpus", destination_filesystem=filesystem)
    for name in "tagged-000099.jsonl", "_SUCCESS":
        with filesystem.open_output_stream(f"texts/tagged/{name}") as file:
            file.write(b"{}")

    def list_names(directory):
        entries = filesystem.get_file_info(
            FileSelector(directory, allow_not_found=True)
        )
        return sorted(entry.base_name for entry in entries)

    def list_manifests():
        return [
            n
            for n in list_names("texts/tagged/.partial-shards")
            if n.endswith(".receipt")
        ]

    command = ["-m", "spacy_crf_ner", *read_documented_command("s3:", model, address)]
    command[4:6] = [uri + options for uri in command[4:6]]
    with psutil.Popen([sys.executable, *command], stderr=subprocess.DEVNULL) as job:
        while len(list_manifests()) < 5:
            assert job.poll() is None
            time.sleep(0.05)
        assert list_socket_addresses(nodes) | list_socket_addresses(job) == {
            "127.0.0.1"
        }
        job.kill()
    assert list_names("texts/tagged")[1:] == ["_SUCCESS", "tagged-000099.jsonl"]

    reused_count, shard_count = map(
        int, re.findall(r"Reused (\d+) of (\d+)", run_python(*command).stderr)[0]
    )
    assert 5 <= reused_count < shard_count
    expected = [f"tagged-{index:06}.jsonl" for index in range(shard_count)]
    assert list_names("texts/tagged") == ["_SUCCESS", *expected]
    (output := tmp_path / "out").mkdir()
    copy_files("texts/tagged", str(output), source_filesystem=filesystem)
    tag(model, source, tmp_path / "local.jsonl")
    rows = read_json_rows(*(output / name for name in expected))
    for row in rows:
        row["source_file"] = row["source_file"].replace(
            "s3://texts/corpus", str(source)
        )
    assert_same_rows(rows, read_json_rows(tmp_path / "local.jsonl"))


def test_row_that_kills_its_worker_is_reported_and_rerun_reuses_other_shards(
    cluster, tmp_path
):
    config = spacy.blank("en").config
    config["nlp"]["pipeline"] = ["fatal"]
    config["components"]["fatal"] = {"factory": "fatal"}
    spacy.blank("en").to_disk(tmp_path / "model")
    config.to_disk(tmp_path / "model" / "config.cfg")
    lines = [
        f"This line is long enough to make a shard of a thousand. {'x' * 80}"
    ] * 3000
    (source := tmp_path / "in.txt").write_text("\n".join([*lines, "fatal"]))
    uris = [path.as_uri() for path in (source, tmp_path / "out")]
    command = "tag", tmp_path / "model", *uris, "--ray", cluster[0]
    errors = run_crf_ner(*command, check=False).stderr
    assert f"died 3 times while tagging {source}:3001 to {source}:3001" in errors
    assert not list(tmp_path.glob("out/[!.]*"))
    source.write_text("\n".join([*lines, "corrected"]))
    assert "Reused 3 of 4 shards" in run_crf_ner(*command).stderr
    rows = read_json_rows(*sorted(tmp_path.glob("out/*.jsonl")))
    assert [row["source_line"] for row in rows] == list(range(1, 3002))


def test_documented_entity_tagger_example_runs_in_the_callers_session(
    cluster, model, tmp_path
):
    shutil.copytree(model, tmp_path / "my-model" / "model-best")
    (tmp_path / "in.txt").write_text(GERMAN_TEXT)
    (code,) = read_python_examples("ray.md")
    stdout = run_python("-c", CUSTOM_JOB_SCRIPT, cluster[0], code, cwd=tmp_path).stdout
    rows = {row["body"] is None: row for row in json.loads(stdout.splitlines()[-1])}
    assert [entity["label"] for entity in rows[False]["entities"]] == ["PER", "LOC"]
    assert rows[False]["tagging_error"] is rows[True]["entities"] is None
    assert "must be a string" in rows[True]["tagging_error"]
    assert "Device" in stdout and "Reused" not in stdout
    assert stdout.count("Most of the text is not English") == 1
    assert read_json_rows(*tmp_path.glob("out/*.jsonl"))[0]["entities"] == []


def test_local_cluster_replaces_earlier_output_with_parquet_and_shuts_down(
    environment, model, tmp_path
):
    parquet = pytest.importorskip("pyarrow.parquet")
    (source := tmp_path / "corpus").mkdir()
    # Each file becomes one shard, and the column types depend on both shards.
    first = {"text": "Helen Marsh left.", "pad": "x" * 2**17, "n": 1, "big": 2**53 + 1}
    second = {"text": "London", "n": 0.5, "big": 0.5, "late": True}
    for name, row in ("a.jsonl", first), ("b.jsonl", second):
        (source / name).write_text(json.dumps(row))
    (output := tmp_path / "tagged").mkdir()
    (output / "tagged-000007.jsonl").write_text("{}")
    command = read_documented_command("corpus/", model, "local")
    result = run_crf_ner(*command, "--processes", 1, cwd=tmp_path)
    assert "core_worker" not in result.stderr
    summary = json.loads((output / "_SUCCESS").read_text())
    assert summary["rows"] == 2
    assert sorted(os.listdir(output)) == ["_SUCCESS", *summary["shards"]]
    assert summary["shards"] == ["tagged-000000.parquet", "tagged-000001.parquet"]
    columns = parquet.read_table(output).to_pydict()
    assert columns["n"] == [1, 0.5] and columns["late"] == [None, True]
    assert columns["big"] == [str(2**53 + 1), "0.5"]
    assert columns["source_line"] == [1, 1]
    assert columns["entities"][0][0]["text"] == "Helen Marsh"
    raylets = [p for p in psutil.process_iter(["name"]) if p.info["name"] == "raylet"]
    assert all(p.parent().pid != 1 for p in raylets)


def test_unresponsive_address_is_rejected(model, tmp_path):
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        listener.listen()
        address = f"127.0.0.1:{listener.getsockname()[1]}"
        files = SAMPLE["test"], tmp_path / "out"
        result = run_crf_ner("tag", model, *files, "--ray", address, check=False)
    assert f"Error: No Ray cluster responded at {address}" in result.stderr
    assert not files[1].exists()


def test_output_directory_with_unrelated_files_is_rejected(model, tmp_path):
    (tmp_path / "notes.txt").write_text("unrelated")
    with pytest.raises(ValueError, match="contains notes.txt"):
        invoke_cli(app, "tag", model, SAMPLE["test"], tmp_path, "--ray", "local")


def test_uri_requires_ray(model):
    with pytest.raises(ValueError, match="A URI needs `ray`"):
        invoke_cli(app, "tag", model, SAMPLE["test"], "s3://texts/out.jsonl")


def test_document_entities_match_local_tagging(model, cluster, tmp_path):
    (source := tmp_path / "in").mkdir()
    for index, line in enumerate(make_json_lines(20)):
        (source / f"{index}.html").write_text(f"<p>{json.loads(line)['text']}")
    (source / "picture.png").write_bytes(b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR")
    options = "--each", "entity", "--labels", "PER,LOC", "--threshold", 0.5
    outputs = [tmp_path / "local.jsonl"], [tmp_path / "out", "--ray", cluster[0]]
    local, on_ray = (
        run_crf_ner("tag", model, source, *output, *options, check=False).stderr
        for output in outputs
    )
    summary = re.search(r"20 files, 20 texts, \d+ entities, 1 skipped", local)[0]
    assert summary in on_ray and "picture.png: this is a picture" in on_ray
    rows = read_json_rows(*sorted((tmp_path / "out").glob("*.jsonl")))
    expected = read_json_rows(tmp_path / "local.jsonl")
    assert_same_rows([{"entities": rows}], [{"entities": expected}])
