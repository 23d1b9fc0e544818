"""Prometheus metrics of ingestion, in the default registry."""

from prometheus_client import Counter, Histogram

ACCEPTED = Counter("misstep_ingest_steps", "Steps written durably, repeats included", ["source"])
REJECTED = Counter("misstep_ingest_rejections", "Steps and requests that became dead letters", ["source"])
REFUSED = Counter("misstep_ingest_refusals", "Requests turned away, by HTTP status", ["status"])
SENDER_DROPS = Counter("misstep_sender_drops", "What SDKs report that they dropped")
WRITE_SECONDS = Histogram("misstep_ingest_write_seconds", "Time to write one batch durably")
