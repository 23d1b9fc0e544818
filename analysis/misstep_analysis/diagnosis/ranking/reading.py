"""What one step's words show it to be doing."""

import re

from misstep_analysis.content import calls_in, figures, text_of, words
from misstep_analysis.diagnosis.run import Node, Run

_FENCE = re.compile(r"```[a-z]+\n")
_STATEMENT = re.compile(r"\n(?:import \w+\n|from [\w.]+ import |def \w+\()")
_ASSUMES = words(
    "assume assumed assumes assuming hypothetical hypothetically simulate simulated simulating simulation "
    "placeholder placeholders mock synthetic demonstration guess 假设 模拟"
)
_CRASH = re.compile("ex(?:it ?code:? [1-9]|ecution failed|ception:)")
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


class Said:
    """One step's output, read once. Of a long one, only the start and the end are read."""

    def __init__(self, node: Node) -> None:
        self.node = node
        calls = calls_in(node.step.output)
        # The tools that it asks for.
        self.calls = [str(call.get("name")) for call in calls] if calls else []
        arguments = text_of([call.get("arguments") for call in calls]) if calls else ""
        whole = f"{node.step.reasoning or ''}{text_of(node.step.output)}{arguments}"
        self.text = text = (whole if len(whole) <= 2 * _HEAD else f"{whole[:_HEAD]} {whole[-_HEAD:]}").lower()
        self.words, self.figures, opening = words(text), figures(text), text[:600]
        self.error = node.failed or text.startswith("error") or _reports_error(text[:300])
        regrets = [word for word in _SETBACKS & self.words if word in opening]
        self.setback = bool(node.trouble or regrets or _SETBACK.search(opening))
        self.has_code = bool(_FENCE.search(text) or _STATEMENT.search(text))
        self.assumes = not _ASSUMES.isdisjoint(self.words)
        self.observes = "://" in opening
        self.directs = bool(_DIRECTS.match(text))
        self.concludes = bool(_CONCLUDES.search(text, 0, 200))
        self.is_program_output = bool(_PROGRAM_OUTPUT.match(text))


def _reports_error(text: str) -> bool:
    """Looking for plain text is several times faster than one expression with every sign."""
    return (
        "error:" in text
        or "traceback" in text
        or "错误:" in text
        or "错误：" in text
        or bool(_CRASH.search(text))
    )


def is_briefing(run: Run, node: Node) -> bool:
    """Whether it is an opening message that quotes the task, and so has found nothing out itself."""
    context = run.trace.info.context
    task = context.task[:80] if context and context.task else ""
    return bool(task) and node in run.replies[:1] and task in text_of(node.step.output)


def activity(run: Run, node: Node) -> str:
    """What kind of work a reply is, for a run in which no tool says so."""
    said = Said(node)
    code = said.has_code
    crashed = code and any(Said(later).error for later in run.nodes[node.index + 1 : node.index + 2])
    signs = {
        "setting out the plan": is_briefing(run, node),
        "writing code that fails to run": crashed,
        "writing code on assumed data": code and said.assumes,
        "writing code with a wrong result": code,
        "reading a source": said.observes,
        "assuming instead of checking": said.assumes,
        "drawing a conclusion": said.concludes,
        "giving instructions": said.directs,
    }
    return next((name for name, found in signs.items() if found), "replying")
