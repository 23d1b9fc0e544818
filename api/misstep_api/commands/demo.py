"""`misstep demo`."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import click

from misstep_api.options import json_option
from misstep_api.output import note, print_json, progress

if TYPE_CHECKING:
    from misstep_api.wiring import Services


@click.command()
@click.option(
    "--serve/--no-serve", default=True, help="Open the console afterwards, or just print the report."
)
@click.option("--runs", type=click.IntRange(1), default=600, show_default=True, help="Customer requests.")
@click.option("--seed", type=int, default=0, show_default=True)
@click.option("--port", type=click.IntRange(0, 65535), default=0, help="[default: any free port]")
@json_option
def demo(serve: bool, runs: int, seed: int, port: int, as_json: bool) -> None:
    """Run a customer-service app with faults, analyse its traces and open the console.

    Its model is scripted. The traces are thrown away afterwards, unless MISSTEP_DATA_DIR is set.
    """
    import signal
    import threading
    import webbrowser
    from contextlib import suppress

    from misstep_analysis.jobs import analyze
    from misstep_api.pattern_tables import print_report
    from misstep_api.server import running_server

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with _demo_services(port) as services, running_server(services) as url:
        _record(url, runs, seed)
        with progress("Diagnosing", runs) as advance:
            analyze(services.store, services.embedder, advance)
        (print_json if as_json else print_report)(services.patterns.ranked())
        if serve:
            note(f"The console is at {url} until you press Ctrl-C.")
            with suppress(KeyboardInterrupt):
                if os.isatty(1):
                    threading.Thread(target=webbrowser.open, args=(url,), daemon=True).start()
                threading.Event().wait()


@contextmanager
def _demo_services(port: int) -> Iterator[Services]:
    """Embedded and on loopback, whatever deployment the environment describes."""
    from tempfile import TemporaryDirectory

    from misstep_api.wiring import open_services

    with (
        TemporaryDirectory(prefix="misstep-demo-") as scratch,
        open_services(
            {},
            data_dir=os.environ.get("MISSTEP_DATA_DIR") or scratch,
            embedding_model=os.environ.get("MISSTEP_EMBEDDING_MODEL"),
            port=port,
            scheduler=False,
        ) as services,
    ):
        yield services


def _record(url: str, runs: int, seed: int) -> None:
    from tempfile import TemporaryDirectory

    import misstep
    from misstep_api.demo.clock import Clock
    from misstep_api.demo.traffic import serve_customers

    clock = Clock()
    with TemporaryDirectory() as state_dir, progress("Serving customers", runs) as advance:
        misstep.init(url, api_key="", project="demo", sampling="all", state_dir=state_dir, clock=clock)
        try:
            for _ in serve_customers(runs, seed, clock):
                advance(1)
            if not misstep.flush(timeout=60):
                raise click.ClickException(f"the demo's steps did not all reach its server at {url}")
        finally:
            misstep.shutdown()


COMMANDS = [demo]
