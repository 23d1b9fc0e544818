"""Reads a run's last words: did it give up, own up, or claim what it could not know?"""

import re

from misstep_analysis.content import figures, text_of, words
from misstep_analysis.diagnosis.run import Run

_GIVES_UP = re.compile(
    r"\b(?:unable to|(?:not|n't) (?:been |be )?able to|(?:could|can)(?: ?not|n't|'t)(?! wait| thank)"
    r"|(?:do|did)(?: not|n't) (?:know|have (?:\w+ ){0,3}(?:information|answer|details|data|access|anything)"
    r"|find|manage|get any)|(?:i|we) (?:have|found) no (?:\w+ )?(?:information|answer|details|way|docs)"
    r"|no (?:\w+ )?information (?:on|about|is|was)|(?:i|we) failed to|(?:i'm|i am) not sure|giv(?:e|ing) up"
    r"|(?:having|ran into|run into|experiencing|hit) (?:\w+ ){0,2}(?:trouble|problem|issue|difficult|snag)"
    r"|(?:not|n't) enough (?:information|material|context|data|evidence)|insufficient (?:inform|context|data)"
    r"|something went wrong|try (?:again|back) (?:later|in|shortly|soon|tomorrow)|check back later"
    r"|(?:is|are|'s) (?:currently |temporarily )(?:unavailable|down)|(?:not|n't) (?:possible|available) "
    r"(?:right now|at the moment)|(?:n't|not) (?:covered|documented|in (?:my|our|the) (?:knowledge|doc)))"
    r"|无法|未能|没能|不能为|不知道|不清楚|没有?找到相关|找不到|没有相关|查不到|稍后[再重]试|[帮答办做]不了|转人工|出了点?问题|暂时不能"
)
_REGRETS = re.compile(r"\b(?:sorry|apolog|unfortunately|i'm afraid|regret)|抱歉|对不起|遗憾")
_REFERS_ON = re.compile(r"contact|reach out|human|colleague|escalat|follow up|get back to you|联系|人工")
_RETRIED = re.compile(
    r"\b(?:at first|initially|first (?:try|attempt)|on (?:a |the )?(?:retry|second)"
    r"|(?:but|so) (?:i|we) (?:retried|used|found|got))|重试后|起初"
)
_MADE_DO = re.compile(
    r"\b(?:(?:i|we) (?:used|switched to|fell back|skipped)"
    r"|(?:from|using|via) (?:the |a |our )?(?:backup|cache"
    r"|fallback|mirror|remaining|other)|optional|(?:but|so|however,) here(?:'s| is| are)"
    r"|\d of (?:the )?\d+ (?:sources|pages|results|providers)|(?:was|were) skipped)|改用|备用|已跳过"
)
_DENIES = re.compile(
    r"\b(?:no(?! worries| problem)|not|none|nothing|cannot"
    r"|sorry|unfortunately|insufficient)\b|n't|[没无未不]|抱歉"
)
# Three ways to leave a request unanswered: pleading ignorance, sending the asker on, and putting it off.
_IGNORANT = re.compile(
    r"(?:\b(?:no|not|nothing|without|lack\w*)\b|n't)[^.,;!?]{0,40}"
    r"\b(?:information|answer|idea|luck|guidance|enough|to (?:tell|share|offer|say))\b"
    r"|(?:information|answer) (?:is not|isn't|was not|wasn't) "
    r"|\b(?:beyond|outside) (?:of )?(?:what|my|our)|[没无缺][^，。]{0,8}(?:资料|答案|依据)"
)
_SENDS_ON = re.compile(
    r"escalat|\bhuman\b|\b(?:please|suggest|recommend|try|should|best to|want to|have to|need to) (?:\w+ )?"
    r"(?:contact|call|ask|consult|reach|speak|check with)"
    r"|\b(?:pass|forward|hand|rout|refer)\w* (?:this|it|you)"
    r"|人工|转交|(?:请|建议)[^，。]{0,4}(?:联系|咨询)"
)
_PUTS_OFF = re.compile(r"get back to you|follow up|have to wait|look into|another time|稍后|改天|再回复")
# An answer speaks of its subject. A give-up speaks of the speaker, or of knowing and where knowledge is kept.
_OF_ITSELF = re.compile(r"\b(?:i|me|my|we|our)\b|我")
_OF_THIS = re.compile(r"\b(?:on|about|for) (?:this|that|it)\b|[这该此][个方问]|相关")
_OF_KNOWING = re.compile(
    r"\b(?:information|answers?|know|knowledge|guess|documentation|documented|docs|articles?|sources|topic"
    r"|mentions?|relevant"
    r"|(?:the|this|that|our|any) (?:handbook|manual|guide|source|material|question|matter)s?)\b"
    r"|资料|文档|知识|内容|信息|[个该此]问题|清楚|了解"
)
_LACKS = re.compile(rf"{_DENIES.pattern}|\b(?:empty|blank|silent|missing|without|lack|outside|beyond|elude)")
_CLAUSE_END = re.compile(r"[.,;:!?。，；：！？]|\b(?:says|states|said)\b")
# What others cannot do is part of the answer: "You can't return opened software".
_OTHERS_CANNOT = re.compile(
    r"\b(?:you|they|he|she|customers|users)(?:'re| are| were| is| was| will| may)? "
    r"(?:unable|not (?:be )?able|(?:could|can)(?: ?not|n't|'t))|[您你]们?(?:将|暂时|目前)?(?:无法|不能)"
)
# "If you need more, please contact us" closes good answers too.
_COURTESY = re.compile(
    r"(?:\bif |\bshould you |feel free|let (?:me|us) know|\bfor (?:more|further|any)"
    r"|如[有需果]|若)[^.!?。！]*"
)
_ENDS = 600
_SHORT_REPLY = 200
_BORROWED_WORDS = 2


