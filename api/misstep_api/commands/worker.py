"""`misstep worker`."""

import click


@click.command()
@click.option("--only", type=click.Choice(["steps", "graph"]), help="Run one of the two consumers.")
@click.option(
    "--metrics-port", type=click.IntRange(1, 65535), help="Serve Prometheus metrics at MISSTEP_HOST."
)
def worker(only: str | None, metrics_port: int | None) -> None:
    """Carry steps from Kafka into the search server and Neo4j (cluster mode)."""
    import logging
    import signal
    import threading
    from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait

    import prometheus_client

    from misstep_api.logs import configure_logs
    from misstep_api.wiring import open_services

    stopping = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stopping.set())
    with open_services() as services, ThreadPoolExecutor() as threads:
        configure_logs(services.settings.log_level)
        consumers = {name: run for name, run in services.consumers().items() if only in (None, name)}
        if metrics_port:
            prometheus_client.start_http_server(metrics_port, services.settings.host)
        logging.getLogger(__name__).info("worker started: %s", " and ".join(consumers))
        ended, _ = wait(
            [threads.submit(run, stopping) for run in consumers.values()], return_when=FIRST_EXCEPTION
        )
        stopping.set()
        for consumer in ended:
            consumer.result()


COMMANDS = [worker]
