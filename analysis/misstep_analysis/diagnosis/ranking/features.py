"""What can be said of each step of any conversation or run, whoever its speakers are."""

import math
from collections import Counter

from misstep_analysis.content import figures, overlap, words
from misstep_analysis.diagnosis import tool_names
from misstep_analysis.diagnosis.ranking.reading import Said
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

# Past this many steps, only the opening and the end of a run are read.
_MOST_STEPS = 400


def describe_steps(run: Run) -> tuple[str, list[tuple[Node, Features]]]:
    """The run's shape, and the steps that could be blamed (one at least) with their features."""
    nodes = [node for node in run.nodes if not node.children or node.step.kind == "llm" or node.is_call]
    if len(nodes) > _MOST_STEPS:
        nodes = nodes[: _MOST_STEPS // 2] + nodes[-_MOST_STEPS // 2 :]
    said = list(map(Said, nodes))
    acting = [at for at, node in enumerate(nodes) if node.step.kind not in ("user", "system")]
    choosing = [at for at in acting if not nodes[at].is_call] or acting or list(range(len(nodes)))
    shape, rows = _places([nodes[at].step.agent for at in choosing])
    _add_content(run, said, dict(zip(choosing, rows, strict=True)))
    _mark_firsts(rows)
    if shape == "solo" and any(row["changes_state"] or row["hands_over"] for row in rows):
        shape = "acting"
    return shape, [(nodes[at], row) for at, row in zip(choosing, rows, strict=True)]


def _places(speakers: list[str | None]) -> tuple[str, list[Features]]:
    """The shape of a run (one agent, a hub with delegates, or peers), and where each turn stands in it."""
    lead, lead_turns = Counter(speakers).most_common(1)[0]
    shape = "solo" if lead_turns == len(speakers) else "hub" if lead_turns > 0.55 * len(speakers) else "peers"
    taken: Counter[str | None] = Counter()
    last_delegate = max((place for place, speaker in enumerate(speakers) if speaker != lead), default=None)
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
                "last_delegate": delegate and place == last_delegate,
            }
        )
        taken[speaker] += 1
    return shape, rows


def _add_content(run: Run, said: list[Said], rows: dict[int, Features]) -> None:
    """What each step brought in, and how much of that reached the end. `rows` is by position in `said`."""
    context = run.trace.info.context
    given = f"{context.task or ''} {context.instructions or ''}" if context else ""
    known_words, known_figures = words(given), figures(given)
    endings = [one for one in said if one.node.step.kind == "llm" and len(one.text) > 20][-2:]
    final_words = set().union(*(one.words for one in endings)) - known_words
    final_figures = set().union(*(one.figures for one in endings)) - known_figures
    for at, one in enumerate(said):
        new_words, new_figures = one.words - known_words, one.figures - known_figures
        known_words |= new_words
        known_figures |= new_figures
        if at not in rows:
            continue
        text, reached = one.text, 0 if one in endings else len(new_words & final_words)
        hands_over = any(map(tool_names.hands_over, one.calls))
        confidence, following = one.node.step.confidence, said[at + 1 : at + 3]
        rows[at] |= {
            "length": math.log1p(len(text)) / 8,
            "brief": len(text) < 80 and not one.calls,
            "novelty": len(new_words) / (len(one.words) + 5),
            "new_in_answer": math.sqrt(reached / (len(final_words) + 1)),
            "new_figures_in_answer": len(new_figures & final_figures) / (len(final_figures) + 1),
            "unsupported_figures": 0 if one.calls else min(len(new_figures), 5) / 5,
            "unsupported_arguments": bool(one.calls and new_figures),
            "repeats": _repetition(one, said[max(at - 6, 0) : at]),
            "code": one.has_code,
            "assumes": at > 0 and one.assumes,
            "observes": one.observes,
            "directs": one.directs,
            "asks": "?" in text[-150:] or "？" in text[-150:],
            "reports_error": one.error,
            "reports_setback": one.setback,
            "program_output": one.is_program_output,
            "concludes": one.concludes,
            "changes_state": any(map(tool_names.writes, one.calls)) and not hands_over,
            "hands_over": hands_over,
            "low_confidence": confidence is not None and confidence < 0.5,
            "error_next": bool(following) and following[0].error,
            "setback_next": bool(following) and (following[0].setback or following[-1].setback),
        }


def _repetition(one: Said, earlier: list[Said]) -> float:
    """How like it is to a recent step of about its length."""
    size = len(one.words)
    best, fewest, most = 0.0, size / 2, size * 2.0
    for other in earlier:
        if fewest < len(other.words) < most and (shared := overlap(one.words, other.words)) > best:
            # Two sets overlap by no more than the ratio of their sizes.
            best, fewest, most = shared, max(fewest, size * shared), min(most, size / shared)
    return best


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
