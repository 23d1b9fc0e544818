"""False alarms in simulated steady weeks, and how early a creep in latency is flagged."""

import argparse
import itertools

import numpy as np

from misstep_analysis.tool_health.history import CALL, History, Hour
from misstep_analysis.tool_health.judging import judge
from misstep_storage.contract import DAY_NS, HOUR_NS

# The sigma of log-normal latency, and the daily swing around its median.
SPREADS = (0.25, 0.6, 1.2)
CYCLES = (0.0, 0.3, 0.5)
ERROR_RATE = 0.02


def simulate(seed, hours, calls_an_hour, spread, cycle, slowness=lambda _: 1.0):
    """Yields the tool's health at the end of each hour."""
    random, history = np.random.default_rng(seed), History("tool", {})
    phase = random.uniform(0, 2 * np.pi)
    for hour in range(hours):
        calls = np.zeros(calls_an_hour, CALL)
        calls["at_ns"] = np.sort(random.integers(0, HOUR_NS, calls_an_hour)) + hour * HOUR_NS
        swing = 1 + cycle * np.sin(2 * np.pi * calls["at_ns"] / DAY_NS + phase)
        calls["failed"] = random.random(calls_an_hour) < ERROR_RATE
        usual_ms = 200 * swing * random.lognormal(0, spread, calls_an_hour)
        calls["ms"] = np.where(calls["failed"], 0, usual_ms * slowness(hour))
        history.hours[hour * HOUR_NS] = Hour(calls_an_hour, int(calls["failed"].sum()), 0, calls.tobytes())
        history.thin()
        yield judge(history)


def creep(hour):
    """Steady for three days, and then a tenth of the usual latency more each hour."""
    return 1 + max(hour - 71, 0) / 10


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--weeks", type=int, default=5, help="Of each kind.")
    parser.add_argument("--calls-an-hour", type=int, default=60)
    options = parser.parse_args()
    print(f"{options.calls_an_hour} calls an hour, {ERROR_RATE:.0%} errors, judged every hour")
    print("spread  cycle  weeks with an alarm  ... after day 2  creep flagged at (median, worst)")
    for kind, (spread, cycle) in enumerate(itertools.product(SPREADS, CYCLES)):
        alarmed, late, flagged = 0, 0, []
        for week in range(options.weeks):
            seed, load = (kind, week), (options.calls_an_hour, spread, cycle)
            alarms = [tool.state != "healthy" for tool in simulate(seed, 168, *load)]
            alarmed, late = alarmed + any(alarms), late + any(alarms[48:])
            creeping = itertools.islice(enumerate(simulate(seed, 168, *load, creep)), 72, None)
            flagged.append(next((creep(hour) for hour, tool in creeping if tool.state != "healthy"), np.inf))
        print(
            f"{spread:6}  {cycle:5.0%}  {alarmed:14} of {options.weeks}  {late:15}"
            f"  {np.median(flagged):.1f}x, {max(flagged):.1f}x"
        )


if __name__ == "__main__":
    main()
