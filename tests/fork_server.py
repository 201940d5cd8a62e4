"""Runs `python -m MODULE` in a fork of a process that has imported spaCy and torch.

Those imports take most of a short command's time. The server imports nothing from this
project, so each command still loads the package and its entry points by itself.
"""

import atexit
import gc
import json
import os
import runpy
import signal
import subprocess
import sys
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory

from entry_points import index_entry_points

PRELOADED_MODULES = "spacy.lang.en", "numba", "scipy.linalg", "smart_open"
STREAM_NAMES = "stdin", "stdout", "stderr"
# Environment variables that are read after start-up, and so are set in each fork.
RUNTIME_VARIABLES = "PYTEST_CURRENT_TEST", "SPACY_CONFIG_OVERRIDES"

# The running servers, by their environment variables.
_servers = {}


@atexit.register
def _stop_servers():
    while _servers:
        with _servers.popitem()[1] as server:
            os.killpg(server.pid, signal.SIGKILL)


def _get_server():
    """Return the server for the current environment variables, starting it if needed.

    Python and the preloaded libraries read their variables only at start-up.
    """
    variables = {k: v for k, v in os.environ.items() if k not in RUNTIME_VARIABLES}
    if (key := frozenset(variables.items())) not in _servers:
        _servers[key] = subprocess.Popen(
            [sys.executable, __file__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            encoding="utf-8",
            env=variables,
            process_group=0,
        )
    return _servers[key]


def run_in_fork(module, arguments, timeout, cwd=None):
    """Return the `CompletedProcess` of `python -m module *arguments`, with no input.

    After `timeout` seconds, the command is terminated by SIGALRM.
    """
    server, cwd = _get_server(), os.path.abspath(cwd or ".")
    variables = {k: v for k, v in os.environ.items() if k in RUNTIME_VARIABLES}
    with TemporaryDirectory() as directory:
        paths = [Path(directory, name) for name in STREAM_NAMES]
        request = module, arguments, timeout, cwd, variables, directory
        try:
            print(json.dumps(request), file=server.stdin, flush=True)
            exit_code = int(server.stdout.readline())
        except BaseException:
            # Stop the server, or the next call would read the interrupted command's
            # exit code.
            _stop_servers()
            raise
        stdout, stderr = (path.read_text(encoding="utf-8") for path in paths[1:])
    return subprocess.CompletedProcess([module, *arguments], exit_code, stdout, stderr)


def _fork_for_each_request():
    """Serve requests until stdin closes. Only a child process returns its request."""
    with open(os.dup(0), encoding="utf-8") as requests:
        for line in requests:
            if (child_pid := os.fork()) == 0:
                return json.loads(line)
            print(os.waitstatus_to_exitcode(os.waitpid(child_pid, 0)[1]), flush=True)
    os._exit(0)


def _run_module(module, arguments, timeout, cwd, variables, stream_directory):
    for descriptor, name in enumerate(STREAM_NAMES):
        with Path(stream_directory, name).open("w+b") as file:
            os.dup2(file.fileno(), descriptor)
    signal.alarm(timeout)
    os.chdir(cwd)
    os.environ.update(variables)
    sys.path[0] = cwd
    sys.argv[1:] = arguments
    runpy.run_module(module, run_name="__main__", alter_sys=True)


if __name__ == "__main__":
    for module_name in PRELOADED_MODULES:
        import_module(module_name)
    index_entry_points()
    # Exclude the preloaded objects from garbage collection in the child processes.
    gc.freeze()
    _run_module(*_fork_for_each_request())
