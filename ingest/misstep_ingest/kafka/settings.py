"""How to reach Kafka, and the shape of Misstep's topics: `MISSTEP_KAFKA_*`."""

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

Positive = Annotated[int, Meta(ge=1)]


class KafkaSettings(Struct, kw_only=True, frozen=True):
    # host:port, separated by commas.
    servers: Annotated[str, Meta(pattern=r"^ *[^\s,/]+:\d+ *(, *[^\s,/]+:\d+ *)*$")]
    topic: Annotated[str, Meta(pattern=r"^[\w.-]{1,200}$")] = "misstep"
    # These four apply when Misstep creates the topics.
    partitions: Positive = 16
    replicas: Positive = 3
    retention_hours: Annotated[float, Meta(gt=0)] = 72
    max_message_bytes: Annotated[int, Meta(ge=65_536)] = 16 * 2**20
    security_protocol: Literal["PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"] = "PLAINTEXT"
    sasl_mechanism: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"] = "PLAIN"
    username: str | None = None
    password: str | None = None
    ca_file: str | None = None
    cert_file: str | None = None
    key_file: str | None = None

    @property
    def graph_topic(self) -> str:
        """Carries the ids of traces that changed in the store."""
        return f"{self.topic}.graph"

    @property
    def dead_letter_topic(self) -> str:
        return f"{self.topic}.dead-letters"

    def client_options(self) -> dict[str, Any]:
        return {
            "bootstrap_servers": self.servers.replace(" ", "").split(","),
            "client_id": "misstep",
            "security_protocol": self.security_protocol,
            "sasl_mechanism": self.sasl_mechanism,
            "sasl_plain_username": self.username,
            "sasl_plain_password": self.password,
            "ssl_cafile": self.ca_file,
            "ssl_certfile": self.cert_file,
            "ssl_keyfile": self.key_file,
            "bootstrap_timeout_ms": 5000,
            "reconnect_backoff_max_ms": 2000,
        }


def group_of(topic: str) -> str:
    """Each topic has its own consumer group, so that one's outage delays nothing else."""
    return f"{topic}.workers"
