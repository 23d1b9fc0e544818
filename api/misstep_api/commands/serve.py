"""`misstep serve`."""

import click


@click.command()
@click.option(
    "--host", help="The address to listen on. Any but loopback needs API keys.  [default: 127.0.0.1]"
)
@click.option("--port", type=click.IntRange(0, 65535), help="[default: 4318]")
def serve(host: str | None, port: int | None) -> None:
    """Run the API, the OTLP receiver, the console and the scheduler."""
    import signal

    from misstep_api.logs import configure_logs
    from misstep_api.wiring import open_services

    # Uvicorn raises the signal again after its clean shutdown, and the store still has to close.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with open_services(host=host, port=port) as services, services.with_sidecar():
        # Imported only now, so that the two processes load side by side.
        from misstep_api import server

        configure_logs(services.settings.log_level)
        server.serve(services)


COMMANDS = [serve]
