"""Reads a run's last words: did it give up, own up, or claim what it could not know?"""

import re

from misstep_analysis.content import figures, text_of
from misstep_analysis.diagnosis.run import Run

_GIVES_UP = re.compile(
    r"\b(?:unable to|(?:not|n't) (?:been |be )?able to|(?:could|can)(?: ?not|n't|'t) (?!wait|thank)\w+"
    r"|(?:do|did)(?: not|n't) (?:know|have (?:\w+ ){0,3}(?:information|answer|details|data|access|anything)"
    r"|find|manage|get any)|(?:i|we) (?:have|found) no (?:\w+ )?(?:information|answer|details|way|docs)"
    r"|no (?:\w+ )?information (?:on|about|is|was)|(?:i|we) failed to|(?:i'm|i am) not sure|giv(?:e|ing) up"
    r"|(?:having|ran into|run into|experiencing|hit) (?:\w+ ){0,2}(?:trouble|problem|issue|difficult|snag)"
    r"|something went wrong|try (?:again|back) (?:later|in|shortly|soon|tomorrow)|check back later"
    r"|(?:is|are|'s) (?:currently |temporarily )(?:unavailable|down)|(?:not|n't) (?:possible|available) "
    r"(?:right now|at the moment)|(?:n't|not) (?:covered|documented|in (?:my|our|the) (?:knowledge|doc)))"
    r"|无法|未能|没能|不能为|不知道|不清楚|没有?找到相关|找不到|没有相关|查不到|稍后[再重]试|[帮答办做]不了|转人工|出了点?问题|暂时不能"
)
_REGRETS = re.compile(r"\b(?:sorry|apolog|unfortunately|i'm afraid|regret)|抱歉|对不起|遗憾")
_REFERS_ON = re.compile(r"contact|reach out|human|colleague|escalat|follow up|get back to you|联系|人工")
_WORKED_AROUND = re.compile(
    r"\b(?:at first|initially|first (?:try|attempt)|(?:i|we) (?:retried|used|switched|fell back|tried again)"
    r"|on (?:a |the )?(?:retry|second)|after (?:a )?retry|(?:from|using|via) (?:the |a |our )?(?:backup|cache"
    r"|fallback|mirror)|optional|without (?:it|them))|重试后|改用|备用"
)
_DENIES = re.compile(
    r"\b(?:no|not|none|nothing|cannot|sorry|unfortunately|insufficient)\b|n't|[没无未不]|抱歉"
)
_ENDS = 600


def gives_up(answer: str) -> bool:
    """Whether it says that the job was not done. Only meaningful after something went wrong."""
    text = _ends(answer)
    return bool(_GIVES_UP.search(text) or (_REGRETS.search(text) and _REFERS_ON.search(text)))


def tells_of_workaround(answer: str) -> bool:
    return bool(_WORKED_AROUND.search(_ends(answer)))


def admits_nothing_found(answer: str) -> bool:
    return bool(_DENIES.search(_ends(answer)))


def unsupported_figures(run: Run) -> set[str]:
    """Numbers in the answer that no person, instruction or tool supplied."""
    claimed = figures(run.answer[:4000])
    context = run.trace.info.context
    sources = [context.task, context.instructions, context.history] if context else []
    for node in run.nodes:
        if node.is_call or node.step.kind in ("user", "system"):
            sources += [node.step.output, node.step.input]
        elif node.parent is None:
            sources.append(node.step.input)
    if run.replies:
        sources.append(run.replies[0].step.input)
    for source in sources:
        if claimed:
            claimed -= figures(text_of(source)[:20_000])
    return claimed


def _ends(answer: str) -> str:
    text = answer if len(answer) <= 2 * _ENDS else f"{answer[:_ENDS]} {answer[-_ENDS:]}"
    return text.lower().replace("’", "'")
