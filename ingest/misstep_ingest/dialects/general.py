"""OpenTelemetry's general attributes, on spans or resources, and Misstep's own."""

from misstep_ingest.dialects.dialect import Dialect

DIALECT = Dialect(
    kind_keys=("misstep.kind",),
    kinds={"decision": "decision"},
    fields={
        "project": ("misstep.project", "service.name"),
        "release": ("misstep.release", "service.version", "release", "app.version"),
        "commit": (
            "misstep.commit",
            "vcs.ref.head.revision",
            "vcs.repository.ref.revision",
            "git.commit.sha",
        ),
        "user_id": ("user.id", "enduser.id", "enduser.pseudo.id", "user_id"),
        "session_id": ("session.id", "session_id"),
        "prompt_version": ("misstep.prompt_version", "prompt.version", "prompt_version"),
        "outcome": ("misstep.outcome",),
        "business_value": ("misstep.business_value",),
        "confidence": ("misstep.confidence",),
        "error_type": ("error.type",),
        "error_message": ("error.message", "exception.message"),
    },
)
