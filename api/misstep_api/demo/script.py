"""Stands in for a language model. Its reply depends only on the messages that it is shown."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import date, timedelta
from typing import Any

Message = dict[str, Any]

_TOPICS = {
    "delivery": r"where|track|arriv|deliver|parcel|快递|送|到哪",
    "billing": r"refund|money back|spent|spend|退款",
    "help": r"policy|do you|can i|how|warranty|吗|怎么",
}
_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_DAYS_AHEAD = {"tomorrow": 1, "the day after tomorrow": 2, "明天": 1, "后天": 2}
_DATE = re.compile(rf"\d{{4}}-\d\d-\d\d|{'|'.join(_DAYS_AHEAD)}|(?:next|this) \w+day", re.IGNORECASE)
# Instructions that the script understands, as a model would understand them in any wording.
_TOLD_TO_RESOLVE_DATES = re.compile(r"YYYY-MM-DD|ISO[ -]?8601|absolute date", re.IGNORECASE)
_TOLD_NOT_TO_REPEAT = re.compile(r"(?:do not|don't|never) (?:repeat|call .{0,60}again)", re.IGNORECASE)
_ATTEMPTS = 3


@dataclass
class Reply:
    """Either a `tool` to call with `arguments`, or a final `text`."""

    reasoning: str
    text: str = ""
    tool: str | None = None
    arguments: dict[str, Any] = field(default_factory=dict)
    confidence: float = 0.9


class _Conversation:
    def __init__(self, messages: list[Message]) -> None:
        self.prompt: str = messages[0]["content"]
        self.question: str = messages[1]["content"]
        self._messages = messages
        reference = re.search(r"[A-Z]\d{4,}", self.question)
        self.reference = reference[0] if reference else ""

    def replies(self, tool: str) -> list[str]:
        return [each["content"] for each in self._messages if each["role"] == "tool" and each["name"] == tool]

    def result(self, tool: str) -> Any:
        return json.loads(self.replies(tool)[-1])

    def obtain(self, tool: str, why: str, attempts: int = _ATTEMPTS, **arguments: Any) -> Reply | None:
        """The next move towards a result from the tool, or `None` once there is one."""
        replies = self.replies(tool)
        if replies and not replies[-1].startswith("Error"):
            return None
        if len(replies) < attempts:
            reasoning = f"{tool} failed, so I will try once more." if replies else why
            return Reply(reasoning, tool=tool, arguments=arguments, confidence=0.9 - 0.15 * len(replies))
        apology = self.say(
            "I'm sorry, I was unable to do that just now. Please try again later.",
            "抱歉，暂时无法处理，请稍后再试。",
        )
        return Reply(f"{tool} will not work, and I have no other way.", apology, confidence=0.3)

    def say(self, english: str, chinese: str) -> str:
        return chinese if re.search("[一-鿿]", self.question) else english


def score_specialists(question: str) -> dict[str, float]:
    """The help desk counts for less, since its cues appear in every kind of question."""
    cues = {name: len(re.findall(pattern, question.lower())) for name, pattern in _TOPICS.items()}
    weights = {
        name: 0.15 + (min(count, 1) * 0.9 if name == "help" else count * 2) for name, count in cues.items()
    }
    return {name: round(weight / sum(weights.values()), 2) for name, weight in weights.items()}


def complete(specialist: str, messages: list[Message]) -> Reply:
    return _SPECIALISTS[specialist](_Conversation(messages))


def _delivery(chat: _Conversation) -> Reply:
    if move := chat.obtain("get_order", "I need the order first.", order_id=chat.reference):
        return move
    order = chat.result("get_order")
    wanted = _DATE.search(chat.question)
    return _reschedule(chat, order, wanted[0]) if wanted else _track(chat, order)


def _reschedule(chat: _Conversation, order: dict[str, Any], wanted: str) -> Reply:
    if _TOLD_TO_RESOLVE_DATES.search(chat.prompt):
        wanted = _resolve(wanted.lower(), date.fromisoformat(order["today"]))
    why = f"The customer wants it delivered on {wanted}."
    return chat.obtain("reschedule_delivery", why, 1, order_id=chat.reference, delivery_date=wanted) or Reply(
        "The new date is booked.",
        chat.say(f"Your {order['item']} will now arrive on {wanted}.", f"已改为{wanted}送达。"),
    )


def _resolve(wanted: str, today: date) -> str:
    weekday = wanted.rpartition(" ")[2]
    if weekday in _WEEKDAYS:
        return (today + timedelta((_WEEKDAYS.index(weekday) - today.weekday() - 1) % 7 + 1)).isoformat()
    return (today + timedelta(_DAYS_AHEAD[wanted])).isoformat() if wanted in _DAYS_AHEAD else wanted


def _track(chat: _Conversation, order: dict[str, Any]) -> Reply:
    arguments = {"order_id": chat.reference, "carrier": order["carrier"]}
    if move := chat.obtain("track_parcel", "The carrier knows where it is.", 1, **arguments):
        return move
    parcel = chat.result("track_parcel")
    if parcel["status"] != "pending":
        days = parcel["days_left"]
        text = chat.say(
            f"Your {order['item']} is on its way, {days} days to go.", f"包裹正在运输中，还需{days}天。"
        )
        return Reply("The carrier gave an estimate.", text)
    if _TOLD_NOT_TO_REPEAT.search(chat.prompt):
        text = chat.say(
            "Your parcel is waiting for its first scan by the carrier.", "包裹正在等待快递公司揽收。"
        )
        return Reply("Asking again would change nothing.", text, confidence=0.75)
    return Reply("It is still pending, so I will ask again.", "", "track_parcel", arguments, confidence=0.6)


def _billing(chat: _Conversation) -> Reply:
    if chat.reference.startswith("C"):
        return _total_spending(chat)
    if move := chat.obtain("get_order", "I need the amount that was paid.", order_id=chat.reference):
        return move
    total = chat.result("get_order")["total"]
    return chat.obtain(
        "issue_refund", "The order qualifies.", order_id=chat.reference, amount=total
    ) or Reply(
        "The gateway confirmed the refund.",
        chat.say(f"I have refunded ${total} to your card.", f"已退款{total}元。"),
    )


def _total_spending(chat: _Conversation) -> Reply:
    if move := chat.obtain("export_invoices", "The invoices will show it.", account_id=chat.reference):
        return move
    # Like a model, it reads what is there and does not notice that the rest is missing.
    amounts = re.findall(r'"amount": (\d+\.\d+)', chat.replies("export_invoices")[-1])
    total = sum(map(float, amounts))
    return Reply("I added up the invoices.", f"You have spent ${total:.2f} over {len(amounts)} invoices.")


def _help(chat: _Conversation) -> Reply:
    if move := chat.obtain("search_help", "The help centre should cover this.", query=chat.question):
        return move
    if articles := chat.result("search_help"):
        return Reply(f"The article {articles[0]['title']} answers it.", articles[0]["text"])
    text = chat.say("I'm sorry, I couldn't find anything about that.", "抱歉，没有找到相关信息。")
    return Reply("No article matches.", text, confidence=0.25)


_SPECIALISTS: dict[str, Callable[[_Conversation], Reply]] = {
    "delivery": _delivery,
    "billing": _billing,
    "help": _help,
}
