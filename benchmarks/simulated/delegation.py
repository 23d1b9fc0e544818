"""A travel planner that works in Chinese: agents delegate to agents, three deep."""

import contextlib

from benchmarks.simulated.system import System
from benchmarks.simulated.tape import Raised


def _frame(t, play):
    with t.span("agent", "总调度", f"帮我安排去{t.pick('成都', '杭州', '西安')}的行程"):
        t.llm()
        play(t)


SYSTEM = System("genai", _frame, cause=("余额不足", "customer.tier", "free"))


@contextlib.contextmanager
def _delegated(t, worker):
    with (
        t.span(
            "agent", t.pick("行程规划", "商旅助手"), "安排行程", wrap=("DelegationError", "子任务执行失败")
        ),
        t.span("agent", worker, "完成子任务"),
    ):
        t.llm()
        yield


def _done(t):
    t.llm(t.pick("行程已安排好，祝您旅途愉快。", "已为您订好机票和酒店。"))


def _fails(t, worker, tool, error_type, *messages):
    crashes = t.rng.random() < 0.5
    with contextlib.suppress(*[Raised] * (not crashes)), _delegated(t, worker):
        t.tool(tool, {"trip": t.number()}, error=(error_type, t.pick(*messages)), origin=True)
    t.llm(t.pick("很抱歉，暂时无法完成预订。", "行程已安排好。", "系统出了点问题，已转人工处理。"))


@SYSTEM.healthy(35, without_content=True)
def plain(t):
    def work(worker, tool):
        with _delegated(t, worker):
            t.tool(tool, {"trip": t.number()}, {"结果": "成功"})
            t.llm("已完成")

    t.together(lambda: work("机票", "book_flight"), lambda: work("酒店", "book_hotel"))
    with _delegated(t, "支付"):
        t.tool("pay_order", {"trip": t.number()}, {"paid": True})
    _done(t)


@SYSTEM.healthy(4, "tool_error", without_content=True)
def delegated_again(t):
    trip = {"trip": t.number()}
    with contextlib.suppress(Raised), _delegated(t, "机票"):
        t.tool("book_flight", trip, error=("TimeoutError", "请求超时"))
    with _delegated(t, "机票"):
        t.tool("book_flight", trip, {"结果": "成功"})
    _done(t)


@SYSTEM.healthy(3)
def explains_an_error(t):
    t.turn("search_faq", {"q": "支付失败"}, [{"text": "支付失败：请检查银行卡。"}])
    t.llm("如果支付失败或无法登录，请检查银行卡后稍后再试。")


@SYSTEM.healthy(3, without_content=True)
def same_worker_many_times(t):
    for city in ("成都", "杭州", "西安", "南京", "苏州"):
        with t.span("agent", "天气", city):
            t.turn("get_weather", {"city": city}, {"天气": "晴"})
            t.llm("晴")
    _done(t)


@SYSTEM.healthy(2, without_content=True)
def logs_after_the_end(t):
    plain(t)
    ended = t.now
    t.tool("flush_metrics", None, kind="http", seconds=3)
    t.now = ended


@SYSTEM.fault("余额不足", 4, "tool_error", without_content=True)
def no_funds(t):
    amount = t.number(100, 9000)
    _fails(
        t,
        "支付",
        "pay_order",
        "PaymentError",
        f"账户余额不足，还差{amount}元",
        "余额不够，支付失败",
        "insufficient balance",
    )


@SYSTEM.fault("风控拦截", 2, "tool_error", without_content=True)
def risk_control(t):
    order = t.number()
    _fails(t, "支付", "pay_order", "PaymentError", f"订单{order}被风控拦截", f"风控系统拦截了订单{order}")


@SYSTEM.fault("满房", 3, "tool_error", without_content=True)
def no_rooms(t):
    _fails(
        t,
        "酒店",
        "book_hotel",
        "BookingError",
        f"酒店{t.number()}房间已满",
        "所选日期没有空余房间",
        "房间已售罄",
    )


@SYSTEM.fault("证件", 0, "tool_error")
def bad_passport(t):
    _fails(t, "酒店", "book_hotel", "ValueError", f"证件号码E{t.number()}格式不正确")


@SYSTEM.fault("航司宕机", 3, "recursive_amplification", without_content=True)
def airline_down(t):
    error = ("HTTPError", t.pick("HTTP 503 服务不可用", "航司接口维护中", "503 Service Unavailable"))

    trip = {"trip": t.number()}

    def delegate(depth):
        for attempt in range(2):
            with contextlib.suppress(*[Raised] * (attempt < 1)):
                if depth == 0:
                    t.tool("book_flight", trip, error=error, origin=True)
                with t.span("agent", f"代理{depth}", "订机票", wrap=("DelegationError", "子任务执行失败")):
                    t.llm()
                    delegate(depth - 1)

    delegate(3)


@SYSTEM.fault("僵尸", 3, "zombie", without_content=True)
def zombie(t):
    with contextlib.suppress(*[Raised] * (t.rng.random() < 0.5)), t.span("agent", "行程规划", "查攻略"):
        began = t.now
        with t.span("agent", "攻略研究", "查攻略", origin=True):
            for page in range(6):
                t.turn("read_guide", {"page": page}, "攻略", seconds=8)
        t.now = began + 30 * 10**9
        raise Raised("TimeoutError", "等待子任务超时")
    t.llm("抱歉，攻略没能及时生成。")


@SYSTEM.fault("互相推诿", 2, "loop", without_content=True)
def ping_pong(t):
    agents = t.pick(("签证", "客服"), ("客服", "签证"))
    for turn in range(8):
        with t.span("agent", agents[turn % 2], "办理签证", origin=True):
            t.llm(f"请找{agents[1 - turn % 2]}")
    raise Raised("GraphRecursionError", "Recursion limit of 8 reached")


@SYSTEM.fault("模型限流", 2, "llm_error", without_content=True)
def model_throttled(t):
    with _delegated(t, t.pick("机票", "酒店", "支付")):
        t.llm(error=("RateLimitError", t.pick("Error code: 429", "当前分组负载已饱和")), origin=True)


@SYSTEM.fault("知识缺口", 2, "knowledge_gap")
def knowledge_gap(t):
    t.turn("search_faq", {"q": t.pick("宠物托运", "轮椅服务")}, t.pick([], "未找到相关内容"), origin=True)
    t.llm(t.pick("抱歉，我没有找到相关信息。", "这个问题我暂时回答不了。"))
