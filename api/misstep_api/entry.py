"""The `misstep` command's entry point. A base install has only the SDK, so this imports nothing more."""

import importlib.util
import sys

_SERVER_MODULES = ("click", "rich", "fastapi", "uvicorn", "zstandard", "sklearn", "onnxruntime")


def main() -> None:
    if not all(map(importlib.util.find_spec, _SERVER_MODULES)):
        sys.exit("The misstep command needs the [server] extra. In a clone, run: pip install '.[server]'")
    from misstep_api.cli import cli

    cli(prog_name="misstep")
