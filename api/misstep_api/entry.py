"""The `misstep` command's entry point. A base install has only the SDK, so this imports nothing more."""

import gc
import importlib.util
import io
import sys

_SERVER_MODULES = ("click", "rich", "fastapi", "uvicorn", "zstandard", "sklearn", "onnxruntime")


def main() -> None:
    if not all(map(importlib.util.find_spec, _SERVER_MODULES)):
        sys.exit("The misstep command needs the [server] extra. In a clone, run: pip install '.[server]'")
    tune_interpreter()
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Traces hold any text, and a terminal or pipe may not.
        sys.stdout.reconfigure(errors="replace")
    from misstep_api.cli import cli

    cli(prog_name="misstep")


def tune_interpreter() -> None:
    # Steps are many short-lived objects with no cycles, so frequent collections are wasted.
    gc.set_threshold(100_000, 20, 20)
    # A thread that comes back from SQLite waits this long for the interpreter while another computes.
    sys.setswitchinterval(0.0001)
