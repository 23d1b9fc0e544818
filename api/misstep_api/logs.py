"""Structured logs on standard error: readable on a terminal, and JSON Lines anywhere else."""

import logging
import sys

import structlog


def configure_logs(level: str) -> None:
    rendering: list[structlog.typing.Processor] = (
        [structlog.dev.ConsoleRenderer(exception_formatter=structlog.dev.plain_traceback)]
        if sys.stderr.isatty()
        else [structlog.processors.format_exc_info, structlog.processors.JSONRenderer(ensure_ascii=False)]
    )
    handler = logging.StreamHandler()
    handler.setFormatter(
        structlog.stdlib.ProcessorFormatter(
            foreign_pre_chain=[
                structlog.stdlib.add_log_level,
                structlog.stdlib.add_logger_name,
                structlog.processors.TimeStamper("iso"),
            ],
            processors=[structlog.stdlib.ProcessorFormatter.remove_processors_meta, *rendering],
        )
    )
    # Libraries report every request at INFO, so the level applies to Misstep's own loggers.
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    # It reports a fault of its own whenever another thread keeps it waiting for 0.1 s.
    logging.getLogger("kafka.net.selector").setLevel(logging.ERROR)
    for package in ("misstep_api", "misstep_analysis", "misstep_ingest", "misstep_storage"):
        logging.getLogger(package).setLevel(level.upper())
