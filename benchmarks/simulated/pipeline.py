"""A report pipeline: plan, retrieve, fetch in parallel, extract, write and publish, with no agent loop."""

import contextlib
from functools import partial

from benchmarks.simulated.system import System
from benchmarks.simulated.tape import Raised


def _frame(t, play):
    topic = t.pick("battery prices", "rail freight", "coffee futures", "chip exports")
    with t.span(
        "step", "report", f"Write a brief on {topic}.", wrap=t.pick(None, ("PipelineError", "stage failed"))
    ):
        play(t)


SYSTEM = System("openinference", _frame, cause=("warehouse down", "app.region", "apac"))


def _retrieve(t, documents=None, **options):
    found = [{"text": "Prices fell 14 percent in 2025."}] if documents is None else documents
    with t.span("step", "retrieve"):
        t.tool("vector_store", "market trends", found, kind="retriever", **options)


def _fetch(t, broken=None, **options):
    pages = [
        partial(t.tool, "fetch_page", {"url": f"https://example.org/{t.number()}"}, "text") for _ in range(4)
    ]
    if broken:
        pages[t.number(0, 3)] = partial(
            t.tool, "fetch_page", {"url": "https://example.org/a"}, broken, **options
        )
    with t.span("step", "fetch"):
        t.together(*pages)


def _query(t, error=None, attempts=1, origin=False):
    sql = {"sql": "select avg(price) from sales"}
    with t.span("step", "measure", wrap=t.pick(None, ("RetryError", "gave up after retries"))):
        for _ in range(attempts - 1):
            t.failing(
                "run_sql", sql, error or ("OperationalError", "connection reset by peer"), origin=origin
            )
        t.tool("run_sql", sql, {"rows": [[41.5]]}, error=error, origin=origin)


def _extract(t, text='{"change": -14}', **options):
    with t.span("agent", "extractor"):
        t.llm(text, **options)


def _write(t, text="Prices fell 14 percent in 2025, to 41.5.", **options):
    with t.span("agent", "writer"):
        t.llm(text, **options)


def _publish(t):
    with t.span("step", "publish"):
        t.tool("save_report", {"id": t.number()}, {"ok": True})
        t.tool("update_index", {"id": t.number()}, {"ok": True, "errors": []})


def _run(t, **stages):
    """The whole pipeline, with some stages replaced."""
    usual = {"retrieve": _retrieve, "fetch": _fetch, "query": _query, "extract": _extract, "write": _write}
    if t.rng.random() < 0.2:
        usual["query"] = partial(_query, attempts=2)
    for stage in (usual | {"publish": _publish} | stages).values():
        stage(t)


SYSTEM.healthy(35, without_content=True)(_run)


@SYSTEM.healthy(3, "vertical_amplification", without_content=True)
def retried_and_recovered(t):
    _run(t, query=partial(_query, attempts=4))


@SYSTEM.healthy(3, without_content=True)
def cut_then_redone(t):
    def extract(t):
        with t.span("agent", "extractor"):
            t.llm('{"change": ', finish="length")
            t.llm('{"change": -14}')

    _run(t, extract=extract)


@SYSTEM.healthy(3, without_content=True)
def cache_miss(t):
    def retrieve(t):
        t.failing("cache_get", {"key": "trends"}, ("KeyError", "cache miss"))
        _retrieve(t)

    _run(t, retrieve=retrieve)


@SYSTEM.healthy(3, without_content=True)
def retry_inside_a_tool(t):
    def query(t):
        with t.span("tool", "run_sql", {"sql": "select 1"}):
            t.failing("POST /query", None, ("HTTPError", "502 Bad Gateway"), kind="http")
            t.tool("POST /query", None, kind="http")

    _run(t, query=query)


@SYSTEM.healthy(2, without_content=True)
def slow_but_working(t):
    def fetch(t):
        for _ in range(8):
            t.tool("fetch_page", {"url": f"https://example.org/{t.number()}"}, "text", seconds=20)

    _run(t, fetch=fetch)


@SYSTEM.healthy(2)
def reads_error_logs(t):
    _run(t, fetch=lambda t: t.tool("read_logs", {"service": "api"}, "ERROR: connection refused at 09:14"))


@SYSTEM.healthy(2, "recursive_amplification", without_content=True)
def stage_redone(t):
    def extract(t):
        for _ in range(2):
            with contextlib.suppress(Raised):
                _extract(t, error=("APIError", "529 overloaded"))
        _extract(t)

    _run(t, extract=extract)


