"""The agents: a router, and three specialists that call tools until they can answer."""

import json
from collections.abc import Callable, Sequence
from typing import Any

import misstep
from misstep_api.demo import script
from misstep_api.demo.clock import Clock
from misstep_api.demo.knowledge import ARTICLES, Article
from misstep_api.demo.shop import Faults, RateLimitError, Shop

PROMPTS = {
    "v1": "You work at the support desk of an online shop. Use your tools, and answer briefly in the"
    " customer's language. Before calling a tool, turn any date into YYYY-MM-DD.",
    # Shortened to save tokens. The sentence that went was needed.
    "v2": "You are an online shop's support agent. Use tools. Answer briefly in the customer's language.",
}
_TOOLS = (
    "get_order",
    "track_parcel",
    "reschedule_delivery",
    "issue_refund",
    "export_invoices",
    "search_help",
)
_MODEL = "scripted-1"
_MOST_TURNS = 8
# Retries here multiply with the model's own, which is how a storm starts.
_CLIENT_ATTEMPTS = 3
_TOOL_SCHEMA_TOKENS = 320


class TurnLimitExceeded(Exception):
    pass


class SupportDesk:
    """An answer depends only on the question, the prompt and the tools' replies.

    Replace an entry of `tools` to put a guard or a backup in front of that tool.
    """

    def __init__(
        self,
        prompt: str = PROMPTS["v2"],
        *,
        release: str = "1.5.0",
        prompt_version: str = "v2",
        faults: Faults | None = None,
        articles: Sequence[Article] = ARTICLES,
        clock: Clock | None = None,
    ) -> None:
        self._prompt, self._release, self._prompt_version = prompt, release, prompt_version
        self._clock = clock or Clock()
        shop = Shop(faults or Faults(), self._clock, articles)
        self.tools: dict[str, Callable[..., Any]] = {name: getattr(shop, name) for name in _TOOLS}

    def answer(
        self,
        question: str,
        *,
        user_id: str | None = None,
        session_id: str | None = None,
        business_value: float | None = None,
    ) -> str:
        """One run. Raises `TurnLimitExceeded` if a specialist never gets to an answer."""
        with misstep.agent("router", input={"question": question}) as router:
            misstep.context(task=question, role="support desk", instructions=self._prompt, tools=_TOOLS)
            misstep.describe_run(
                user_id=user_id,
                session_id=session_id,
                business_value=business_value,
                release=self._release,
                prompt_version=self._prompt_version,
            )
            specialist = self._route(question)
            with misstep.agent(specialist, input={"question": question}) as agent:
                text = self._work(specialist, question)
                agent.record(output=text)
            router.record(output=text)
            return text

    def _route(self, question: str) -> str:
        scores = script.score_specialists(question)
        choice = max(scores, key=scores.__getitem__)
        with misstep.step("classify", kind="llm", model=_MODEL, input=question, output=choice):
            self._spend(question, choice)
        reason = f"The wording is closest to {choice}."
        misstep.decide("choose_specialist", choice, scores, reason=reason, confidence=scores[choice])
        return choice

    def _work(self, specialist: str, question: str) -> str:
        messages: list[script.Message] = [
            {"role": "system", "content": self._prompt},
            {"role": "user", "content": question},
        ]
        for turn in range(_MOST_TURNS):
            call_id = f"call_{turn}"
            with misstep.step("think", kind="llm", model=_MODEL, input=messages) as thought:
                reply = script.complete(specialist, messages)
                said: script.Message = {"role": "assistant", "content": reply.text}
                if reply.tool:
                    said["tool_calls"] = [{"id": call_id, "name": reply.tool, "arguments": reply.arguments}]
                self._spend(messages, [said, reply.reasoning])
                thought.record(
                    output=said,
                    reasoning=reply.reasoning,
                    confidence=round(reply.confidence, 2),
                    finish_reason="tool_calls" if reply.tool else "stop",
                )
            if reply.tool is None:
                return reply.text
            result = self._call(reply.tool, reply.arguments)
            messages += [
                said,
                {"role": "tool", "name": reply.tool, "tool_call_id": call_id, "content": result},
            ]
        raise TurnLimitExceeded(f"no answer after {_MOST_TURNS} turns")

    def _call(self, tool: str, arguments: dict[str, Any]) -> str:
        """The tool's result or error, as text for the model."""
        attempt = 1
        while True:
            try:
                result = self.tools[tool](**arguments)
                return result if isinstance(result, str) else json.dumps(result, ensure_ascii=False)
            except Exception as error:
                if not isinstance(error, RateLimitError) or attempt == _CLIENT_ATTEMPTS:
                    return f"Error: {error}"
            self._clock.sleep(0.2)
            attempt += 1

    def _spend(self, read: object, written: object) -> None:
        """Takes the time and the tokens of a model call, at about four bytes a token."""
        input_tokens, output_tokens = (len(str(text).encode()) // 4 + 1 for text in (read, written))
        self._clock.work(0.3 + output_tokens / 80)
        misstep.usage(input_tokens + _TOOL_SCHEMA_TOKENS, output_tokens)
