"""What can be said of each step of any conversation or run, whoever its speakers are."""

import math
import re
from collections import Counter
from dataclasses import dataclass

from misstep_analysis.content import calls_in, figures, overlap, text_of, words
from misstep_analysis.diagnosis import tool_names
from misstep_analysis.diagnosis.run import Node, Run

Features = dict[str, float]

# Each completes "This step ...". The other features describe a step's place or refine one of these.
REASONS = {
    "new_in_answer": "brought in terms that reach the final answer",
    "new_figures_in_answer": "is the first to state figures that reach the final answer",
    "first_to_answer": "is the first to state the final answer",
    "unsupported_figures": "states figures that nothing before it supplied",
    "first_code": "holds the first code",
    "assumes": "assumes or simulates instead of checking",
    "error_next": "is followed at once by an error",
    "first_setback_next": "is where progress stopped",
    "observes": "brings in outside information that the rest relies on",
    "changes_state": "calls a tool that changes something",
    "hands_over": "hands the job over instead of finishing it",
    "unsupported_arguments": "passes arguments that nothing before it supplied",
    "concludes": "draws a conclusion from what was gathered",
    "last_delegate": "is the last work done before the run was called finished",
    "first_turn": "is its agent's first contribution",
    "low_confidence": "reports low confidence",
}

_FENCE = re.compile(r"```[a-z]+\n")
_STATEMENT = re.compile(r"\n(?:import \w+\n|from [\w.]+ import |def \w+\()")
_ASSUMES = words(
    "assume assumed assumes assuming hypothetical hypothetically simulate simulated simulating simulation "
    "placeholder placeholders mock synthetic demonstration guess 假设 模拟"
)
_ERROR = re.compile(r"traceback|exit ?code:? [1-9]|execution failed|error:|exception:|错误[:：]")
_SETBACKS = words(
    "unable couldn didn failed incorrect mistake unfortunately apologies apologize 无法 失败 抱歉"
)
_SETBACK = re.compile(
    r" (?:could not|did not|not (?:yet )?(?:been )?(?:found|able|available|provide)"
    r"|an? (?:issue|error|problem)|no relevant)"
)
_DIRECTS = re.compile(r"\W*(?:please|next speaker|could you|can you|请)")
_CONCLUDES = re.compile(
    r"based on|according to|from the (?:\w+ )?(?:results?|data|information)|here (?:are|is the)|根据"
)
_PROGRAM_OUTPUT = re.compile(r"\W*(?:exit ?code|stdout|stderr|(?:code |execution )?output:|observation:)")
_HEAD = 1000
# Past this many steps, only the opening and the end of a run are read.
_MOST_STEPS = 400


@dataclass(slots=True)
class _Said:
    """One step's output, read once."""

    node: Node
    text: str
    words: set[str]
    figures: set[str]
    error: bool
    setback: bool


