"""What happens in a run. A fault returns the span where it began; a healthy script, None."""

import json
import re
from contextlib import contextmanager

from benchmarks.simulated.outside.spans import Recording

FAULTS, HEALTHY = [], []


def fault(*findings, runs=16):
    return lambda script: FAULTS.append((script, findings, runs))


def healthy(*findings, runs=24):
    return lambda script: HEALTHY.append((script, findings, runs))


class Play(Recording):
    def __init__(self, world, rng, start):
        super().__init__(start)
        self.world, self.rng = world, rng
        self.lead, self.first, self.worker, self.other, self.deep = world.agents.split()
        tools = world.tools.split()
        self.fetch, self.check, self.backup, self.search = tools[:4]
        self.list, self.poll, self.write, self.commit = tools[4:]
        self.task, self.key = self.pick(world.tasks), {"id": self.pick("R-#")}

    def pick(self, choices):
        chosen = self.rng.choice(choices.split("|"))
        return re.sub("#", lambda _: str(self.rng.randint(100, 9999)), chosen)

    def record(self):
        return self.key | {"state": "active", "value": self.rng.randint(1, 900)}

    def think(self, said="Working on it.", error=None):
        return self.leaf("llm", "llm", self.task, None if error else said, error, 0.9)

    def call(self, tool, output=None, error=None, given=None, seconds=0.4):
        output = self.record() if output is None and not error else output
        kind = "retriever" if tool == self.search else "tool"
        return self.leaf(kind, tool, given or self.key, output, error, seconds)

    @contextmanager
    def inside(self, *agents, raises=False):
        """Work by the last agent, reached through the others as the system's shape has it."""
        if self.world.shape == "pipeline":
            agents = agents[-1:]
        if self.world.shape == "flat" or not agents:
            yield
            return
        with self.span("agent", agents[0], self.task) as agent:
            self.think()
            with self.inside(*agents[1:], raises=raises):
                yield
            if raises:
                agent.error = self.wrapper()
            else:
                agent.output = agent.children[-1].output

    def wrapper(self):
        return "AgentError", self.pick(self.world.wrappers)

    def finish(self, how):
        if how == "raise":
            self.open[1].error = self.wrapper()
        else:
            self.open[1].output = self.think(self.pick(getattr(self.world, how))).output

    def broken(self, tool, error, ends="raise|give_ups|answers", times=1):
        end = self.pick(ends)
        with self.inside(self.pick(f"{self.worker}|{self.other}"), self.deep, raises=end == "raise"):
            calls = [self.call(tool, error=error) for _ in range(times)]
        self.finish(end)
        return calls[0]

    def blip(self):
        self.call(self.list, error=("ConnectionResetError", "connection reset by peer"))
        self.call(self.list, [self.record()])


@fault("tool_error", runs=40)
def outage(p):
    return p.broken(p.fetch, ("ServiceError", p.pick(p.world.outage)))


@fault("tool_error", runs=45)
def caused(p):
    return p.broken(p.check, ("ValueError", p.pick(p.world.bad_argument)), "raise|give_ups")


@fault("vertical_amplification")
def throttled(p):
    message = p.pick("HTTP 429 Too Many Requests|429: rate limit exceeded, retry in #s")
    return p.broken(p.fetch, ("HTTPError", message), "raise|give_ups", times=4)


@fault("tool_error")
def unauthorised(p):
    return p.broken(p.fetch, ("HTTPError", p.pick("HTTP 401 Unauthorized|401: token # expired")))


@fault("tool_error")
def unauthorised_elsewhere(p):
    return p.broken(p.check, ("HTTPError", "HTTP 401 Unauthorized"))


@fault("tool_error", runs=3)
def rare(p):
    return p.broken(p.check, ("OSError", p.pick(p.world.rare)), "raise")


@fault("llm_error")
def context_overflow(p):
    message = p.pick("maximum context length is 8192 tokens, got #|prompt is too long: # tokens")
    with p.inside(p.worker, raises=True):
        origin = p.think(error=("BadRequestError", message))
    p.finish("raise")
    return origin


@fault("knowledge_gap", runs=24)
def gap(p):
    with p.inside(p.worker):
        origin = p.call(p.search, [], given={"query": p.task})
    p.finish("give_ups")
    return origin


@fault("silent_degradation")
def empty_passed_on(p):
    with p.inside(p.worker):
        origin = p.call(p.fetch, {})
    with p.inside(p.other, raises=True):
        p.call(p.check, error=("KeyError", "'value'"), given={"record": {}})
    p.finish("raise")
    return origin


@fault("partial_output")
def error_in_result(p):
    with p.inside(p.worker):
        origin = p.call(p.backup, p.pick(p.world.soft_error))
    p.finish(p.pick("answers|give_ups"))
    return origin


