"""The running servers: how each was launched, and its process. Kept in `.cluster/stack.json`."""

import contextlib
import os
import secrets
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from pathlib import Path

import msgspec
import psutil
import trustme
from cryptography.hazmat.primitives import serialization
from msgspec import Struct

from deploy.local.downloads import ROOT

STATE = ROOT / ".cluster"
HOST = "127.0.0.1"
WORKERS = ("worker-1", "worker-2")


class Process(Struct):
    command: list[str]
    environment: dict[str, str] = {}
    # Text that the log shows once the server is ready.
    ready: str = ""
    user: str | None = None
    pid: int | None = None
    # Tells this process from a later one that was given the same pid.
    created: float = 0
    log_offset: int = 0


class Stack(Struct):
    # Outside the checkout, since Elasticsearch runs as another user when started by root.
    folder: str
    password: str
    ports: dict[str, int] = {}
    processes: dict[str, Process] = {}
    settings: dict[str, str] = {}

    @classmethod
    def create(cls) -> Stack:
        """An empty stack, with a new password and a certificate for loopback."""
        stack = cls(tempfile.mkdtemp(prefix="misstep-cluster-"), secrets.token_hex(16))
        Path(stack.folder).chmod(0o711)
        tls, authority = stack.directory("tls"), trustme.CA(key_type=trustme.KeyType.RSA)
        certificate = authority.issue_cert(HOST, "localhost", key_type=trustme.KeyType.RSA)
        authority.cert_pem.write_to_path(tls / "ca.pem")
        certificate.cert_chain_pems[0].write_to_path(tls / "public.crt")
        key = serialization.load_pem_private_key(certificate.private_key_pem.bytes(), None)
        # Java reads only PKCS #8.
        (tls / "private.key").write_bytes(
            key.private_bytes(
                serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
            )
        )
        STATE.mkdir(mode=0o700, exist_ok=True)
        stack.save()
        return stack

    @classmethod
    def load(cls) -> Stack | None:
        path = STATE / "stack.json"
        return msgspec.json.decode(path.read_bytes(), type=cls) if path.exists() else None

    def save(self) -> None:
        (STATE / "stack.json").write_bytes(msgspec.json.encode(self))

    def directory(self, name: str) -> Path:
        path = Path(self.folder) / name
        path.mkdir(mode=0o700, exist_ok=True)
        return path

    def port(self, name: str, usual: int = 0) -> int:
        """The server's usual port if that is free, else any."""
        if name not in self.ports:
            try:
                listener = socket.create_server((HOST, usual))
            except OSError:
                listener = socket.create_server((HOST, 0))
            with listener:
                self.ports[name] = listener.getsockname()[1]
        return self.ports[name]

    def start(self, name: str) -> None:
        process = self.processes[name]
        with self.log(name).open("ab") as log:
            process.log_offset = log.tell()
            process.pid = subprocess.Popen(
                process.command,
                env={**os.environ, **process.environment},
                cwd=self.folder,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                user=process.user,
                start_new_session=True,
            ).pid
        process.created = psutil.Process(process.pid).create_time()
        self.save()

    def wait_until_ready(self, name: str, seconds: float = 300) -> None:
        process, deadline = self.processes[name], time.monotonic() + seconds
        while process.ready.encode() not in (log := self.log(name).read_bytes()[process.log_offset :]):
            if time.monotonic() > deadline or not self.running(name):
                raise RuntimeError(f"{name} did not start:\n{log[-3000:].decode(errors='replace')}")
            time.sleep(0.2)

    def running(self, name: str) -> psutil.Process | None:
        process = self.processes[name]
        with contextlib.suppress(psutil.NoSuchProcess):
            found = psutil.Process(process.pid) if process.pid else None
            if found and abs(found.create_time() - process.created) < 2 and found.status() != "zombie":
                return found
        return None

    def stop(self, name: str, how: signal.Signals = signal.SIGTERM) -> None:
        """Signals the server's whole process group, and waits for it to end."""
        if found := self.running(name):
            family = [found, *found.children(recursive=True)]
            os.killpg(found.pid, how)
            deadline = time.monotonic() + 60
            while self.running(name) and time.monotonic() < deadline:
                time.sleep(0.1)
            for member in family:
                with contextlib.suppress(psutil.NoSuchProcess):
                    member.kill()

    def start_workers(self) -> None:
        for name in WORKERS:
            self.start(name)
        for name in WORKERS:
            self.wait_until_ready(name)

    def stop_workers(self) -> None:
        for name in WORKERS:
            self.stop(name)

    def destroy(self) -> None:
        for name in reversed(self.processes):
            self.stop(name, signal.SIGKILL)
        shutil.rmtree(self.folder, ignore_errors=True)
        for name in ("stack.json", "env"):
            (STATE / name).unlink(missing_ok=True)

    def log(self, name: str) -> Path:
        return STATE / f"{name}.log"
