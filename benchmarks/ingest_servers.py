"""Starts Misstep and MLflow as their users would, on loopback, by default each over an empty SQLite store."""

import contextlib
import os
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import httpx
import psutil

MLFLOW_ENVIRONMENT = Path(__file__).resolve().parent.parent / ".servers" / "mlflow"

_START_SECONDS = 120
_MLFLOW_SETTINGS = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "DO_NOT_TRACK": "1",
    "MLFLOW_MODEL_CATALOG_URI": "",
    "MLFLOW_ENABLE_AI_GATEWAY": "false",
    "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
}


@dataclass
class Server:
    """A running server. `peak_bytes` is the resident memory of it and its children."""

    process: subprocess.Popen[bytes]
    client: httpx.Client
    ready_seconds: float = 0.0
    peak_bytes: int = 0

    def family(self) -> list[psutil.Process]:
        parent = psutil.Process(self.process.pid)
        return [parent, *parent.children(recursive=True)]


def misstep_server(
    folder: Path, settings: dict[str, str] | None = None
) -> contextlib.AbstractContextManager[Server]:
    port = _free_port()
    command = [sys.executable, "-m", "misstep_api", "serve", "--port", str(port)]
    return _running(command, {"MISSTEP_DATA_DIR": str(folder), **(settings or {})}, port, "/healthz", folder)


def mlflow_server(folder: Path) -> contextlib.AbstractContextManager[Server]:
    port = _free_port()
    command = [str(_installed_mlflow()), "server", "--host", "127.0.0.1", "--port", str(port)]
    command += ["--workers", "1", "--backend-store-uri", f"sqlite:///{folder / 'mlflow.db'}"]
    return _running(command, _MLFLOW_SETTINGS, port, "/health", folder)


def _installed_mlflow() -> Path:
    """MLflow pins libraries of its own, so it has its own environment."""
    programs = MLFLOW_ENVIRONMENT / "bin"
    if not (programs / "mlflow").exists():
        print(f"Installing MLflow into {MLFLOW_ENVIRONMENT}", file=sys.stderr)
        subprocess.run([sys.executable, "-m", "venv", MLFLOW_ENVIRONMENT], check=True)
        subprocess.run([programs / "python", "-m", "pip", "install", "--quiet", "mlflow>=3.19"], check=True)
    return programs / "mlflow"


@contextlib.contextmanager
def _running(
    command: Sequence[str], settings: dict[str, str], port: int, health: str, folder: Path
) -> Iterator[Server]:
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("MISSTEP_")}
    with httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=600, trust_env=False) as client:
        began = time.perf_counter()
        quiet = subprocess.DEVNULL
        process = subprocess.Popen(command, env=inherited | settings, cwd=folder, stdout=quiet, stderr=quiet)
        server = Server(process, client)
        try:
            _await_health(server, health)
            server.ready_seconds = time.perf_counter() - began
            threading.Thread(target=_watch_memory, args=(server,), daemon=True).start()
            yield server
        finally:
            children = server.family()[1:] if process.poll() is None else []
            process.terminate()
            process.wait()
            for child in children:
                with contextlib.suppress(psutil.NoSuchProcess):
                    child.terminate()
            psutil.wait_procs(children, timeout=30)


def _await_health(server: Server, path: str) -> None:
    deadline = time.monotonic() + _START_SECONDS
    while server.process.poll() is None and time.monotonic() < deadline:
        with contextlib.suppress(httpx.TransportError):
            if server.client.get(path).is_success:
                return
        time.sleep(0.02)
    raise RuntimeError(f"{server.process.args!r} did not become ready")


def _watch_memory(server: Server) -> None:
    with contextlib.suppress(psutil.NoSuchProcess):
        members = server.family()
        while True:
            server.peak_bytes = max(server.peak_bytes, sum(member.memory_info().rss for member in members))
            time.sleep(0.05)


def _free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])
