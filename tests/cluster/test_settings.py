"""A wrong setting is named."""

import contextlib
import subprocess
import sys

import pytest
from kafka import KafkaAdminClient

from misstep_api.checks import run_checks
from misstep_api.wiring import open_services
from misstep_storage.contract import BadRequest
from tests.cluster.stack import isolated_settings

# Nothing connects to these.
UNUSED = {
    "MISSTEP_KAFKA_SERVERS": "127.0.0.1:1, 127.0.0.1:2",
    "MISSTEP_SEARCH_URL": "http://127.0.0.1:1",
    "MISSTEP_NEO4J_URL": "bolt://127.0.0.1:1",
    "MISSTEP_S3_URL": "s3://unused",
}


def failures(settings, **overrides):
    with open_services(settings, **overrides) as services:
        return {check.name: check.detail for check in run_checks(services) if not check.ok}


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("KAFKA_SERVERS", "127.0.0.1:port"),
        ("NEO4J_URL", ""),
        *((f"{server}_CA_FILE", "absent.pem") for server in ("KAFKA", "SEARCH", "NEO4J", "S3")),
    ],
)
def test_at_the_start(name, value):
    with pytest.raises(BadRequest, match=f"MISSTEP_{name}"):
        open_services({**UNUSED, f"MISSTEP_{name}": value})


def test_no_client_is_loaded_before_it_is_needed():
    program = (
        f"import sys; from misstep_api.wiring import open_services; open_services({UNUSED}).archive; "
        "print({'boto3', 'elastic_transport', 'kafka', 'neo4j', 'pyarrow'} & sys.modules.keys())"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "set()\n"


@pytest.mark.cluster
@pytest.mark.parametrize(
    ("overrides", "check", "cause"),
    [
        ({"kafka_replicas": 3}, "kafka", "MISSTEP_KAFKA_REPLICAS"),
        ({"neo4j_database": "absent"}, "neo4j", "absent"),
        ({"s3_endpoint": "nonsense"}, "cold tier", "MISSTEP_S3_"),
        ({"s3_secret_key": ""}, "cold tier", "secret_access_key"),
    ],
)
def test_by_the_doctor(overrides, check, cause):
    assert cause in failures(isolated_settings(), **overrides)[check]


@pytest.mark.cluster
def test_a_compacted_topic():
    settings = isolated_settings()
    shape = {"num_partitions": 1, "replication_factor": 1, "configs": {"cleanup.policy": "compact"}}
    with contextlib.closing(KafkaAdminClient(bootstrap_servers=settings["MISSTEP_KAFKA_SERVERS"])) as admin:
        admin.create_topics({settings["MISSTEP_KAFKA_TOPIC"]: shape}, wait_for_metadata=True)
    assert "compacted" in failures(settings)["kafka"]
