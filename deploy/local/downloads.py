"""Fetches each server once, into `.servers/`."""

import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
CACHE = ROOT / ".servers"


def jars(*coordinates: str) -> Path:
    """A folder of the artifacts (`group:name:version`) and all they need to run."""
    dependencies = "".join(
        "<dependency><groupId>{}</groupId><artifactId>{}</artifactId><version>{}</version></dependency>".format(
            *coordinate.split(":")
        )
        for coordinate in coordinates
    )

    def fetch(folder: Path) -> None:
        (folder / "pom.xml").write_text(
            "<project><modelVersion>4.0.0</modelVersion><groupId>local</groupId><artifactId>server</artifactId>"
            f"<version>1</version><dependencies>{dependencies}</dependencies></project>"
        )
        _maven(folder, "dependency:copy-dependencies", "-DincludeScope=runtime")

    return _cached("-".join(coordinates[0].split(":")[1:]), fetch)


def maven_zip(group: str, name: str, version: str) -> Path:
    def fetch(folder: Path) -> None:
        _maven(folder, "dependency:copy", f"-Dartifact={group}:{name}:{version}:zip")

    return _cached(f"{name}-{version}", fetch) / f"{name}-{version}.zip"


def conda(package: str) -> Path:
    """The prefix of an environment with that conda-forge package."""

    def fetch(folder: Path) -> None:
        _run(
            program("micromamba"),
            "create",
            "-qy",
            "--override-channels",
            "-c",
            "conda-forge",
            "-p",
            folder / "env",
            package,
        )

    return _cached(package.replace("=", "-"), fetch) / "env"


def virtualenv(name: str, *requirements: str) -> Path:
    def fetch(folder: Path) -> None:
        _run(sys.executable, "-m", "venv", folder)
        _run(folder / "bin/python", "-m", "pip", "install", "-q", "--no-compile", *requirements)

    return _cached(name, fetch)


def program(name: str) -> str:
    return shutil.which(name) or sys.exit(f"The local cluster needs `{name}` on the PATH.")


def _cached(name: str, fetch: Callable[[Path], None]) -> Path:
    folder = CACHE / name
    if not (folder / ".complete").exists():
        print(f"fetching {name}", flush=True)
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        fetch(folder)
        (folder / ".complete").touch()
    return folder


def _maven(folder: Path, *arguments: str) -> None:
    _run(program("mvn"), "-q", "-B", *arguments, f"-DoutputDirectory={folder}", cwd=folder)


def _run(*command: str | Path, cwd: Path | None = None) -> None:
    subprocess.run(command, cwd=cwd or tempfile.gettempdir(), check=True)
