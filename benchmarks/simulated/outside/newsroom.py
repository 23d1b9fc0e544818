"""A system with wording and scripts of its own."""

from benchmarks.simulated.outside import spans
from benchmarks.simulated.outside.scripts import FAULTS, HEALTHY
from benchmarks.simulated.outside.worlds import World

NEWSROOM = World(
    name="newsroom",
    shape="tree",
    dialect=spans.openinference,
    cause=("prompt.version", "v9"),
    agents="editor_in_chief planner reporter fact_checker archivist",
    tools="pull_filing translate_quote pull_filing_mirror archive_index recent_corrections "
    "render_progress stage_story publish_story",
    tasks="Write a brief on filing #|Who audited company # last year?|Publish the piece on merger #",
    answers="The brief is ready: revenue rose # thousand.|The story is live as item #.",
    give_ups="I came up empty on this one and would rather not guess.|"
    "We'll need a researcher to pick this up.|"
    "There is nothing in our archive that I could base a story on.|"
    "My apologies, the piece cannot be completed today.|这篇稿子暂时写不出来，资料不够。",
    look_alikes="The company said it could not pay its debts and failed on day #.|"
    "Sorry this is late. The auditor found # errors in the accounts.|"
    "Regulators were unable to reach the founder, the filing # says.",
    nothing_found="No corrections were issued this week.|Good news: zero corrections are outstanding.",
    outage="filings gateway closed the connection unexpectedly|"
    "lost connection to filings host #|无法连接到公告服务器#",
    bad_argument="language pair xx-# is not supported|no translation model for language xx-#|"
    "unsupported target language: xx-#",
    rare="glossary file # is corrupt",
    soft_error='{"status": "error", "detail": "mirror is # hours out of sync"}',
    wrappers="desk reported a problem|could not complete assignment #",
)


def embargoed(p):
    message = p.pick(
        "story # is under embargo until noon|embargo on item # has not lifted|cannot release #: embargoed"
    )
    return p.broken(p.commit, ("PolicyError", message), "raise|give_ups")


def filtered(p):
    with p.inside(p.other, p.deep, raises=True):
        origin = p.think(error=("APIError", p.pick("blocked by content filter|flagged by the safety system")))
    p.finish(p.pick("raise|give_ups"))
    return origin


def fails_beside_others(p):
    start = p.now
    with p.inside(p.worker):
        origin = p.call(p.backup, error=("PermissionError", "403 Forbidden"))
    p.now = start
    with p.inside(p.other):
        p.call(p.list, [p.record()], given={"days": 7}, seconds=3)
    p.finish("answers")
    return origin


def fails_far_upstream(p):
    with p.inside(p.worker, p.deep):
        origin = p.call(p.list, p.pick("ERROR: corrections table # is being rebuilt"))
    with p.inside(p.other):
        p.think("Summarising what the archivist found.")
    with p.inside(p.deep, raises=True):
        p.call(p.write, error=("ValidationError", "body must not be empty"), given={"body": ""})
    p.finish("raise")
    return origin


def model_retried(p):
    with p.inside(p.worker):
        p.think(error=("RateLimitError", "429 rate limited"))
        p.think()
    p.finish("look_alikes")


def rolled_forward(p):
    p.call(p.write, {"ok": True})
    p.call(p.commit, error=("Conflict", "409 version conflict"))
    p.call(p.commit, {"ok": True})
    p.finish("answers")


def revised(p):
    for draft in range(4):
        with p.inside(p.worker):
            p.think(f"Draft {draft}: " + p.pick(p.world.answers))
        with p.inside(p.other):
            p.think("Approved." if draft == 3 else "Not good enough: there is an error in the lead.")
    p.finish("answers")


SCRIPTS = [
    *FAULTS,
    *HEALTHY,
    *((script, (), 16) for script in (embargoed, filtered, fails_beside_others, fails_far_upstream)),
    *((script, (), 24) for script in (model_retried, rolled_forward, revised)),
]