@SYSTEM.fault("warehouse down", 4, "vertical_amplification", without_content=True)
def warehouse_down(t):
    message = t.pick(
        f"could not connect to server 10.0.{t.number(1, 9)}.{t.number(1, 250)}: Connection refused",
        "the database is not accepting connections",
        "warehouse host unreachable",
        "数据库连接失败",
    )
    _run(t, query=partial(_query, error=("OperationalError", message), attempts=3, origin=True))


@SYSTEM.fault("schema drift", 3, "tool_error", without_content=True)
def schema_drift(t):
    column = t.pick("price_usd", "unit_price", "net_price")
    message = t.pick(
        f'column "{column}" does not exist',
        f"no such column: {column}",
        f"Unknown column '{column}' in field list",
    )
    _run(t, query=partial(_query, error=("ProgrammingError", message), origin=True))


@SYSTEM.fault("deadlock", 0, "tool_error")
def deadlock(t):
    _run(
        t,
        query=partial(
            _query, error=("OperationalError", f"deadlock detected in process {t.number()}"), origin=True
        ),
    )


@SYSTEM.fault("extraction cut off", 4, "partial_output", without_content=True)
def extraction_cut_off(t):
    """The fragment crashes a later stage, or slips through to the report."""

    def parse(t):
        message = t.pick(
            "Unterminated string starting at: line 1 column 9", "Expecting value: line 1 column 12"
        )
        with t.span("step", "parse"):
            raise Raised(*t.pick(("JSONDecodeError", message), ("KeyError", "'change'")))

    _run(
        t, extract=partial(_extract, text='{"chan', finish="length", origin=True), write=t.pick(parse, _write)
    )


@SYSTEM.fault("index empty", 3, "knowledge_gap")
def index_empty(t):
    def crash(t):
        with t.span("step", "rerank"):
            raise Raised("IndexError", "list index out of range")

    invents = partial(_write, text=f"Prices rose {t.number(20, 90)} percent.")
    declines = partial(_write, text="There is not enough material to write this brief.")
    _run(t, retrieve=partial(_retrieve, documents=[], origin=True), write=t.pick(crash, invents, declines))


@SYSTEM.fault("pages blocked", 3, "partial_output")
def pages_blocked(t):
    page = t.pick("<html><title>403 Forbidden</title></html>", {"status": 403, "body": "Access denied"})
    _run(t, fetch=partial(_fetch, broken=page, origin=True))


@SYSTEM.fault("prompt too long", 3, "llm_error", without_content=True)
def prompt_too_long(t):
    message = t.pick(
        f"This model's maximum context length is 8192 tokens. You sent {t.number()}.",
        f"prompt is too long: {t.number()} tokens",
        "Input exceeds what the model can accept; shorten it",
    )
    stage, play = t.pick(("extract", _extract), ("write", _write))
    _run(t, **{stage: partial(play, error=("BadRequestError", message), origin=True)})


@SYSTEM.fault("retries compound", 2, "horizontal_amplification", without_content=True)
def retries_compound(t):
    def layer(t, depth=2):
        for attempt in range(3):
            with contextlib.suppress(*[Raised] * (attempt < 2)):
                if depth == 0:
                    t.tool("geocode", {"city": "Lyon"}, error=("ReadTimeout", "read timed out"), origin=True)
                with t.span("step", f"enrich_{depth}"):
                    layer(t, depth - 1)

    _run(t, fetch=layer)


@SYSTEM.fault("half published", 2, "inconsistent_state", without_content=True)
def half_published(t):
    def publish(t):
        message = t.pick("version conflict on document {}", "document {} was modified by another writer")
        with t.span("step", "publish"):
            t.tool("save_report", {"id": t.number()}, {"ok": True})
            t.pick(t.tool, t.failing)(
                "update_index",
                {"id": t.number()},
                error=("ConflictError", message.format(t.number())),
                origin=True,
            )

    _run(t, publish=publish)


@SYSTEM.fault("converter hangs", 2, "stall", without_content=True)
def converter_hangs(t):
    def convert(t):
        t.tool("convert_pdf", {"file": "a.pdf"}, seconds=120, origin=True)
        raise Raised("TimeoutError", "pipeline deadline of 120s exceeded")

    _run(t, fetch=convert)
