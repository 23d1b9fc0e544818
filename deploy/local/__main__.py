"""Starts and stops the local cluster."""

import contextlib
import subprocess
import sys
from collections.abc import Iterator

import click

from deploy.local import servers
from deploy.local.airflow import MISSTEP, airflow
from deploy.local.stack import HOST, STATE, WORKERS, Process, Stack

search_option = click.option(
    "--search",
    envvar="SEARCH_SERVER",
    default=f"elasticsearch={servers.ELASTICSEARCH_VERSION}",
    show_default=True,
    help="elasticsearch=VERSION or opensearch=VERSION.",
)


@click.group()
def main() -> None:
    """Kafka, Elasticsearch, Neo4j, MinIO, Airflow and two workers, on loopback."""


@main.command()
@search_option
def up(search: str) -> None:
    """Start an empty cluster, in place of any earlier one, and write .cluster/env."""
    stack = _start(search)
    print(f"Ready. Run:  set -a; . {STATE / 'env'}; set +a; {MISSTEP} serve")
    print(f"Airflow: http://{HOST}:{stack.port('airflow')}, as admin, with the password in that file.")


@main.command()
def down() -> None:
    """Stop the cluster and delete its data."""
    _stop()


@main.command(context_settings={"ignore_unknown_options": True})
@search_option
@click.argument("command", nargs=-1, required=True, type=click.UNPROCESSED)
def run(search: str, command: tuple[str, ...]) -> None:
    """Start a cluster, run COMMAND, and stop the cluster."""
    _start(search)
    try:
        sys.exit(subprocess.run(command, check=False).returncode)
    finally:
        _stop()


def _start(search: str) -> Stack:
    _stop()
    name, _, version = search.partition("=")
    search_servers = {"elasticsearch": servers.elasticsearch, "opensearch": servers.opensearch}
    if name not in search_servers or not version:
        raise click.BadParameter("write elasticsearch=VERSION or opensearch=VERSION", param_hint="--search")
    stack = Stack.create()
    try:
        with _starting(stack):
            search_servers[name](stack, version)
            for add in (servers.kafka, servers.neo4j, servers.minio):
                add(stack)
        with _starting(stack):
            airflow(stack)
            for worker in WORKERS:
                stack.processes[worker] = Process([MISSTEP, "worker"], stack.settings, "worker started")
    except BaseException:
        stack.destroy()
        raise
    (STATE / "env").write_text("".join(f"{name}={value}\n" for name, value in stack.settings.items()))
    return stack


@contextlib.contextmanager
def _starting(stack: Stack) -> Iterator[None]:
    """Starts the processes that the block adds, and waits for them."""
    earlier = set(stack.processes)
    yield
    added = [name for name in stack.processes if name not in earlier]
    for name in added:
        stack.log(name).unlink(missing_ok=True)
        stack.start(name)
    for name in added:
        stack.wait_until_ready(name)
        print(f"{name} is up", flush=True)


def _stop() -> None:
    if stack := Stack.load():
        stack.destroy()


main()
