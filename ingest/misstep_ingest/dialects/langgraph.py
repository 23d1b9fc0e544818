"""LangGraph's run metadata, which each instrumentation passes on under its own prefix."""

from misstep.model import Step
from misstep_ingest.dialects.dialect import Dialect, Fields
from misstep_ingest.values import as_name, structured

_PREFIXES = ("traceloop.association.properties.", "langfuse.observation.metadata.", "langsmith.metadata.")
_NAMES = ("lc_agent_name", "langgraph_node", "ls_integration", "lc_tool_call_id", "thread_id")
_FACTS = ("user_id", "session_id", "prompt_version", "release")
_GRAPHS = ("langgraph", "langchain_create_agent")


def _refine(step: Step, fields: Fields) -> None:
    attributes = step.attributes
    found = structured(attributes.get("metadata"))
    if not isinstance(found, dict):
        # Langfuse writes each value as JSON.
        found = {
            name: value.strip('"')
            for prefix in _PREFIXES
            for name in _NAMES
            if (value := as_name(attributes.get(prefix + name)))
        }
    for fact in _FACTS:
        if fact in found:
            fields.setdefault(fact, found[fact])
    fields.setdefault("session_id", found.get("thread_id"))
    fields.setdefault("call_id", found.get("lc_tool_call_id"))
    agent = found.get("lc_agent_name")
    if agent:
        fields["agent"] = agent
    is_graph = found.get("ls_integration") in _GRAPHS and "langgraph_node" not in found
    if step.kind == "step" and (is_graph or step.name == agent):
        step.kind = "agent"


DIALECT = Dialect(
    markers=("metadata", *(prefix + name for prefix in _PREFIXES for name in _NAMES)),
    refine=_refine,
)
