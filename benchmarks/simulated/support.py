"""A tool-calling support desk: a triage agent, and one of three specialists beneath it."""

import contextlib

from benchmarks.simulated.system import System
from benchmarks.simulated.tape import Raised


def _frame(t, play):
    question = t.pick(
        "Where is order {}?", "I want a refund for order {}.", "Change the address on order {}."
    )
    wrap = t.pick(None, ("AgentRunError", "specialist failed"), ("RuntimeError", f"run {t.number()} aborted"))
    with t.span("agent", "triage", question.format(t.number()), wrap=wrap):
        t.llm()
        if t.rng.random() < 0.25:
            customer = {"customer_id": f"C{t.number()}"}
            t.failing("get_customer", customer, ("HTTPError", "503 Service Unavailable"))
            t.tool("get_customer", customer, {"tier": "gold"})
        with t.span("agent", t.pick("orders", "billing", "accounts")):
            play(t)


SYSTEM = System("genai", _frame, cause=("date missing", "prompt_version", "p3"))


def _order(t):
    return {"order_id": f"A{t.number()}"}


def _answer(t):
    t.llm(
        t.pick("Your order has shipped and arrives on Friday.", "All done! Anything else?", "That is sorted.")
    )


def _ending(t, error):
    """One fault shows in three ways: a crash, an apology, or an answer that hides it."""
    way = t.pick("crash", "apology", "hidden")
    if way == "crash":
        raise Raised(*error)
    apologies = (
        "I'm sorry, I couldn't complete that request.",
        "Our systems aren't cooperating today. A colleague will be in touch.",
        "Apologies, that didn't go through. Please try again later.",
    )
    return t.llm(t.pick(*apologies)) if way == "apology" else _answer(t)


def _fails(t, tool, arguments, *errors):
    error = t.pick(*errors)
    t.turn(tool, arguments, error=error, origin=True)
    _ending(t, error)


@SYSTEM.healthy(30, without_content=True)
def plain(t):
    t.turn("lookup_order", _order(t) | {"date": "2026-09-01"}, {"status": "shipped", "error": None})
    _answer(t)


@SYSTEM.healthy(4, without_content=True)
def paging(t):
    for page in range(1, t.number(4, 9)):
        t.turn(
            "list_orders", {"page": page}, {"items": [t.number()], "next_page": page + 1, "truncated": True}
        )
    t.turn("list_orders", {"page": 99}, {"items": [], "next_page": None})
    _answer(t)


@SYSTEM.healthy(4, without_content=True)
def polling(t):
    job = {"job": f"J{t.number()}"}
    for state in ["pending"] * t.number(3, 6) + ["done"]:
        t.turn("get_refund_status", job, {"status": state})
    _answer(t)


@SYSTEM.healthy(4)
def talks_about_errors(t):
    article = "Error 504: the gateway timed out. To fix a failed payment, re-enter the card."
    t.turn("search_kb", {"query": "error 504"}, {"results": [{"text": article}]})
    t.llm("Error 504 means a timeout. If you are unable to pay, try again later. Sorry for the trouble!")


@SYSTEM.healthy(3)
def rightly_empty(t):
    t.turn("list_orders", {"state": "open"}, [])
    t.llm(t.pick("You have no open orders.", "There aren't any open orders on your account."))


@SYSTEM.healthy(3)
def reads_a_failed_payment(t):
    t.turn("get_payment", _order(t), {"status": "failed", "amount": 120, "reason": "card expired"})
    t.llm("Your payment of 120 failed because the card has expired, so we could not ship yet.")


@SYSTEM.healthy(4, "tool_error")
def corrects_its_arguments(t):
    order = _order(t)
    t.turn("lookup_order", order, error=("ValueError", "date is required"))
    t.turn("lookup_order", order | {"date": "2026-09-01"}, {"status": "shipped"})
    t.llm(t.pick("It has shipped.", "Sorry for the wait: I couldn't reach it at first, but it has shipped."))


@SYSTEM.healthy(3, "tool_error")
def falls_back(t):
    order = _order(t)
    t.turn("track_parcel", order, error=("TimeoutError", "timed out after 5s"))
    t.turn(t.pick("track_parcel_backup", "carrier_website"), order, {"eta": "Friday"})
    _answer(t)


@SYSTEM.healthy(3, "llm_error", without_content=True)
def model_hiccup(t):
    with contextlib.suppress(Raised):
        t.llm(error=("RateLimitError", "Error code: 429"))
    plain(t)


