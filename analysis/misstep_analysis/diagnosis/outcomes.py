"""Decides how a run ended. The first rule that fits decides."""

from dataclasses import dataclass

from misstep.model import Outcome, TraceInfo
from misstep_analysis.diagnosis import answers, tool_names
from misstep_analysis.diagnosis.origins import Source, out_of_turns, trace_back
from misstep_analysis.diagnosis.profiles import task_of
from misstep_analysis.diagnosis.repetition import Loop, circling, most_repeated
from misstep_analysis.diagnosis.run import Node, Run
from misstep_analysis.diagnosis.timing import outlives_caller
from misstep_analysis.faults import classify

# Each completes "The run ...".
ENDINGS = {
    "stated": "was given its outcome by a person or a check",
    "paused": "stopped to wait for a person",
    "no_root": "has not reported its end",
    "error": "ended in an error",
    "no_answer": "ran out of turns without an answer",
    "gave_up": "gave up",
    "glossed_over": "answered as if all were well",
    "unmended": "ended with the trouble never made good",
    "unsupported": "answered with figures that nothing it retrieved supports",
    "answered": "finished normally",
}
_LONGEST_LIMIT_NOTICE = 300
_REPEATED = 3
_RESULTS_READ = 10


@dataclass(slots=True)
class Verdict:
    """`source` is set if the trace itself shows where a failure began."""

    outcome: Outcome
    ending: str
    source: Source | None = None


def stated_outcome(info: TraceInfo) -> Outcome | None:
    if info.outcome is None and info.feedback and info.feedback.score is not None:
        return "failure" if info.feedback.score < 0.5 else "success"
    return info.outcome


def judge(run: Run, loops: list[Loop]) -> Verdict:
    stated = stated_outcome(run.trace.info)
    if stated is None:
        return _observe(run, loops)
    if stated == "failure" and (seen := _observe(run, loops)).source:
        return seen
    return Verdict(stated, "stated")


def _observe(run: Run, loops: list[Loop]) -> Verdict:
    top = run.top
    if _is_paused(run):
        return Verdict("paused", "paused")
    if top is None:
        return Verdict("incomplete", "no_root")
    if top.failed or top.step.status == "cancelled":
        return Verdict("failure", "error", trace_back(run, top, loops))
    if _ran_out_of_turns(run, top, loops):
        return Verdict("failure", "no_answer", out_of_turns(run, top, loops))
    stuck = [loop for loop in loops if loop.stuck and loop.nodes[0].step.kind != "llm"]
    if not (run.troubled or stuck):
        return Verdict("success", "answered")
    return _after_trouble(run, top, stuck)


def _after_trouble(run: Run, top: Node, stuck: list[Loop]) -> Verdict:
    """The run finished normally, though not all went well on the way."""
    troubles = [(node, node.trouble) for node in run.troubled if node.trouble and not node.trouble.doubtful]
    broken = [node for node, trouble in troubles if not trouble.cure and trouble.kind != "empty"]
    empty = [node for node, trouble in troubles if not trouble.cure and trouble.kind == "empty"]
    # A call that was put right leaves nothing to give up over, while a stand-in may have fallen short.
    patched = [
        node
        for node, trouble in troubles
        if trouble.cure == "likely"
        and (node.seeks_knowledge if trouble.kind == "empty" else node.failed)
        and trouble.fault not in ("missing", "invalid")
    ]
    answer = run.answer_after(broken[-1]) if broken else run.answer
    gave_up = answers.gives_up(answer)
    made_do = any(not call.trouble for call in run.calls) and answers.makes_do(answer)

    def failure(ending: str, nodes: list[Node]) -> Verdict:
        source = trace_back(run, max(nodes, key=lambda node: (node.step.end_ns, -node.enter)), stuck)
        source.symptom = top
        return Verdict("failure", ending, source)

    if broken and not (made_do and not any(tool_names.writes(node.label) for node in broken)):
        owned_up = gave_up or answers.apologises(answer)
        return failure("gave_up" if owned_up else "glossed_over" if answer else "unmended", broken)
    if stuck and (gave_up or (stuck[0].nodes[-1] in run.calls[-1:] and answers.leaves_unanswered(answer))):
        return Verdict("failure", "gave_up", out_of_turns(run, top, stuck))
    if empty and (gave_up or _ended_empty_handed(run, empty, answer)):
        return failure("gave_up", empty)
    if patched and (gave_up or answers.pleads_ignorance(answer)) and not _was_used(run, patched[-1], answer):
        return failure("gave_up", patched)
    if run.replies and run.replies[-1] in empty and not (top.children and top.step.output):
        return failure("unmended", run.replies[-1:])
    searches = [call for call in run.calls if call.seeks_knowledge]
    if searches and set(searches) <= set(empty):
        if _gave_up_in_the_dark(run, searches[-1], answer) and not made_do:
            return failure("gave_up", searches)
        if answers.unsupported_figures(run):
            return failure("unsupported", searches)
    return Verdict("success", "answered")


def _gave_up_in_the_dark(run: Run, last_search: Node, answer: str) -> bool:
    """Every search for knowledge was empty. The calls after it may still have done the job."""
    later = _sound_calls_after(run, last_search)
    if not later:
        return answers.offers_nothing(answer, task_of(run))
    acted = any(tool_names.writes(call.label) and not tool_names.hands_over(call.label) for call in later)
    return not acted and answers.leaves_unanswered(answer) and not _was_used(run, last_search, answer)


def _was_used(run: Run, trouble: Node, answer: str) -> bool:
    """Whether the answer draws on what some call gave after the trouble."""
    task, later = task_of(run), _sound_calls_after(run, trouble)[-_RESULTS_READ:]
    return any(answers.draws_on(answer, task, call.step.output) for call in later)


def _sound_calls_after(run: Run, node: Node) -> list[Node]:
    return [call for call in run.calls if call.index > node.index and not call.trouble]


def _ended_empty_handed(run: Run, empty: list[Node], answer: str) -> bool:
    """Whether its last look-up found nothing, and it then passed the job on or left it undone."""
    own = [call for call in run.calls if not tool_names.hands_over(call.label)]
    if not own or own[-1] not in empty:
        return False
    return own[-1] is not run.calls[-1] or answers.leaves_unanswered(answer)


def _is_paused(run: Run) -> bool:
    """A model call after the pause means that the run was resumed."""
    last = next((node for node in reversed(run.nodes) if node.step.status == "paused"), None)
    return last is not None and not (run.replies and run.replies[-1].follows(last))


def _ran_out_of_turns(run: Run, top: Node, loops: list[Loop]) -> bool:
    repeats = most_repeated(run)
    if not repeats or any(map(outlives_caller, run.nodes)):
        return False
    if len(run.answer) < _LONGEST_LIMIT_NOTICE and classify(None, run.answer, None) == "turn_limit":
        return True
    if not repeats[-1].is_call:
        return len(repeats) > _REPEATED and not run.troubled and answers.gives_up(run.answer)
    circled = any(
        loop.stuck and loop.nodes[-1] is run.nodes[-1] and len(loop.nodes) > _REPEATED for loop in loops
    )
    if circled and top.children and not top.step.output:
        return True
    # Ending on a tool is normal for some agents; ending on one more round of the same tool is not.
    # The last call that the model asked for may have left no step.
    last_turn = repeats[-1].turn + run.cut_short
    if not last_turn >= len(run.replies) > repeats[0].turn + 1:
        return False
    said = run.answer if top.children and top.step.output else ""
    if said and not answers.admits_nothing_found(said) and not any(loop.stuck for loop in loops):
        return False
    return run.cut_short or (not said and bool(circling(run, loops)))
