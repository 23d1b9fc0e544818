"""Success rates per decision branch and per path, over the latest runs."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from heapq import nsmallest
from typing import Literal

import numpy as np

from misstep_analysis.digests import Digest, KeptDigest
from misstep_analysis.patterns.model import Advice
from misstep_analysis.routes.checks import needed_checks
from misstep_analysis.routes.groups import Group
from misstep_analysis.routes.model import Branch, Fork
from misstep_storage.contract import Page, Store, TraceFilter
from misstep_storage.summary import Summary

Kind = Literal["decision", "path"]
Ways = dict[tuple[str, ...], list[Summary]]

_EVERYTHING = TraceFilter()
# Weights should follow the system as it is now.
_LATEST_RUNS = 5000
_MOST_FORKS, _MOST_BRANCHES = 100, 20
_DRAWS = 2000


def list_routes(
    store: Store, limit: int | None = None, cursor: str | None = None, where: TraceFilter = _EVERYTHING
) -> Page[Fork]:
    """Decisions, then paths, as of the latest analysis. Under a filter, worked out now."""
    return (_kept(store).get() if where == _EVERYTHING else _survey(store, where)[0]).page(limit, cursor)


def refresh_routes(store: Store) -> None:
    totals = sorted((one.outcome, one.count) for one in store.tally(_EVERYTHING, ["outcome"], sums=()))
    _kept(store).refresh(repr(totals), lambda: _survey(store, _EVERYTHING))


def _kept(store: Store) -> KeptDigest[Fork]:
    return KeptDigest(store, "routes", Digest[Fork])


def _survey(store: Store, where: TraceFilter) -> tuple[Digest[Fork], list[str]]:
    latest = store.summaries(where, _LATEST_RUNS)
    finished = [run for run in latest if run.outcome in ("success", "failure") and run.weight]
    ways: dict[tuple[Kind, str], Ways] = defaultdict(lambda: defaultdict(list))
    for run in finished:
        for decision, choice in run.profile.decisions.items():
            ways["decision", decision][(choice,)].append(run)
        if run.profile.path:
            ways["path", run.name][tuple(run.profile.path)].append(run)
    busiest = sorted(ways, key=lambda key: (key[0], -sum(map(len, ways[key].values())), key[1]))
    forks = [_fork(kind, name, ways[kind, name]) for kind, name in busiest[:_MOST_FORKS]]
    quoted = [branch.example_trace_id for fork in forks for branch in fork.branches]
    quoted += [trace_id for fork in forks for advice in fork.advice for trace_id in advice.trace_ids]
    return Digest(forks, f"Covers the latest {len(finished):,} finished runs."), quoted


def _fork(kind: Kind, name: str, ways: Ways) -> Fork:
    commonest = nsmallest(_MOST_BRANCHES, ways, key=lambda way: (-len(ways[way]), way))
    groups = {way: Group(ways[way]) for way in commonest}
    runs = [run for members in ways.values() for run in members]
    fork = Fork(kind=kind, name=name, runs=len(runs), branches=[], advice=[])
    rivals = {way: Group(_with_those_cut_short(way, ways)) for way in commonest}
    for (way, group), weight in zip(groups.items(), _chances(list(groups.values())), strict=True):
        better = _better(way, group, rivals)
        fork.branches.append(
            Branch(
                name=_label(way),
                runs=len(group.runs),
                success_rate=round(group.rate, 4),
                low=group.low,
                high=group.high,
                weight=weight,
                better=_label(better) if better else None,
                example_trace_id=group.runs[0].trace_id,
            )
        )
        if better:
            text = (
                f"At {name}, prefer {_label(better)} to {_label(way)}: on like requests it succeeds in "
                f"{rivals[better]}, against {group}."
            )
            trace_ids = [run.trace_id for run in group.failures[:3]]
            fork.advice.append(Advice(kind="route", text=text, trace_ids=trace_ids))
    if kind == "path":
        fork.advice += needed_checks(runs)
    return fork


def _with_those_cut_short(way: tuple[str, ...], ways: Ways) -> list[Summary]:
    """A long path looks good because the runs that failed along it never reached its end."""
    early = [run for length in range(1, len(way)) for run in ways.get(way[:length], ())]
    return ways[way] + [run for run in early if run.outcome == "failure"]


def _better(
    way: tuple[str, ...], group: Group, rivals: Mapping[tuple[str, ...], Group]
) -> tuple[str, ...] | None:
    """Stopping early, or going on after trouble, is a result of failing and no other route."""
    others = [other for other in rivals if other[: len(way)] != way[: len(other)]]
    others.sort(key=lambda other: -rivals[other].low)
    return next((other for other in others if rivals[other].beats(group)), None)


def _chances(groups: Sequence[Group]) -> list[float]:
    """Thompson sampling: how often each has the highest of the rates that its runs allow."""
    sizes, rates = np.array([(len(group.runs), group.rate) for group in groups]).T
    draws = np.random.default_rng(0).beta(1 + sizes * rates, 1 + sizes * (1 - rates), (_DRAWS, len(groups)))
    return [int(wins) / _DRAWS for wins in np.bincount(draws.argmax(axis=1), minlength=len(groups))]


def _label(way: tuple[str, ...]) -> str:
    return " → ".join(way)
