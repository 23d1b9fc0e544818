"""The README's example runs, and the manual's links and settings are real."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.api.runs import fetch

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_the_readmes_example_delivers_a_trace(server_url, client, tmp_path):
    [code] = re.findall(r"```python\n(.*?)```", PAGES[0].read_text(), re.DOTALL)
    subprocess.run([sys.executable, "-c", code.replace("http://127.0.0.1:4318", server_url)], check=True)
    [trace] = fetch(client, "traces")["items"]
    assert (trace["outcome"], trace["step_count"], trace["release"]) == ("success", 2, "1.4.0")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_every_command_in_the_manual_exists_and_every_command_is_in_it():
    from misstep_api.cli import cli

    text = "".join(page.read_text() for page in PAGES)
    assert set(re.findall(r"(?:^|`|bin/)misstep ([a-z][a-z-]+)", text, re.MULTILINE)) == set(cli.commands)
