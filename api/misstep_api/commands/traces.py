"""Commands that read and annotate stored traces."""

from typing import IO, Any, get_args

import click

from misstep.model import Feedback, Outcome, TraceInfo
from misstep_api.filters import Filters
from misstep_api.options import cursor_option, filter_options, json_option, limit_option
from misstep_api.output import format_time, note, print_json, print_table, printable, progress
from misstep_api.wiring import open_services
from misstep_storage.contract import Page


@click.command("traces")
@filter_options
@limit_option(20)
@cursor_option
@json_option
def list_traces(limit: int, cursor: str | None, as_json: bool, **filters: Any) -> None:
    """List stored traces, newest first."""
    from misstep_api import traces

    with open_services() as services:
        page = traces.list_traces(services, Filters(**filters), limit, cursor)
    if as_json:
        print_json(page)
        return
    rows = [
        (s.trace_id, format_time(s.start_ns), s.outcome, s.step_count, s.pattern_id, s.task[:80] or s.name)
        for s in page.items
    ]
    print_table(
        ["Trace", "Began (UTC)", "Outcome", "Steps", "Pattern", "Task"], rows, "No stored trace matches."
    )
    _print_footer(page)


@click.command("trace")
@click.argument("trace_id")
@json_option
def show_trace(trace_id: str, as_json: bool) -> None:
    """Show one trace: its verdict, suspects, findings and steps."""
    from misstep_api import traces

    with open_services() as services:
        trace = traces.get_trace(services, trace_id)
    if as_json:
        print_json(traces.spelled_out(trace))
        return
    pattern = f", pattern {trace.pattern_id}" if trace.pattern_id else ""
    click.echo(printable(f"{trace.trace_id}: {trace.outcome}{pattern}\n{trace.task}"))
    if trace.outcome == "failure":
        suspects = [(s.step_id, s.agent, s.tool, f"{s.score:.2f}", s.reason) for s in trace.suspects]
        print_table(["Suspect", "Agent", "Tool", "Score", "Reason"], suspects)
    print_table(["Finding", "What happened"], [(f.kind, f.message) for f in trace.findings], "No findings.")
    steps = [
        (
            s.step_id,
            s.kind,
            s.agent,
            s.name,
            s.status,
            str(s.error.message if s.error else s.output or "")[:100],
        )
        for s in trace.steps
    ]
    print_table(["Step", "Kind", "Agent", "Name", "Status", "Result"], steps)


@click.command()
@click.argument("words", nargs=-1, required=True)
@filter_options
@limit_option(20)
@cursor_option
@json_option
def search(words: tuple[str, ...], limit: int, cursor: str | None, as_json: bool, **filters: Any) -> None:
    """Find traces with a step that holds all the WORDS."""
    from misstep_api import traces

    with open_services() as services:
        # With no server running, nothing else indexes what `import` stored.
        with progress("Indexing"):
            services.store.catch_up()
        page = traces.search_traces(services, " ".join(words), Filters(**filters), limit, cursor)
    if as_json:
        print_json(page)
        return
    print_table(
        ["Trace", "Step", "Text"], [(hit.trace_id, hit.step_ids[0], hit.snippet) for hit in page.items]
    )
    _print_footer(page)


@click.command()
@click.argument("trace_id")
@click.option("--outcome", type=click.Choice(get_args(Outcome)))
@click.option("--score", type=click.FloatRange(0, 1), help="From 0 (bad) to 1 (good).")
@click.option("--comment")
@click.option("--origin", metavar="STEP_ID", help="The step where the failure truly began.")
def feedback(
    trace_id: str, outcome: Outcome | None, score: float | None, comment: str | None, origin: str | None
) -> None:
    """State a run's outcome, score or true origin."""
    from misstep_api import traces

    given = Feedback(score, comment) if score is not None or comment else None
    with open_services() as services:
        known_id = traces.get_trace(services, trace_id).trace_id
        traces.annotate(services, known_id, TraceInfo(outcome=outcome, feedback=given, origin_step_id=origin))
    note("Recorded.")


@click.command()
@filter_options
@click.option(
    "--output", "-o", type=click.File("wb", atomic=True), default="-", help="[default: standard output]"
)
def export(output: IO[bytes], **filters: Any) -> None:
    """Write traces, hot or cold, as JSON Lines that `import` reads."""
    from misstep_api import traces

    with open_services() as services:
        output.writelines(traces.export_traces(services, Filters(**filters)))


def _print_footer(page: Page[Any]) -> None:
    note(f"{page.note} For more, add --cursor {page.next}" if page.next else page.note or "")


COMMANDS = [list_traces, show_trace, search, feedback, export]
