"""Public logs whose failing step is known. Labels are read here, and never by diagnosis."""

import json
import os
from dataclasses import dataclass
from pathlib import Path

import click

from misstep.assembly import assemble
from misstep.model import Fragment, Trace
from misstep_analysis.diagnosis import tool_names
from misstep_ingest.files import ReadOptions, read_paths

TAU_BENCH = "tau-bench/gpt-4o-airline.json"


@dataclass
class Labelled:
    """`step` is the index of the message to blame, and logs of one `task` stay in one fold."""

    source: str
    task: str
    trace: Trace
    step: int
    agent: str | None


def shared_data() -> Path:
    folder = os.environ.get("MISSTEP_SHARED_DATA")
    if not folder:
        click.echo("Skipped: set MISSTEP_SHARED_DATA to the folder of public traces.")
        raise SystemExit(0)
    return Path(folder)


def read_traces(path: Path, **options) -> list[Trace]:
    found = read_paths([path], ReadOptions(**options))
    return [assemble(fragment.trace_id, [fragment]) for fragment in found if isinstance(fragment, Fragment)]


def framework_captures(folder: Path) -> list[tuple[dict, Trace]]:
    """What is true of each run, from the scripted model's and tool's own records, and its trace."""
    captures = []
    for expected in json.loads((folder / "otlp-captures/expected.json").read_text(encoding="utf-8")):
        found = read_paths([folder / "otlp-captures" / expected["file"]], ReadOptions())
        mine = [fragment for fragment in found if fragment.trace_id == expected["trace_id"]]
        captures.append((expected, assemble(expected["trace_id"], mine)))
    return captures


def who_and_when(folder: Path) -> list[Labelled]:
    """Labelled by the annotators of Who&When (Zhang et al., ICML 2025)."""
    logs = []
    for path in sorted(folder.glob("who-and-when/*/*.json")):
        record = json.loads(path.read_text(encoding="utf-8"))
        [trace] = read_traces(path, failed=True)
        step, agent = int(record["mistake_step"]), record["mistake_agent"]
        logs.append(Labelled(path.parent.name, record["question_ID"], trace, step, agent))
    return logs


def tau_bench(folder: Path) -> list[Labelled]:
    """Failed runs, labelled by program with the first change that the task's expected actions lack.

    A run that only left something undone has no such step, and is left out.
    """
    records = json.loads((folder / TAU_BENCH).read_text(encoding="utf-8"))
    logs = []
    for record, trace in zip(records, read_traces(folder / TAU_BENCH, outcome_field="reward"), strict=True):
        expected = [(action["name"], action["kwargs"]) for action in record["info"]["task"]["actions"]]
        wrong = [
            index
            for index, message in enumerate(record["traj"])
            for call in (call["function"] for call in message.get("tool_calls") or [])
            if _is_unexpected(call["name"], json.loads(call["arguments"]), expected)
        ]
        if wrong and not record["reward"]:
            logs.append(Labelled("tau-bench", f"tau-{record['task_id']}", trace, wrong[0], None))
    return logs


def _is_unexpected(name, arguments, expected):
    if tool_names.hands_over(name):
        return all(name != wanted for wanted, _ in expected)
    return tool_names.writes(name) and (name, arguments) not in expected