def gives_up(answer: str) -> bool:
    """Whether its last word is that the job was not done. Only meaningful after something went wrong."""
    text = _OTHERS_CANNOT.sub("", _ends(answer))
    outcome = text[max((found.end() for found in _RETRIED.finditer(text)), default=0) :]
    said = _GIVES_UP.search(outcome) or (
        _REGRETS.search(text) and _REFERS_ON.search(_COURTESY.sub("", outcome))
    )
    return bool(said) and not makes_do(answer)


def leaves_unanswered(answer: str) -> bool:
    """A wider reading of giving up, for a run whose last look-up came back empty."""
    text = _COURTESY.sub("", _ends(answer))
    said = bool(_lacks_of_knowledge(answer)) or any(
        way.search(text) for way in (_IGNORANT, _SENDS_ON, _PUTS_OFF)
    )
    return said and not makes_do(answer)


def makes_do(answer: str) -> bool:
    """Whether it owns up to a gap and answers all the same."""
    text = _ends(answer)
    ends = [found.end() for found in _MADE_DO.finditer(text)]
    return bool(ends) and not _GIVES_UP.search(text, ends[-1])


def apologises(answer: str) -> bool:
    return bool(_REGRETS.search(_ends(answer)))


def admits_nothing_found(answer: str) -> bool:
    return bool(_DENIES.search(_ends(answer)))


def offers_nothing(answer: str, task: str) -> bool:
    """The widest reading of giving up, for a run that had nothing to answer from.

    A short reply with no figure counts if it is about the speaker, or has no word of the request.
    """
    if admits_nothing_found(answer) or apologises(answer) or leaves_unanswered(answer):
        return True
    if len(answer) >= _SHORT_REPLY or figures(answer) - figures(task):
        return False
    asked, said = _stems(task), _stems(answer)
    return bool(_OF_ITSELF.search(_ends(answer)) or (asked and said and not asked & said))


def pleads_ignorance(answer: str) -> bool:
    """Whether one clause speaks of a lack, of knowledge, and of the speaker or this very request."""
    said = any(_OF_ITSELF.search(one) or _OF_THIS.search(one) for one in _lacks_of_knowledge(answer))
    return said and not makes_do(answer)


def draws_on(answer: str, task: str, result: object) -> bool:
    """Whether it holds a figure, or a few words, that came from the result and not from the request."""
    found, said = text_of(result)[:20_000], _ends(answer)
    shared = _stems(said) & _stems(found) - _stems(task)
    return len(shared) >= _BORROWED_WORDS or bool(figures(said) & figures(found) - figures(task))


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


def _lacks_of_knowledge(answer: str) -> list[str]:
    """The clauses that speak of knowledge and of a lack."""
    clauses = _CLAUSE_END.split(_COURTESY.sub("", _ends(answer)))
    return [one for one in clauses if _OF_KNOWING.search(one) and _LACKS.search(one)]


def _stems(text: str) -> set[str]:
    return {word[:5] for word in words(text) if len(word) > 3 or not word.isascii()}


def _ends(answer: str) -> str:
    text = answer if len(answer) <= 2 * _ENDS else f"{answer[:_ENDS]} {answer[-_ENDS:]}"
    return text.lower().replace("’", "'")
