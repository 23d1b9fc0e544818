"""The one trace model, shared by the SDK, the readers, the stores and the analysis.

Content that is `None` is unknown (never captured, or sampled away); `""`, `[]` and `{}` are empty.
Times are nanoseconds since the Unix epoch, and 0 where the source has none.
"""

from typing import Any, Literal

from msgspec import Struct

SCHEMA_VERSION = 1

Outcome = Literal["success", "failure", "paused", "incomplete"]
Status = Literal["ok", "error", "cancelled", "paused"]


class Record(Struct, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    """Base of every part of the model."""

    # `misstep.wire` moves fields that this version does not know here, so that they survive.
    extra: dict[str, Any] | None = None


class Error(Record):
    """What went wrong in a step."""

    type: str = ""
    message: str = ""
    status_code: int | None = None
    stack: str | None = None


class Usage(Record):
    """Tokens of one model call. `input_tokens` includes those read from or written to a cache."""

    input_tokens: int = 0
    output_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    cost_usd: float | None = None


class Option(Record):
    """One branch that a decision weighed."""

    name: str
    score: float | None = None


class Decision(Record):
    """A branch point: what could have been chosen, what was, and why."""

    choice: str
    options: list[Option] = []
    reason: str | None = None


class Event(Record):
    """Something that happened during a step, such as the action of a guard."""

    name: str
    at_ns: int = 0
    attributes: dict[str, Any] = {}


class Context(Record):
    """What the agent knew when the run began."""

    task: str | None = None
    role: str | None = None
    instructions: str | None = None
    tools: list[Any] = []
    history: list[Any] = []


class Feedback(Record):
    """A user's verdict on a run. `score` runs from 0 (bad) to 1 (good)."""

    score: float | None = None
    comment: str | None = None


class TraceInfo(Record):
    """Facts about a whole run. Any step may carry some; `misstep.assembly` merges them."""

    project: str | None = None
    context: Context | None = None
    user_id: str | None = None
    session_id: str | None = None
    release: str | None = None
    commit: str | None = None
    prompt_version: str | None = None
    # Stated by the user, and so never overruled by diagnosis.
    outcome: Outcome | None = None
    feedback: Feedback | None = None
    business_value: float | None = None
    # How many runs this one's full detail stands for. Under tiers every run still leaves a skeleton.
    sample_weight: float | None = None
    # A person's correction of where the failure began.
    origin_step_id: str | None = None
    attributes: dict[str, Any] = {}


class Step(Record):
    """One action of a run.

    `kind` is an open set. Misstep gives meaning to agent, llm, tool, retrieval, decision, handoff,
    user (a person's message), system (instructions) and step (anything else).

    An llm step's `input` is text or a list of messages, and its `output` text or one message. A
    message is `{"role", "content", "name"?, "tool_call_id"?, "tool_calls"?: [{"id", "name",
    "arguments"}]}`. A tool step's `input` is its arguments and its `output` the raw result.
    """

    trace_id: str
    step_id: str
    parent_step_id: str | None = None
    name: str = ""
    kind: str = "step"
    agent: str | None = None
    tool: str | None = None
    model: str | None = None
    status: Status = "ok"
    start_ns: int = 0
    end_ns: int = 0
    # Orders steps whose start times are equal or unknown.
    sequence: int = 0
    input: Any = None
    reasoning: str | None = None
    output: Any = None
    # Why a tool was called, and how its result was read.
    purpose: str | None = None
    interpretation: str | None = None
    error: Error | None = None
    confidence: float | None = None
    decision: Decision | None = None
    usage: Usage | None = None
    # Why the model stopped: stop, length, tool_calls or content_filter.
    finish_reason: str | None = None
    depends_on: list[str] = []
    events: list[Event] = []
    attributes: dict[str, Any] = {}
    # An open set: skeleton (content sampled away), cut (the sender dropped part), orphan (its parent
    # never came), implied (inferred from messages), degraded and incomplete (flagged by a guard).
    marks: list[str] = []
    trace: TraceInfo | None = None


class Update(Record):
    """Facts about a run that arrive apart from its steps. The latest wins, field by field."""

    trace_id: str
    at_ns: int
    trace: TraceInfo


class Fragment(Record):
    """Any part of one trace: the unit that is written, and the form of a native file's record."""

    trace_id: str
    steps: list[Step] = []
    updates: list[Update] = []


class Batch(Record):
    """What the SDK sends, as JSON, to `POST /api/v1/steps` or in a Kafka message."""

    schema_version: int = SCHEMA_VERSION
    steps: list[Step] = []
    updates: list[Update] = []
    # Names one SDK process. `drops` holds its running totals by reason, so a resend counts once.
    sender: str | None = None
    drops: dict[str, int] = {}


class Trace(Record):
    """A run as known so far: merged facts, and each step once, in order of start."""

    trace_id: str
    info: TraceInfo
    steps: list[Step]
