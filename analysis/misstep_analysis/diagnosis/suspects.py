"""Ranks the steps that may be to blame for a failure."""

from misstep_analysis.content import calls_in
from misstep_analysis.diagnosis.origins import Source, at_trouble
from misstep_analysis.diagnosis.outcomes import Verdict
from misstep_analysis.diagnosis.ranking import rank
from misstep_analysis.diagnosis.run import Node, Run
from misstep_analysis.diagnosis.signatures import UNEXPLAINED
from misstep_analysis.faults import EXTERNAL
from misstep_storage.summary import Suspect

Lead = tuple[Node, float, str]

_SHOWN = 3


def attribute(run: Run, verdict: Verdict) -> tuple[Source, list[Suspect]]:
    """The source of a failed run, and its suspects, best first."""
    source = verdict.source
    # When a conversation is said to have failed, a refused call is a clue and rarely the whole story.
    conversational = run.flat and run.trace.info.outcome is not None
    external = source and source.node.trouble and source.node.trouble.fault in EXTERNAL
    if source and (external or not conversational):
        leads = _around(run, source)
    else:
        leads = rank(run, _SHOWN)
        if source := source or _refused_call(run):
            leads = _with_source(run, source, leads)
        else:
            source = _unexplained(leads[0][0], leads[0][2])
    corrected = run.by_id.get(run.trace.info.origin_step_id or "")
    if corrected:
        reason = "A person marked this step as the origin."
        leads.insert(0, (corrected, 1.0, reason))
        if corrected is not source.node:
            symptom = source.symptom
            source = (
                at_trouble(run, corrected, symptom) if corrected.trouble else _unexplained(corrected, reason)
            )
        source.certain = True
    leads += [(node, 0.0, "Nothing points to this step.") for node in run.nodes[-_SHOWN:]]
    unique = {node: _suspect(node, score, reason) for node, score, reason in reversed(leads)}
    return source, [unique[node] for node in dict.fromkeys(lead[0] for lead in leads)][:_SHOWN]


def path_of(source: Source) -> list[Node]:
    """From the origin, up through the callers that it brought down, to the symptom."""
    path, node = [source.node], source.node.parent
    while node:
        if node.trouble:
            path.append(node)
        node = node.parent
    return list(dict.fromkeys([*path, source.symptom]))


def _around(run: Run, source: Source) -> list[Lead]:
    """The source, then the step that asked for it, then what else went wrong."""
    origin = source.node
    leads: list[Lead] = [(origin, 0.9, source.reason)]
    if asker := _asker(run, origin):
        leads.append((asker, 0.3, f"This model call came just before {origin.label}, and chose its input."))
    others = [node for node in run.troubled if node is not origin and node.trouble and not node.trouble.cure]
    for node in sorted(others, key=lambda node: (node.holds(origin), node.index))[:_SHOWN]:
        how = "passed the failure on" if node.holds(origin) else "also went wrong"
        leads.append((node, 0.2, f"{node.label} {how}."))
    if origin.parent:
        leads.append((origin.parent, 0.1, f"It called {origin.label}."))
    return leads


def _asker(run: Run, node: Node) -> Node | None:
    """The model call that asked for a tool call."""
    return next((one for one in reversed(run.replies) if node.follows(one)), None) if node.call else None


def _with_source(run: Run, source: Source, ranked: list[Lead]) -> list[Lead]:
    """The ranker blames messages, so the one that made the call stands for it, and is always shown."""
    maker = _asker(run, source.node) or source.node
    made = "" if maker is source.node else f"This step made the call at step {source.node.step.step_id}. "
    source.certain &= ranked[0][0] is maker
    if all(node is not maker for node, _, _ in ranked):
        ranked = [*ranked[: _SHOWN - 1], (maker, 0.0, "")]
    return [(node, score, made + source.reason if node is maker else why) for node, score, why in ranked]


def _refused_call(run: Run) -> Source | None:
    """The first call that a tool refused and the agent then changed. An outage that passed is no lead."""
    for node in run.troubled:
        trouble = node.trouble
        if (
            node.is_call
            and node.failed
            and trouble
            and trouble.cure == "likely"
            and trouble.fault not in EXTERNAL
        ):
            source = at_trouble(run, node, run.top or node)
            source.certain = False
            return source
    return None


def _unexplained(node: Node, reason: str) -> Source:
    return Source(node, UNEXPLAINED, reason, node, certain=False)


def _suspect(node: Node, score: float, reason: str) -> Suspect:
    asked = next((call.get("name") for call in calls_in(node.step.output)), None)
    tool = node.tool or (asked if isinstance(asked, str) else None)
    return Suspect(
        step_id=node.step.step_id, agent=node.step.agent, tool=tool, score=round(score, 3), reason=reason
    )
