"""MLflow's tracing, exported as OTLP. It writes every value as JSON, even a name."""

from misstep.model import Step
from misstep_ingest.dialects.dialect import Dialect, Fields
from misstep_ingest.usage import make_usage
from misstep_ingest.values import dig, structured

_COUNTS = ("input_tokens", "output_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")


def _refine(step: Step, fields: Fields) -> None:
    for name in ("model", "user_id", "session_id"):
        if name in fields:
            fields[name] = structured(fields[name])
    usage = structured(fields.get("mlflow_usage"))
    step.usage = make_usage(*(dig(usage, count) for count in _COUNTS))


DIALECT = Dialect(
    kind_keys=("mlflow.spanType",),
    kinds={"chat_model": "llm", "parser": "step"},
    fields={
        "input": ("mlflow.spanInputs",),
        "output": ("mlflow.spanOutputs",),
        "model": ("mlflow.llm.model",),
        "mlflow_usage": ("mlflow.chat.tokenUsage",),
    },
    spent=("mlflow.traceRequestId",),
    markers=("mlflow.spanType",),
    refine=_refine,
)
