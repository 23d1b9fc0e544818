"""The case file: plain JSON that people read, edit and commit."""

import re
import zlib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct, field

from misstep.model import Context, Error, Outcome
from misstep_storage.contract import BadRequest

FORMAT = 1
SUFFIX = ".misstep.json"

_UNSAFE = re.compile(r"[^\w-]+", re.ASCII)


class Part(Struct, kw_only=True, forbid_unknown_fields=True):
    """A misspelt expectation is refused, since it would check nothing."""


class Call(Part, kw_only=True):
    tool: str
    arguments: dict[str, Any] = {}


class Reply(Call, kw_only=True, omit_defaults=True):
    """What a tool gave. `raises` is set if it raised instead."""

    output: Any = None
    raises: Error | None = None
    seconds: float = 0.0


class Spare(Reply, kw_only=True):
    """A reply from a successful run, for calls that the failed run never made.

    Each argument named in `accepts` must be given, and match that regular expression.
    """

    accepts: dict[str, str] = {}


class Expectation(Part, kw_only=True):
    """Texts are compared without regard to case. An `outcome` of null accepts any."""

    outcome: Outcome | None = "success"
    answer_contains: list[str] = []
    answer_lacks: list[str] = []
    calls: list[str] = []
    # A call matches if it has the tool and every argument given here.
    never_calls: list[Call] = []


class Fault(Part, kw_only=True):
    """What the run failed of, so that a recurrence is told from a new failure."""

    pattern_id: str
    title: str
    kind: str
    tool: str | None = None
    error_class: str | None = None


class Case(Part, kw_only=True):
    """`task` is the request as text, and `input` is what the outermost step was given."""

    format: int = FORMAT
    trace_id: str
    fault: Fault | None = None
    task: str
    input: Any = None
    context: Context | None = None
    expect: Expectation = field(default_factory=Expectation)
    # These run for real.
    live_tools: list[str] = []
    replies: list[Reply] = []
    spares: list[Spare] = []


class _Versioned(Struct):
    format: int = FORMAT


def load_case(path: Path) -> Case:
    try:
        text = path.read_text(encoding="utf-8-sig")
        if (version := msgspec.json.decode(text, type=_Versioned).format) > FORMAT:
            raise ValueError(f"it has format {version}, which needs a newer Misstep")
        case = msgspec.json.decode(text, type=Case)
        for spare in case.spares:
            for pattern in spare.accepts.values():
                re.compile(pattern)
    except (ValueError, msgspec.DecodeError, re.error) as error:
        raise BadRequest(f"{path} is not a valid case: {error}") from None
    return case


def save_cases(cases: Iterable[Case], folder: Path) -> list[Path]:
    """Returns the files written. One that exists may have been edited, and is left alone."""
    folder.mkdir(parents=True, exist_ok=True)
    written = []
    for case in cases:
        path = folder / file_name(case)
        if not path.exists():
            path.write_bytes(file_content(case))
            written.append(path)
    return written


def file_content(case: Case) -> bytes:
    return msgspec.json.format(msgspec.json.encode(case)) + b"\n"


def file_name(case: Case) -> str:
    subject = case.fault and (case.fault.tool or case.fault.kind)
    trace = _UNSAFE.sub("_", case.trace_id[:64])
    # Two ids may differ only in what was left out.
    mark = "" if trace == case.trace_id else f"-{zlib.crc32(case.trace_id.encode()):08x}"
    return f"{_UNSAFE.sub('_', (subject or 'run')[:40])}-{trace}{mark}{SUFFIX}"
