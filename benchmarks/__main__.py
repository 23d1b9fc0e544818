"""Runs the benchmarks behind the figures in the docs, one after another. Keep the machine otherwise idle."""

import argparse
import os
import subprocess
import sys

_MODULE = [sys.executable, "-m"]
_ON_SERVERS = [*_MODULE, "deploy.local", "run", "--", *_MODULE]
_QUICK = (
    "sdk_cost",
    "sdk_delivery",
    "ingest",
    "diagnosis",
    "grouping",
    "accuracy",
    "simulated.outside",
    "attribution",
    "guards",
    "guards_cost",
    "tool_health",
    "long_trace",
    "scale",
)
BENCHMARKS = {
    **{name: [*_MODULE, f"benchmarks.{name}"] for name in _QUICK},
    "cluster": [*_ON_SERVERS, "benchmarks.cluster"],
    "cluster_reads": [*_ON_SERVERS, "benchmarks.scale", "--cluster"],
    "soak": [*_MODULE, "benchmarks.soak"],
    "million": [*_MODULE, "benchmarks.scale", "--traces", "1000000"],
    "cluster_million": [*_ON_SERVERS, "benchmarks.scale", "--cluster", "--traces", "1000000"],
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "names", nargs="*", metavar="NAME", help=f"any of {', '.join(BENCHMARKS)}; default: all"
    )
    names = parser.parse_args().names or list(BENCHMARKS)
    if unknown := set(names) - BENCHMARKS.keys():
        parser.error(f"there is no benchmark {min(unknown)}")
    # Without cached bytecode, every start would be timed compiling.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    failed = []
    for name in names:
        print(f"\n== {name}", flush=True)
        if subprocess.run(BENCHMARKS[name], check=False).returncode:
            failed.append(name)
    sys.exit(f"These failed: {', '.join(failed)}" if failed else 0)


main()
