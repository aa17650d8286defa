"""A Python that has imported the heavy libraries, and forks for each command and each job.

Importing them takes a job ten times as long as its work on a tiny project does. It has the shared
copy of vidcap too, and imports any other anew. Tests of processes and signals do without this.
"""

import atexit
import gc
import importlib
import json
import os
import pkgutil
import runpy
import select
import signal
import socket
import socketserver
import subprocess
import sys
import tempfile
import traceback
from contextlib import suppress
from functools import cache
from pathlib import Path

KILL = "VIDCAP_TEST_KILL"  # Snakemake and its job die before this many files have been written.
SHARED = "VIDCAP_TEST_SHARED"  # The PYTHONPATH of the copy of vidcap that no test edits.
RENAMES = "renames.txt"  # Where the jobs count them.
_LIBRARIES = (
    "av", "h5py", "pydantic.main", "sacremoses", "scipy.sparse", "snakemake.api", "snakemake.cli",
    "snakemake.workflow", "timm", "torch._dynamo", "torch.utils.tensorboard",
    "transformers.models.auto.modeling_auto", "transformers.models.auto.tokenization_auto",
    "transformers.models.roberta.modeling_roberta", "transformers.models.siglip.modeling_siglip",
    "typer",
)  # fmt: skip


def run(arguments, folder, environment):
    """The exit code and the output of `python *arguments`."""
    with tempfile.NamedTemporaryFile("r") as log:
        code = _ask(_server(), arguments, folder, environment, log.name)
        return code, log.read()


@cache
def _server():
    address = Path(tempfile.mkdtemp(), "socket")
    environment = os.environ | {"HF_HUB_OFFLINE": "1", "CUDA_VISIBLE_DEVICES": ""}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    server = subprocess.Popen([sys.executable, "-P", __file__, address], env=environment, **pipes)
    atexit.register(server.communicate)
    assert server.stdout.readline() == b"ready\n"
    return str(address)


def _ask(address, *request):
    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect(address)
        connection.sendall(json.dumps([*request, os.getpid()], default=str).encode() + b"\n")
        return int(connection.recv(8) or -signal.SIGKILL)


class _Command(socketserver.StreamRequestHandler):
    def handle(self):
        from snakemake.script import PythonScript

        arguments, folder, environment, log, asker = json.loads(self.rfile.readline())
        os.chdir(folder)
        os.environ.clear()
        os.environ.update(environment)
        if environment["PYTHONPATH"] != self.server.shared:
            for name in [name for name in sys.modules if name.partition(".")[0] == "vidcap"]:
                del sys.modules[name]
        sys.path[:0] = environment["PYTHONPATH"].split(os.pathsep)
        sys.dont_write_bytecode = True  # Python misses an edit within a second of the last.
        for stream in (1, 2):
            os.dup2(os.open(log, os.O_WRONLY | os.O_APPEND), stream)

        def execute_script(script, file, edit=False):
            if code := _ask(self.server.server_address, [file], folder, dict(os.environ), log):
                raise subprocess.CalledProcessError(code, file)

        PythonScript.execute_script = execute_script
        if KILL in environment and arguments[0].endswith(".py"):
            _die_with(asker, int(environment[KILL]))
        self.wfile.write(str(_python(arguments)).encode())


def _python(arguments):
    try:
        if arguments[0] == "-m":
            sys.argv = arguments[1:]
            sys.path.insert(0, os.getcwd())
            runpy.run_module(arguments[1], run_name="__main__", alter_sys=True)
        elif arguments[0] == "-c":
            sys.argv = ["-c", *arguments[2:]]
            sys.path.insert(0, "")
            exec(arguments[1], {"__name__": "__main__"})
        else:
            sys.argv = arguments
            runpy.run_path(arguments[0], run_name="__main__")
    except SystemExit as stop:
        if isinstance(stop.code, str):
            print(stop.code, file=sys.stderr)
        return int(bool(stop.code))
    except Exception:
        traceback.print_exc()
        return 1
    finally:
        atexit._run_exitfuncs()
        sys.stdout.flush()
        sys.stderr.flush()
    return 0


def _die_with(snakemake, renames):
    def hook(event, arguments):
        if event == "os.rename":
            with open(RENAMES, "ab") as count:
                count.write(b".")
                if count.tell() == renames:
                    os.kill(snakemake, signal.SIGKILL)
                    os.kill(os.getpid(), signal.SIGKILL)

    sys.addaudithook(hook)


class _Server(socketserver.ForkingMixIn, socketserver.UnixStreamServer):
    timeout, shared = 1, os.environ.get(SHARED)


def _import_vidcap(source):
    sys.path.insert(0, source)
    for module in pkgutil.walk_packages([f"{source}/vidcap"], "vidcap."):
        if module.name.split(".")[1] not in ("__main__", "cli"):  # Those look at the terminal.
            with suppress(ImportError):  # It needs an extra.
                importlib.import_module(module.name)
    kinds = [sys.modules["vidcap.config.base"].Settings]
    for kind in kinds:
        kind.model_rebuild()
        kinds += kind.__subclasses__()
    sys.path.remove(source)


if __name__ == "__main__":
    for library in _LIBRARIES:
        importlib.import_module(library)
    sys.modules["snakemake.cli"].get_argument_parser()  # It loads the plug-ins.
    if _Server.shared:
        _import_vidcap(_Server.shared)
    atexit._clear()
    gc.freeze()
    with _Server(sys.argv[1], _Command) as server:
        print("ready", flush=True)
        while sys.stdin not in select.select([server, sys.stdin], [], [])[0]:  # Until tests end.
            server.handle_request()
            server.collect_children()
    os.unlink(sys.argv[1])
    os.rmdir(os.path.dirname(sys.argv[1]))
