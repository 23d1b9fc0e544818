"""Redacts and encodes an item. Nothing reaches the network or the disk except through here."""

import os
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec

from misstep import faults
from misstep.delivery.parcel import PARCEL_BYTES
from misstep.model import Error, Step, TraceInfo, Update
from misstep.redaction import Redactor
from misstep.settings import Settings
from misstep.snapshot import Snapshot

_KEY_BYTES = 32
# Characters for each field of an oversized item. Escaped, a character takes up to six bytes.
_SHORTENED_LIMITS = (PARCEL_BYTES // 8, PARCEL_BYTES // 100)
_TEXT_FIELDS = ("input", "output", "reasoning", "purpose", "interpretation", "attributes")
_SURROGATE = re.compile("[\ud800-\udfff]")
_encode = msgspec.json.Encoder().encode


class Sealer:
    def __init__(self, settings: Settings) -> None:
        self._redactor = None
        if settings["redact"]:
            key = settings["redaction_key"] or host_key(Path(settings["state_dir"]))
            self._redactor = Redactor(
                key.encode() if isinstance(key, str) else key, settings["redaction_rules"]
            )

    def seal(self, item: Step | Update) -> bytes:
        """The item as JSON that fits a parcel. If redaction fails, the content goes and the step stays."""
        try:
            self._redact(item)
            encoded = _encode_any_text(item)
            if len(encoded) <= PARCEL_BYTES:
                return encoded
            if isinstance(item, Step):
                for limit in _SHORTENED_LIMITS:
                    if len(encoded := _encode_any_text(_shorten(item, limit))) <= PARCEL_BYTES:
                        return encoded
        except Exception as error:
            faults.report("Redacting a step's content", error)
        return _encode_any_text(self._without_content(item))

    def _redact(self, item: Step | Update) -> None:
        if self._redactor and isinstance(item, Step):
            self._redactor.step(item)
        elif self._redactor and item.trace:
            self._redactor.info(item.trace)

    def _without_content(self, item: Step | Update) -> Step | Update:
        info = item.trace and TraceInfo(outcome=item.trace.outcome, sample_weight=item.trace.sample_weight)
        if isinstance(item, Update):
            return Update(item.trace_id, item.at_ns, info or TraceInfo())
        bare = Step(item.trace_id, item.step_id, item.parent_step_id, marks=["cut", "skeleton"], trace=info)
        for name in ("kind", "status", "start_ns", "end_ns", "sequence", "usage", "confidence"):
            setattr(bare, name, getattr(item, name))
        with suppress(Exception):
            names = Step("", "", name=item.name[:200], agent=item.agent, tool=item.tool, model=item.model)
            names.error = item.error and Error(item.error.type, status_code=item.error.status_code)
            self._redact(names)
            for name in ("name", "agent", "tool", "model", "error"):
                setattr(bare, name, getattr(names, name))
        return bare


def host_key(state_dir: Path) -> bytes:
    """The key that this host's processes share. Where none can be kept, it lasts as long as the process."""
    path, key = state_dir / "redaction.key", os.urandom(_KEY_BYTES)
    with suppress(OSError):
        if not path.exists():
            state_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
            draft = state_dir / f"{os.urandom(8).hex()}.draft"
            draft.touch(mode=0o600)
            draft.write_bytes(key)
            with suppress(FileExistsError):  # Of several processes that start at once, the first wins.
                path.hardlink_to(draft)
            draft.unlink()
        return path.read_bytes() or key
    return key


def _encode_any_text(item: Step | Update) -> bytes:
    try:
        return _encode(item)
    except UnicodeEncodeError:
        import json

        return _SURROGATE.sub("\ufffd", json.dumps(msgspec.to_builtins(item), ensure_ascii=False)).encode()


def _shorten(step: Step, limit: int) -> Step:
    shortened: dict[str, Any] = {name: Snapshot().take(getattr(step, name), limit) for name in _TEXT_FIELDS}
    if step.trace and step.trace.context:
        step.trace.context.history = Snapshot().take(step.trace.context.history, limit)
    return msgspec.structs.replace(step, marks=sorted({*step.marks, "cut"}), **shortened)
