"""What an install outside the checkout gets."""

import subprocess
import sys
import zipfile
from pathlib import Path

import msgspec
import pytest
from hatchling.builders.wheel import WheelBuilder

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def unpacked(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    [wheel] = WheelBuilder(str(ROOT)).build(directory=str(folder), versions=["standard"])
    zipfile.ZipFile(wheel).extractall(folder / "site")
    return folder / "site"


def test_the_wheel_holds_every_file_of_the_five_packages_and_nothing_else(unpacked):
    sources = {
        path.relative_to(package.parent)
        for package in ROOT.glob("*/misstep*/")
        for path in package.rglob("*")
        if path.is_file() and "__pycache__" not in path.parts and not package.parent.name.startswith(".")
    }
    shipped = {path.relative_to(unpacked) for path in unpacked.rglob("*") if path.is_file()}
    assert {path for path in shipped if not path.parts[0].endswith(".dist-info")} == sources
    assert Path("misstep_api/console/static/player.js") in sources


def test_a_base_install_needs_only_msgspec_and_its_command_names_the_extra(unpacked, tmp_path):
    [metadata] = unpacked.glob("*.dist-info/METADATA")
    required = [line for line in metadata.read_text().splitlines() if line.startswith("Requires-Dist")]
    assert [line.split()[1].partition(">")[0] for line in required if "extra ==" not in line] == ["msgspec"]

    (tmp_path / "msgspec").symlink_to(Path(msgspec.__file__).parent)
    code = "import misstep.guards, misstep.testing; print('imported'); import misstep_api.__main__"
    done = subprocess.run(
        [sys.executable, "-S", "-B", "-c", code],
        env={"PYTHONPATH": f"{unpacked}:{tmp_path}"},
        cwd=tmp_path,
        capture_output=True,
        text=True,
        check=False,
    )
    assert (done.returncode, done.stdout) == (1, "imported\n")
    assert "[server]" in done.stderr
