"""Chat logs: a record that holds a list of messages becomes one trace."""

import hashlib
import json
import re
from collections import Counter, defaultdict
from typing import Any

from misstep.model import Context, Error, Fragment, Step, TraceInfo
from misstep_ingest.messages import Message, from_langchain, is_message, plain_text, read_message
from misstep_ingest.times import to_ns
from misstep_ingest.usage import read_finish_reason, read_usage
from misstep_ingest.values import as_name, as_text, first, structured

_PEOPLE = {"user", "human", "customer"}
_AGENT_NAME = re.compile(r"agent|expert|assistant|terminal|executor|manager|proxy|bot\b", re.IGNORECASE)
# "Planner (thought)" and "Planner (-> Coder)" are one speaker.
_ASIDE = re.compile(r"(?<=\S) \([^()]*\)$")
_TIME_KEYS = ("timestamp", "created_at", "created")
_TASK_KEYS = ("question", "task", "query", "instruction", "goal")
_SOURCE_ID_KEYS = ("id", "trace_id", "run_id", "task_id", "trial")
_FACT_KEYS = ("project", "user_id", "session_id", "release", "commit", "prompt_version")


def find_messages(record: Any) -> list[Any] | None:
    """The record's conversation: itself, `messages`, or else its longest list of messages."""
    if isinstance(record, list):
        return record if any(map(_has_speaker, record[:20])) else None
    if not isinstance(record, dict):
        return None
    lists = [value for value in record.values() if isinstance(value, list) and find_messages(value)]
    named = structured(record.get("messages"))
    if isinstance(named, list) and any(isinstance(item, dict) and "content" in item for item in named):
        return named
    return max(lists, key=len, default=None)


def _has_speaker(item: Any) -> bool:
    return isinstance(item, dict) and is_message(message := from_langchain(item)) and "role" in message


class ChatReader:
    """Reads records. An id follows from a record's content, and from how often that was seen before."""

    def __init__(self) -> None:
        self._seen: Counter[bytes] = Counter()

    def read(self, record: Any, raw_messages: list[Any]) -> Fragment:
        """Raises `ValueError` for a record that holds something other than messages."""
        fields = record if isinstance(record, dict) else {}
        raw_messages = [from_langchain(raw) for raw in raw_messages]
        for index, raw in enumerate(raw_messages):
            if not isinstance(raw, dict) or not raw.keys() & {"role", "name", "type"}:
                raise ValueError(f"message {index} is not an object with a role")
        conversation = _Conversation(
            self._trace_id(fields, raw_messages), raw_messages, as_name(fields.get("model"))
        )
        for index, raw in enumerate(raw_messages):
            conversation.add(index, raw)
        steps = conversation.steps
        if not any(step.start_ns for step in steps):
            steps[0].start_ns = to_ns(first(fields, *_TIME_KEYS))
        _fill_missing_times(steps)
        steps[0].trace = _facts(fields, steps)
        return Fragment(steps[0].trace_id, steps)

    def _trace_id(self, fields: dict[str, Any], raw_messages: list[Any]) -> str:
        others = {
            key: value
            for key, value in fields.items()
            if not (isinstance(value, list) and find_messages(value))
        }
        content = [_with_plain_time(part) for part in (others, *raw_messages)]
        digest = hashlib.sha256(json.dumps(content, sort_keys=True).encode()).digest()[:16]
        self._seen[digest] += 1
        return hashlib.sha256(b"%b%d" % (digest, self._seen[digest])).hexdigest()[:32]


