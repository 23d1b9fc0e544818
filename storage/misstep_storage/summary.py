"""What diagnosis says about one trace, in the form that stores keep and the API returns."""

from msgspec import Struct, field

from misstep.model import Outcome


class Waste(Struct, kw_only=True):
    """What was spent for nothing."""

    tokens: int = 0
    cost_usd: float = 0.0
    seconds: float = 0.0


class Finding(Struct, kw_only=True, omit_defaults=True):
    """Something notable in a run, with the steps that show it."""

    kind: str
    step_ids: list[str]
    message: str
    # For cascades: calls made for each call needed, and what the extra ones cost.
    multiplier: float | None = None
    waste: Waste | None = None


class Suspect(Struct, kw_only=True):
    """A step where the failure may have begun."""

    step_id: str
    agent: str | None
    tool: str | None
    score: float
    reason: str


class Signature(Struct, kw_only=True, omit_defaults=True):
    """The origin of a failure with its variable parts masked. Equal fingerprints are one fault."""

    fingerprint: str
    kind: str
    agent: str | None = None
    tool: str | None = None
    # The name of the step, where it is neither a tool nor a model call.
    step: str | None = None
    error_type: str | None = None
    status_code: int | None = None
    message: str = ""
    # The argument that the message says is missing or wrong.
    subject: str | None = None


class Origin(Struct, kw_only=True, omit_defaults=True):
    """The evidence at the step where a failure began, as it was recorded."""

    step_id: str
    # False where nothing in the trace proves the step guilty, and it is only the best lead.
    certain: bool
    # The error, or else an excerpt of what the step said.
    text: str = ""
    # Long values are cut.
    arguments: dict[str, str] = {}
    # How often the call was made without success.
    attempts: int = 1
    # What the run sought and did not find.
    question: str | None = None
    # The steps from the origin to where the failure showed.
    path: list[str] = []


class Profile(Struct, kw_only=True, omit_defaults=True):
    """What sets a run apart from others, for contrasting failures with successes."""

    commit: str | None = None
    prompt_version: str | None = None
    # The first model that each agent called.
    models: dict[str, str] = {}
    # The first choice made at each decision point.
    decisions: dict[str, str] = {}
    # Agents and tools in order of use, without immediate repeats. Long paths are cut.
    path: list[str] = []
    # The arguments of each tool's first call. Free text and ids stand as "*".
    arguments: dict[str, dict[str, str]] = {}
    attributes: dict[str, str] = {}
    feedback: float | None = None
    business_value: float | None = None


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
    # Why the run has that outcome: a key of `misstep_analysis.diagnosis.outcomes.ENDINGS`.
    ending: str = ""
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
    profile: Profile = field(default_factory=Profile)
    # These two are set for failures and for nothing else.
    signature: Signature | None = None
    origin: Origin | None = None
    # Filled in when the summary is read, since patterns are regrouped after diagnosis.
    pattern_id: str | None = None