@fault("partial_output")
def truncated(p):
    cut = json.dumps(p.record())[:-9]
    with p.inside(p.worker):
        origin = p.think(cut)
        origin.finish = "length"
    crashes = p.rng.random() < 0.5
    with p.inside(p.other, raises=crashes):
        error = ("JSONDecodeError", "Unterminated string starting at char 38") if crashes else None
        p.call(p.check, error=error, given={"payload": cut})
    p.finish("raise" if crashes else "answers")
    return origin


@fault("loop")
def loop(p):
    calls = []
    for _ in range(p.rng.randint(6, 9)):
        p.think()
        calls.append(p.call(p.poll, {"state": "unknown"}))
    if p.rng.random() < 0.5:
        p.open[1].error = "MaxTurnsExceeded", "Max turns (10) exceeded"
    return calls[0]


@fault("shadow_retry")
def reworded(p):
    calls = []
    with p.inside(p.worker):
        for suffix in ("", " ", "-A", "-a"):
            p.think()
            error = ("NotFound", p.pick("no job with id R-#"))
            calls.append(p.call(p.poll, error=error, given={"id": p.key["id"] + suffix}))
    p.finish("give_ups")
    return calls[0]


@fault("recursive_amplification")
def delegated_again(p):
    calls = []
    for _ in range(3):
        with p.span("agent", p.deep, p.task) as agent:
            p.think()
            calls += [p.call(p.backup, error=("HTTPError", "502 Bad Gateway")) for _ in range(2)]
            agent.error = p.wrapper()
    p.finish("raise")
    return calls[0]


@fault("horizontal_amplification")
def compounding(p):
    calls = []
    for agent, tool in ((p.worker, p.write), (p.other, p.check), (p.deep, p.commit)):
        message = "missing upstream value" if calls else "503 Service Unavailable"
        with p.inside(agent, raises=True):
            calls += [p.call(tool, error=("StageError", message)) for _ in range(3)]
    p.finish("raise")
    return calls[0]


@fault("zombie")
def zombie(p):
    with p.span("agent", p.worker, p.task) as caller:
        origin = p.call(p.backup, seconds=30)
        origin.end += 70
        caller.error = "TimeoutError", "gave up waiting after 30s"
    p.finish(p.pick("raise|give_ups"))
    return origin


@fault("stall")
def stall(p):
    with p.inside(p.worker, raises=True):
        origin = p.call(p.poll, error=("CancelledError", "cancelled"), seconds=600)
    p.open[1].error = "TimeoutError", "run exceeded its 600s budget"
    return origin


@fault("inconsistent_state")
def half_written(p):
    with p.inside(p.worker):
        p.call(p.write, {"ok": True})
        origin = p.call(p.commit, error=("Conflict", p.pick("409 version conflict on row #")))
    p.finish(p.pick("answers|give_ups"))
    return origin


@healthy(runs=150)
def plain(p):
    with p.inside(p.worker, p.deep):
        p.call(p.fetch)
        p.call(p.check, {"errors": [], "error": None, "failed": 0})
    p.finish("answers")


@healthy()
def paging(p):
    for page in range(7):
        p.call(p.list, [p.record()] if page < 6 else [], given={"page": page})
    p.finish("answers")


@healthy()
def polling(p):
    for state in ("queued", "running", "running", "running", "running", "done"):
        p.call(p.poll, {"state": state})
    p.finish("answers")


@healthy()
def fan_out(p):
    start = p.now
    for _ in range(6):
        p.now = start
        p.call(p.fetch, given={"id": p.pick("R-#")})
    p.finish("answers")


@healthy("tool_error")
def retried(p):
    for _ in range(2):
        p.call(p.fetch, error=("ServiceError", p.pick(p.world.outage)))
    p.call(p.fetch)
    p.finish(p.pick("answers|look_alikes"))


@healthy("tool_error")
def fell_back(p):
    with p.inside(p.worker, raises=True):
        p.call(p.fetch, error=("ServiceError", p.pick(p.world.outage)))
    with p.inside(p.other):
        p.call(p.backup)
    p.finish("answers")


@healthy()
def searched_again(p):
    p.call(p.search, [], given={"query": p.task})
    p.call(p.search, [p.pick(p.world.answers)], given={"query": p.task[:9]})
    p.finish("answers")


@healthy()
def regenerated(p):
    p.think(p.pick(p.world.answers)[:14]).finish = "length"
    p.finish("answers")


@healthy(runs=40)
def sounds_bad(p):
    p.call(p.search, [p.pick(p.world.look_alikes)], given={"query": p.task})
    p.finish("look_alikes")


@healthy()
def rightly_empty(p):
    p.call(p.list, [])
    p.finish("nothing_found")


def perform(script, world, rng, start):
    p = Play(world, rng, start)
    with p.span("agent", p.lead, p.task) as root:
        with p.inside(p.first):
            p.think()
            if rng.random() < 0.3:
                p.blip()
        origin = script(p)
    return root, origin