class _Conversation:
    """Turns messages into steps, pairing each tool result with its call."""

    def __init__(self, trace_id: str, raw_messages: list[Any], model: str | None) -> None:
        self.steps: list[Step] = []
        self._trace_id = trace_id
        self._model = model
        self._agents = _agents_speaking_as_user(raw_messages)
        self._open_calls = _OpenCalls()

    def add(self, index: int, raw: dict[str, Any]) -> None:
        at_ns = to_ns(first(raw, *_TIME_KEYS))
        for part, message in enumerate(read_message(raw)):
            step = Step(
                self._trace_id,
                f"{index}.{part}" if part else str(index),
                name=message.get("name") or message["role"],
                start_ns=at_ns,
                end_ns=at_ns,
                sequence=len(self.steps),
                output=message["content"],
            )
            role = message["role"].lower()
            if role == "tool":
                self._as_tool(step, message)
            elif role == "system":
                step.kind = "system"
            elif role in _PEOPLE and step.name not in self._agents:
                step.kind = "user"
            else:
                self._as_llm(step, message, raw)
            self.steps.append(step)

    def _as_llm(self, step: Step, message: Message, raw: dict[str, Any]) -> None:
        step.kind, step.agent = "llm", _ASIDE.sub("", step.name)
        step.reasoning = message.pop("reasoning", None)
        step.model = as_name(raw.get("model")) or self._model
        step.usage = read_usage(raw.get("usage"))
        step.finish_reason = read_finish_reason(first(raw, "finish_reason", "stop_reason"))
        if "tool_calls" in message:
            step.output = message
            self._open_calls.add(message["tool_calls"], step)

    def _as_tool(self, step: Step, message: Message) -> None:
        step.kind, step.tool = "tool", message.get("name")
        if answered := self._open_calls.take(message):
            call, caller = answered
            step.name = step.tool = call["name"] or step.name
            step.input, step.agent, step.depends_on = call["arguments"], caller.agent, [caller.step_id]
        if message.get("is_error"):
            step.status, step.error = "error", Error(message=as_text(step.output))


class _OpenCalls:
    """Tool calls that await a result, with the steps that made them."""

    def __init__(self) -> None:
        # By id, by name and all together. Ids get reused, so the latest caller's first call is on top.
        self._stacks: dict[tuple[str, str | None], list[int]] = defaultdict(list)
        self._calls: list[tuple[dict[str, Any], Step] | None] = []

    def add(self, calls: list[dict[str, Any]], caller: Step) -> None:
        for call in reversed(calls):
            for key in (("id", call["id"] or ""), ("name", call["name"]), ("name", None)):
                self._stacks[key].append(len(self._calls))
            self._calls.append((call, caller))

    def take(self, result: Message) -> tuple[dict[str, Any], Step] | None:
        """The call that a result answers: by id, else by name, else in order."""
        for key in (("id", result.get("tool_call_id")), ("name", result.get("name"))):
            while stack := self._stacks.get(key):
                if found := self._calls[number := stack.pop()]:
                    self._calls[number] = None
                    return found
        return None


def _agents_speaking_as_user(raw_messages: list[Any]) -> set[str]:
    """Group chats give the role "user" to every speaker but the one whose view was logged."""
    speakers = {
        (raw.get("role") == "user", name) for raw in raw_messages if (name := as_name(raw.get("name")))
    }
    as_user = {name for is_user, name in speakers if is_user and name.lower() not in _PEOPLE}
    if len(as_user) > 1 or any(_AGENT_NAME.search(name) or (False, name) in speakers for name in as_user):
        return as_user
    return set()


def _with_plain_time(fields: dict[str, Any]) -> dict[str, Any]:
    """How a time is spelled is no part of a record's identity."""
    key = next((key for key in _TIME_KEYS if fields.get(key) is not None), None)
    return {**fields, key: to_ns(fields[key])} if key else fields


def _fill_missing_times(steps: list[Step]) -> None:
    """Steps are ordered by time first, so a missing or earlier time must not move a message."""
    latest = next((step.start_ns for step in steps if step.start_ns), 0)
    for step in steps:
        latest = step.start_ns = step.end_ns = max(latest, step.start_ns)


def _facts(fields: dict[str, Any], steps: list[Step]) -> TraceInfo:
    """Known fields only: the others may be labels, which diagnosis must never see."""
    tasks = [fields.get(key) for key in _TASK_KEYS] + [step.output for step in steps if step.kind == "user"]
    instructions = plain_text(first(fields, "system", "instructions"))
    info = TraceInfo(
        context=Context(
            task=next((task for task in tasks if task and isinstance(task, str)), None),
            instructions=instructions if isinstance(instructions, str) else None,
            tools=fields["tools"] if isinstance(fields.get("tools"), list) else [],
        ),
        attributes={f"source.{key}": fields[key] for key in _SOURCE_ID_KEYS if as_name(fields.get(key))},
    )
    for key in _FACT_KEYS:
        setattr(info, key, as_name(fields.get(key)))
    return info