@SYSTEM.healthy(3)
def searches_twice(t):
    t.turn("search_kb", {"query": "warranty on kettles"}, {"results": []})
    t.turn("search_kb", {"query": "warranty"}, {"results": [{"text": "The warranty lasts 24 months."}]})
    t.llm("The warranty lasts 24 months.")


@SYSTEM.fault("date missing", 4, "tool_error", without_content=True)
def date_missing(t):
    wordings = (
        "date is required",
        "missing required argument: 'date'",
        "You must provide a date",
        "缺少必填参数：日期",
    )
    _fails(t, "lookup_order", _order(t), *[("ValueError", wording) for wording in wordings])


@SYSTEM.fault("no such order", 3, "tool_error", without_content=True)
def no_such_order(t):
    order = _order(t) | {"date": "2026-09-01"}
    wordings = (
        "order {} not found",
        "No order exists with id {}",
        "could not locate order {}",
        "订单{}不存在",
    )
    _fails(t, "lookup_order", order, *[("ValueError", one.format(order["order_id"])) for one in wordings])


@SYSTEM.fault("payments throttled", 3, "vertical_amplification", without_content=True)
def payments_throttled(t):
    order = _order(t)
    error = t.pick(
        ("HTTPError", "429 Too Many Requests"),
        ("HTTPError", f"Rate limit exceeded, retry in {t.number(1, 60)}s"),
        ("HTTPError", "请求过于频繁，请稍后再试"),
    )
    for _ in range(4):
        t.turn("refund_payment", order, error=error, origin=True)
    _ending(t, error)


@SYSTEM.fault("payments key", 2, "tool_error", without_content=True)
def payments_key(t):
    wordings = ("401 Unauthorized", "The API key has been revoked", "Request failed with status code 401")
    _fails(t, "refund_payment", _order(t), *[("HTTPError", wording) for wording in wordings])


@SYSTEM.fault("tracking throttled", 2, "tool_error")
def tracking_throttled(t):
    """The same words as another tool's fault, sometimes raised and sometimes returned."""
    result = t.pick({"error": "429 Too Many Requests"}, "Error: 429 Too Many Requests", None)
    t.turn(
        "track_parcel",
        _order(t),
        result,
        error=None if result else ("HTTPError", "429 Too Many Requests"),
        origin=True,
    )
    t.turn("get_customer", {"customer_id": f"C{t.number()}"}, {"tier": "gold"})
    _answer(t)


@SYSTEM.fault("card declined", 2, "inconsistent_state")
def card_declined(t):
    order = _order(t)
    t.turn("reserve_stock", order, {"reserved": True})
    wordings = (
        f"card ending {t.number(1000, 9999)} was declined",
        "The issuer declined the card",
        "payment declined by bank",
    )
    _fails(t, "charge_card", order, *[("PaymentError", wording) for wording in wordings])


@SYSTEM.fault("address format", 2, "shadow_retry")
def address_format(t):
    for street in ("12 High St", "12 High Street", "12, High Street"):
        error = ("ValidationError", t.pick(f"invalid address: {street}", f"address '{street}' is not valid"))
        t.turn("update_address", {"street": street}, error=error, origin=True)
    t.llm("I was unable to change the address.")


@SYSTEM.fault("knowledge gap", 3, "knowledge_gap")
def knowledge_gap(t):
    topic = t.pick("solar kettle", "gift wrapping", "student discount", "crypto payments")
    for query in (topic, f"{topic} policy")[: t.number(1, 2)]:
        t.turn(
            "search_kb",
            {"query": query},
            t.pick([], {"results": [], "total": 0}, "No results found."),
            origin=True,
        )
    t.llm(
        t.pick(
            f"I don't have any information on {topic}.",
            f"Our help pages say nothing about {topic}, so I will pass you to a person.",
            "Unfortunately I have nothing on that.",
        )
    )


@SYSTEM.fault("stock loop", 2, "loop", without_content=True)
def stock_loop(t):
    item = {"sku": f"K{t.number()}"}
    for _ in range(t.number(5, 10)):
        t.turn("check_stock", item, {"state": "unknown", "request_id": f"r{t.number()}"}, origin=True)
    if t.rng.random() < 0.6:
        raise Raised("MaxTurnsExceeded", "Max turns (10) exceeded")


@SYSTEM.fault("coupon crash", 0, "tool_error")
def coupon_crash(t):
    _fails(t, "apply_coupon", {"code": f"SAVE{t.number(10, 50)}"}, ("ZeroDivisionError", "division by zero"))
