"""Tells whether a result was cut off."""

import json
import re
from typing import Any

from misstep.live import current

_CUT = ("length", "max_tokens", "model_context_window_exceeded")
_SIGNS = ("finish_reason", "stop_reason")
_JSON_START = re.compile(r'\s*(?:\[\s*)*(?:\{\s*"|(?<=\[)\s*")')


def is_cut_off(result: Any) -> bool:
    """By what a model's reply or the current step says of itself, or by JSON or a code fence left open."""
    step = current()
    if step is not None and step.data.finish_reason == "length":
        return True
    if isinstance(result, str):
        return _is_left_open(result)
    facts = result if isinstance(result, dict) else getattr(result, "__dict__", {})
    for sign in _SIGNS:
        if isinstance(said := facts.get(sign), str) and said in _CUT:
            return True
    if facts.get("truncated") is True or facts.get("incomplete_details"):
        return True
    choices, metadata = facts.get("choices"), facts.get("response_metadata")
    if isinstance(choices, list) and any(not isinstance(one, str) and is_cut_off(one) for one in choices):
        return True
    return isinstance(metadata, dict) and is_cut_off(metadata)


def _is_left_open(text: str) -> bool:
    if not _JSON_START.match(text):
        return text.count("```") % 2 == 1
    try:
        json.JSONDecoder().raw_decode(text.lstrip())
    except ValueError, RecursionError:
        return True
    return False
