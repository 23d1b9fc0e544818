"""What diagnosis says about one trace, in the form that stores keep and the API returns."""

from msgspec import Struct, field

from misstep.model import Outcome


class Waste(Struct, kw_only=True):
    """What was spent for nothing."""

    tokens: int = 0
    cost_usd: float = 0.0
    seconds: float = 0.0


class Finding(Struct, kw_only=True):
    """Something notable in a run, with the steps that show it."""

    kind: str
    step_ids: list[str]
    message: str


class Suspect(Struct, kw_only=True):
    """A step where the failure may have begun."""

    step_id: str
    agent: str | None
    tool: str | None
    score: float
    reason: str


class Signature(Struct, kw_only=True):
    """The origin of a failure with its variable parts masked. Equal fingerprints are one fault."""

    fingerprint: str
    kind: str
    agent: str | None = None
    tool: str | None = None
    error_type: str | None = None
    status_code: int | None = None
    message: str = ""


class ToolCall(Struct, array_like=True):
    """One execution of a tool, for health and route statistics."""

    tool: str
    start_ns: int
    duration_ms: float
    failed: bool


class Summary(Struct, kw_only=True):
    """A pure function of a trace, so it can always be made again."""

    trace_id: str
    outcome: Outcome
    diagnosis_version: int = 0
    name: str = ""
    task: str = ""
    project: str = "default"
    user_id: str | None = None
    session_id: str | None = None
    release: str | None = None
    # 0 where the trace has no times; stores then use the time of arrival.
    start_ns: int = 0
    end_ns: int = 0
    # How many runs this one stands for in counts and rates.
    weight: float = 1.0
    step_count: int = 0
    llm_calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cost_usd: float = 0.0
    waste: Waste = field(default_factory=Waste)
    agents: list[str] = []
    tool_calls: list[ToolCall] = []
    findings: list[Finding] = []
    suspects: list[Suspect] = []
    # Set for failures and for nothing else.
    signature: Signature | None = None
    # Filled in when the summary is read, since patterns are regrouped after diagnosis.
    pattern_id: str | None = None
