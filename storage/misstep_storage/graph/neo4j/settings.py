"""How to reach Neo4j: `MISSTEP_NEO4J_*`."""

from msgspec import Struct


class Neo4jSettings(Struct, kw_only=True, frozen=True):
    """For TLS use a `+s` scheme, or a plain one with `ca_file`."""

    url: str
    username: str = "neo4j"
    password: str | None = None
    database: str = "neo4j"
    ca_file: str | None = None
