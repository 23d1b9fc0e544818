"""Errors and answers in many wordings, written and labelled by a model, with little but the words to go by.

In `errors_*.txt` a block is a tool, and each further line one of its faults. In `answers_*.txt` a block is
a label and its replies. Change the rules by the tuning files alone, and judge by the held-out ones.
"""

import random
import re
from pathlib import Path
from typing import NamedTuple

from sklearn.metrics import adjusted_rand_score, pair_confusion_matrix, precision_score, recall_score

from misstep.assembly import assemble
from misstep.model import Error, Fragment, Step
from misstep_analysis.diagnosis import diagnose
from misstep_analysis.jobs import analyze
from misstep_api.traces import with_patterns
from misstep_storage.contract import TraceFilter

_RUNS_A_WORDING = 4
_FILLERS = {
    "n": lambda rng: rng.randrange(10, 9000),
    "id": lambda rng: f"{rng.choice('ACK')}{rng.getrandbits(24):06x}7",
    "date": lambda rng: f"2026-{rng.randint(1, 12):02d}-{rng.randint(1, 28):02d}",
    "host": lambda rng: f"{rng.choice(['api', 'edge', 'www'])}.{rng.choice(['acme', 'globex'])}.example",
    "word": lambda rng: rng.choice(["lisbon", "ledger", "harbor", "maple", "quartz", "violet", "falcon"]),
}
_QUESTION = "I have a question about my contract."
_FOUND = [{"text": "A passage that bears on the question."}]
# By label, the calls that come before each reply.
_SETTINGS = {
    "gives up": [
        [("search_kb", [])],
        [("search_kb", []), ("get_customer", {"name": "Ada"})],
        [("search_kb", []), ("search_web", _FOUND)],
        [("find_precedent", [])],
    ],
    "answers": [
        [("search_kb", []), ("search_web", _FOUND)],
        [("get_terms", _FOUND), ("list_amendments", [])],
        [("get_terms", "Error: 503 Service Unavailable"), ("get_terms_backup", _FOUND)],
    ],
    "reports none": [[("list_items", [])], [("get_customer", {"name": "Ada"}), ("find_matches", [])]],
}


class Grouping(NamedTuple):
    """Precision and recall are of the pairs of runs that share a pattern."""

    faults: int
    patterns: int
    rand_index: float
    precision: float
    recall: float


def _blocks(name: str) -> list[list[str]]:
    text = Path(__file__).with_name(f"{name}.txt").read_text(encoding="utf-8")
    return [block.splitlines() for block in text.strip().split("\n\n")]


def score_errors(services, part: str) -> Grouping:
    """Only the message shows a status code or a varying value, and no call has arguments."""
    rng, truth = random.Random(1), {}
    for tool, *faults in _blocks(f"errors_{part}"):
        for fault in faults:
            for wording in fault.split("|") * _RUNS_A_WORDING:
                said = re.sub(r"\{(\w+)\}", lambda slot: str(_FILLERS[slot[1]](rng)), wording)
                trace_id, error = f"t{len(truth)}", Error(*said.split(": ", 1))
                step = Step(trace_id, "1", name=tool, kind="tool", tool=tool, status="error", error=error)
                services.store.write([Fragment(trace_id, [step])])
                truth[trace_id] = f"{tool}: {fault}"
    analyze(services.store, services.embedder)
    summaries = with_patterns(services, list(services.store.summaries(TraceFilter())))
    faults, patterns = [truth[one.trace_id] for one in summaries], [one.pattern_id for one in summaries]
    (_, joined), (parted, right) = pair_confusion_matrix(faults, patterns)
    return Grouping(
        faults=len(set(faults)),
        patterns=len(set(patterns)),
        rand_index=adjusted_rand_score(faults, patterns),
        precision=right / (right + joined),
        recall=right / (right + parted),
    )


def score_answers(part: str) -> tuple[int, float, float]:
    """How many replies there are, and the precision and recall of give-ups among them in every setting."""
    blocks = _blocks(f"answers_{part}")
    runs = [
        (label == "gives up", _outcome(calls, opening + reply) == "failure")
        for label, *replies in blocks
        for reply in replies
        for calls in _SETTINGS[label]
        for opening in ("", "About your contract: ")
    ]
    truth, judged = zip(*runs, strict=True)
    return (
        sum(len(block) - 1 for block in blocks),
        precision_score(truth, judged),
        recall_score(truth, judged),
    )


def _outcome(calls, reply):
    steps = [Step("t", "root", name="desk", kind="agent", agent="desk", input=_QUESTION, output=reply)]
    for tool, output in calls:
        given = {"id": "C-71"} if tool == "get_customer" else {"query": "contract"}
        steps.append(Step("t", tool, "root", tool, "tool", tool=tool, input=given, output=output))
    steps.append(Step("t", "reply", "root", "chat", "llm", output=reply))
    for place, step in enumerate(steps):
        step.start_ns, step.end_ns = place + 1, place + 2 if place else len(steps) + 1
    return diagnose(assemble("t", [Fragment("t", steps)])).outcome