def describe_steps(run: Run) -> tuple[str, list[tuple[Node, Features]]]:
    """The run's shape, and the steps that could be blamed (one at least) with their features."""
    nodes = [node for node in run.nodes if not node.children or node.step.kind == "llm" or node.is_call]
    if len(nodes) > _MOST_STEPS:
        nodes = nodes[: _MOST_STEPS // 2] + nodes[-_MOST_STEPS // 2 :]
    said = [_read(node) for node in nodes]
    acting = [at for at, node in enumerate(nodes) if node.step.kind not in ("user", "system")]
    choosing = [at for at in acting if not nodes[at].is_call] or acting or list(range(len(nodes)))
    content = _content_features(run, said)
    shape, places = _places([nodes[at].step.agent for at in choosing])
    rows = [
        content[at] | _action_features(nodes[at]) | _sequel_features(said, at) | place
        for at, place in zip(choosing, places, strict=True)
    ]
    _mark_firsts(rows)
    if shape == "solo" and any(row["changes_state"] or row["hands_over"] for row in rows):
        shape = "acting"
    return shape, [(nodes[at], row) for at, row in zip(choosing, rows, strict=True)]


def is_briefing(run: Run, node: Node) -> bool:
    """Whether it is an opening message that quotes the task, and so has found nothing out itself."""
    context = run.trace.info.context
    task = context.task[:80] if context and context.task else ""
    return bool(task) and node in run.replies[:1] and task in text_of(node.step.output)


def activity(run: Run, node: Node) -> str:
    """What kind of work a reply is, for a run in which no tool says so."""
    said = _read(node)
    text, code, assumes = said.text, _has_code(said.text), not _ASSUMES.isdisjoint(said.words)
    crashed = code and any(_read(later).error for later in run.nodes[node.index + 1 : node.index + 2])
    signs = {
        "setting out the plan": is_briefing(run, node),
        "writing code that fails to run": crashed,
        "writing code on assumed data": code and assumes,
        "writing code with a wrong result": code,
        "reading a source": "://" in text[:600],
        "assuming instead of checking": assumes,
        "drawing a conclusion": _CONCLUDES.search(text, 0, 200),
        "giving instructions": _DIRECTS.match(text),
    }
    return next((name for name, found in signs.items() if found), "replying")


def _has_code(text: str) -> bool:
    return bool(_FENCE.search(text) or _STATEMENT.search(text))


def _places(speakers: list[str | None]) -> tuple[str, list[Features]]:
    """The shape of a run (one agent, a hub with delegates, or peers), and where each turn stands in it."""
    lead, lead_turns = Counter(speakers).most_common(1)[0]
    shape = "solo" if lead_turns == len(speakers) else "hub" if lead_turns > 0.55 * len(speakers) else "peers"
    taken: Counter[str | None] = Counter()
    rows: list[Features] = []
    for place, speaker in enumerate(speakers):
        delegate = shape == "hub" and speaker != lead
        rows.append(
            {
                "position": place / len(speakers),
                "log_position": math.log1p(place) / 3,
                "opening": place == 0,
                "second": place == 1,
                "closing": place == len(speakers) - 1,
                "first_turn": taken[speaker] == 0 and place > 0,
                "coordinates": shape == "hub" and not delegate,
                "delegate": delegate,
                "early_delegate": delegate / (1 + place - taken[lead]),
                "last_delegate": delegate and speakers[place + 1 :].count(lead) == len(speakers) - place - 1,
            }
        )
        taken[speaker] += 1
    return shape, rows


def _read(node: Node) -> _Said:
    arguments = [call.get("arguments") for call in calls_in(node.step.output)]
    whole = f"{node.step.reasoning or ''}{text_of(node.step.output)}{text_of(arguments or None)}"
    text = (whole if len(whole) <= 2 * _HEAD else f"{whole[:_HEAD]} {whole[-_HEAD:]}").lower()
    error = node.failed or text.startswith("error") or bool(_ERROR.search(text, 0, 300))
    found = words(text)
    setback = node.trouble or _SETBACK.search(text, 0, 600) or any(w in text[:600] for w in _SETBACKS & found)
    return _Said(node, text, found, figures(text), error, bool(setback))


def _content_features(run: Run, said: list[_Said]) -> list[Features]:
    """What each step brought in, and how much of that reached the end."""
    context = run.trace.info.context
    given = f"{context.task or ''} {context.instructions or ''}" if context else ""
    known_words, known_figures = words(given), figures(given)
    endings = [one for one in said if one.node.step.kind == "llm" and len(one.text) > 20][-2:]
    last_nodes = [one.node for one in endings]
    final_words = set().union(*(one.words for one in endings)) - known_words
    final_figures = set().union(*(one.figures for one in endings)) - known_figures
    rows = []
    for at, one in enumerate(said):
        new_words, new_figures = one.words - known_words, one.figures - known_figures
        calls = bool(calls_in(one.node.step.output))
        ending = one.node in last_nodes
        rows.append(
            {
                "length": math.log1p(len(one.text)) / 8,
                "brief": len(one.text) < 80 and not calls,
                "novelty": len(new_words) / (len(one.words) + 5),
                "new_in_answer": 0
                if ending
                else math.sqrt(len(new_words & final_words) / (len(final_words) + 1)),
                "new_figures_in_answer": len(new_figures & final_figures) / (len(final_figures) + 1),
                "unsupported_figures": 0 if calls else min(len(new_figures), 5) / 5,
                "unsupported_arguments": calls and bool(new_figures),
                "repeats": _repetition(one, said[max(at - 6, 0) : at]),
                "code": _has_code(one.text),
                "assumes": at > 0 and not _ASSUMES.isdisjoint(one.words),
                "observes": "://" in one.text[:600],
                "directs": bool(_DIRECTS.match(one.text)),
                "asks": "?" in one.text[-150:] or "？" in one.text[-150:],
                "reports_error": one.error,
                "reports_setback": one.setback,
                "program_output": bool(_PROGRAM_OUTPUT.match(one.text)),
                "concludes": bool(_CONCLUDES.search(one.text, 0, 200)),
            }
        )
        known_words |= new_words
        known_figures |= new_figures
    return rows


def _repetition(one: _Said, earlier: list[_Said]) -> float:
    """How like it is to a recent step of about its length."""
    size = len(one.words)
    peers = [other.words for other in earlier if size < 2 * len(other.words) < 4 * size]
    return max([overlap(one.words, other) for other in peers], default=0)


def _action_features(node: Node) -> Features:
    names = [str(call.get("name")) for call in calls_in(node.step.output)]
    hands_over = any(map(tool_names.hands_over, names))
    return {
        "changes_state": any(map(tool_names.writes, names)) and not hands_over,
        "hands_over": hands_over,
        "low_confidence": node.step.confidence is not None and node.step.confidence < 0.5,
    }


def _sequel_features(said: list[_Said], at: int) -> Features:
    following = said[at + 1 : at + 3]
    return {
        "error_next": bool(following) and following[0].error,
        "setback_next": any(one.setback for one in following),
    }


def _mark_firsts(rows: list[Features]) -> None:
    firsts = {
        "code": "first_code",
        "assumes": "first_assumption",
        "error_next": "first_error_next",
        "setback_next": "first_setback_next",
        "observes": "first_observation",
        "changes_state": "first_change",
    }
    for name, first in firsts.items():
        next((row for row in rows if row[name]), {})[first] = 1
    next((row for row in reversed(rows) if row["changes_state"]), {})["last_change"] = 1
    best = max(rows, key=lambda row: row["new_in_answer"] + row["new_figures_in_answer"])
    best["first_to_answer"] = best["new_in_answer"] + best["new_figures_in_answer"] > 0
