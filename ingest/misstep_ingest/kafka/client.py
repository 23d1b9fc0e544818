"""A kafka-python client that is made on first use, and made anew after any failure."""

import contextlib
import threading
from collections.abc import Callable, Iterator
from typing import Any

from kafka.errors import KafkaError

from misstep_storage.contract import StoreUnavailable


class Client:
    """Starting afresh is simpler than knowing which of its errors leave a client usable."""

    def __init__(self, connect: Callable[[], Any], close: Callable[[Any], None]) -> None:
        self._connect = connect
        self._close = close
        self._lock = threading.Lock()
        self._current: Any = None

    @contextlib.contextmanager
    def use(self) -> Iterator[Any]:
        """Turns Kafka's errors into `StoreUnavailable`."""
        client = None
        try:
            if not self._lock.acquire(timeout=10):
                raise StoreUnavailable("cannot reach Kafka")
            try:
                client = self._current = self._current or self._connect()
            finally:
                self._lock.release()
            yield client
        except (KafkaError, OSError) as error:
            if client is self._current:
                self.close()
            # kafka-python reports a refused password or certificate as the same timeout as a dead broker.
            advice = "" if client else "; if it is up, check the TLS and SASL settings in MISSTEP_KAFKA_*"
            raise StoreUnavailable(f"Kafka failed: {error!r}{advice}") from error

    def close(self) -> None:
        client, self._current = self._current, None
        if client is not None:
            with contextlib.suppress(KafkaError, OSError):
                self._close(client)
