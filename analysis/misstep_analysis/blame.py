"""Tells a call that was refused for its arguments from a tool that is at fault itself."""

from misstep_analysis.content import name_parts, words
from misstep_analysis.faults import EXTERNAL, SELF_EXPLAINING, classify
from misstep_storage.summary import Summary

# Parts of argument names that errors use in their ordinary sense.
_VAGUE = {"id", "name", "number", "total", "type", "value", "is", "of", "to", "for", "in"}


def refusal_class(failure: Summary) -> str | None:
    """The class of the error if a tool turned the call down ("rule" if it is the tool's own), else None."""
    signature = failure.signature
    if not (signature and signature.tool and signature.kind == "tool_error"):
        return None
    fault = classify(signature.error_type, signature.message, signature.status_code)
    return None if fault in EXTERNAL | SELF_EXPLAINING else fault or "rule"


def blamed_arguments(failure: Summary) -> list[str]:
    """The arguments that a refusal is about, best supported first."""
    signature, origin = failure.signature, failure.origin
    if not (signature and origin and refusal_class(failure)):
        return []
    if signature.subject:
        return [signature.subject]
    found = words(origin.text) if origin.arguments else set()
    said = {word.rstrip("s") for word in found}
    codes = {word for word in found if not (word.isalpha() or word.isdigit())}
    support = {}
    for name, value in origin.arguments.items():
        parts = {part.rstrip("s") for part in name_parts(name) if part not in _VAGUE}
        quoted = len(value.encode()) > 3 and value in origin.text
        support[name] = len(parts & said) / max(len(parts), 1) + (
            quoted or bool(codes and codes & words(value))
        )
    best = max(support.values(), default=0)
    return [name for name, amount in support.items() if amount == best > 0]
