"""Writes parcels straight to Kafka: one message for each trace in a parcel, keyed by the trace's id."""

import os
from collections import defaultdict
from collections.abc import Mapping
from typing import Any
from urllib.parse import urlsplit

import msgspec

from misstep.delivery.loopback import is_loopback
from misstep.delivery.parcel import Parcel, Refused

_TIMEOUT = 30


class _Keyed(msgspec.Struct):
    trace_id: str


_read_key = msgspec.json.Decoder(_Keyed).decode


class KafkaTransport:
    """`options` go to kafka-python's producer as they are, which is how TLS and SASL are set."""

    def __init__(self, endpoint: str, options: Mapping[str, Any], compress: bool | None) -> None:
        servers, _, self._topic = endpoint.removeprefix("kafka://").rstrip("/").partition("/")
        if not servers or not self._topic:
            raise ValueError(f"A Kafka endpoint is kafka://host:port[,host:port]/topic, not {endpoint!r}.")
        try:
            from kafka import KafkaProducer
        except ImportError as error:
            raise ImportError("A kafka:// endpoint needs the extra: pip install 'misstep[kafka]'") from error
        if unknown := options.keys() - KafkaProducer.DEFAULT_CONFIG.keys():
            raise ValueError(f"kafka-python's producer has no option {min(unknown)!r}.")
        if compress is None:
            compress = not all(
                is_loopback(urlsplit(f"//{each}").hostname or "") for each in servers.split(",")
            )
        self._options = {
            "bootstrap_servers": servers.split(","),
            "client_id": "misstep-sdk",
            "acks": "all",
            "compression_type": "gzip" if compress else None,
            "batch_size": 256 * 1024,
            "linger_ms": 20,
            # Short, because the spool is a better place to wait than the producer's unbounded buffer.
            "bootstrap_timeout_ms": 5000,
            "max_block_ms": 5000,
            "request_timeout_ms": 10_000,
            "delivery_timeout_ms": 20_000,
            "metrics_enabled": False,
            **options,
        }
        self._producer: Any = None

    def send(self, parcel: Parcel) -> None:
        from kafka import errors

        # Made here, in the sending thread, because its constructor blocks until a broker answers.
        if self._producer is None:
            self._producer = _open_producer(self._options)
        try:
            receipts = [
                self._producer.send(self._topic, msgspec.json.encode(part), key.encode())
                for key, part in _by_trace(parcel).items()
            ]
            self._producer.flush(_TIMEOUT)
            for receipt in receipts:
                receipt.get(_TIMEOUT)
        except (errors.MessageSizeTooLargeError, errors.RecordListTooLargeError) as error:
            raise Refused(str(error)) from error
        except Exception:
            self.close()
            raise

    def close(self) -> None:
        producer, self._producer = self._producer, None
        if producer is not None:
            producer.close(timeout=0)


def _open_producer(options: dict[str, Any]) -> Any:
    from kafka import KafkaProducer

    owner = os.getpid()

    class Producer(KafkaProducer):  # type: ignore[misc]
        def close(self, *args: Any, **kwargs: Any) -> None:
            # A forked child shares the parent's sockets, and has no thread that would finish a flush.
            if os.getpid() == owner:
                super().close(*args, **kwargs)

        def flush(self, timeout: float | None = None) -> None:
            # `close(0)` flushes first. With anything unsent that would raise, and leave its thread running.
            if timeout != 0:
                super().flush(timeout)

    producer = Producer(**options)
    # Its own exit hook would close it before ours has sent the last steps.
    producer._unregister_cleanup()
    return producer


def _by_trace(parcel: Parcel) -> dict[str, Parcel]:
    if parcel.sender:
        return {parcel.sender: parcel}
    parts: defaultdict[str, Parcel] = defaultdict(Parcel)
    for step in parcel.steps:
        parts[_read_key(step).trace_id].steps.append(step)
    for update in parcel.updates:
        parts[_read_key(update).trace_id].updates.append(update)
    return parts
