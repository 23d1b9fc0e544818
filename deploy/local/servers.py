"""How each server is configured. Every function adds its process and Misstep's settings to the stack."""

import os
import shutil
import subprocess
import uuid
import zipfile
from pathlib import Path

from deploy.local import downloads
from deploy.local.stack import HOST, Process, Stack

KAFKA_VERSION = "4.4.0"
NEO4J_VERSION = "2026.10.2"
ELASTICSEARCH_VERSION = "9.2.0"


def kafka(stack: Stack) -> None:
    """One broker with two doors: plain, and SASL over TLS."""
    libraries = downloads.jars(
        f"org.apache.kafka:kafka_2.13:{KAFKA_VERSION}", "org.slf4j:slf4j-simple:1.7.36"
    )
    home, tls = stack.directory("kafka"), stack.directory("tls")
    plain, secure = f"{HOST}:{stack.port('kafka', 9092)}", f"{HOST}:{stack.port('kafka_tls')}"
    controller = f"{HOST}:{stack.port('kafka_controller')}"
    (home / "keystore.pem").write_text((tls / "private.key").read_text() + (tls / "public.crt").read_text())
    config = _write_settings(
        home / "server.properties",
        {
            "process.roles": "broker,controller",
            "node.id": 1,
            "controller.quorum.voters": f"1@{controller}",
            "controller.listener.names": "CONTROLLER",
            "listeners": f"PLAINTEXT://{plain},SASL_SSL://{secure},CONTROLLER://{controller}",
            "advertised.listeners": f"PLAINTEXT://{plain},SASL_SSL://{secure}",
            "listener.security.protocol.map": "PLAINTEXT:PLAINTEXT,SASL_SSL:SASL_SSL,CONTROLLER:PLAINTEXT",
            "sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-512",
            "listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config": (
                "org.apache.kafka.common.security.scram.ScramLoginModule required;"
            ),
            "listener.name.sasl_ssl.plain.sasl.jaas.config": (
                "org.apache.kafka.common.security.plain.PlainLoginModule required "
                f'user_misstep="{stack.password}";'
            ),
            "ssl.keystore.type": "PEM",
            "ssl.keystore.location": home / "keystore.pem",
            "log.dirs": home / "data",
            "auto.create.topics.enable": "false",
            "offsets.topic.replication.factor": 1,
            "offsets.topic.num.partitions": 4,
            "transaction.state.log.replication.factor": 1,
            "transaction.state.log.min.isr": 1,
            "group.initial.rebalance.delay.ms": 0,
        },
    )
    java = [downloads.program("java"), "-Xmx512m", "-XX:+UseSerialGC", "-cp", f"{libraries}/*"]
    user = ["--add-scram", f"SCRAM-SHA-512=[name=misstep,password={stack.password}]"]
    subprocess.run(
        [*java, "kafka.tools.StorageTool", "format", "-t", uuid.uuid4().hex[:21] + "A", "-c", config, *user],
        check=True,
        capture_output=True,
    )
    stack.processes["kafka"] = Process([*java, "kafka.Kafka", config], ready="Kafka Server started")
    stack.settings.update(
        MISSTEP_KAFKA_SERVERS=plain, MISSTEP_KAFKA_PARTITIONS="4", MISSTEP_KAFKA_REPLICAS="1"
    )


def neo4j(stack: Stack) -> None:
    libraries = downloads.jars(f"org.neo4j:neo4j:{NEO4J_VERSION}")
    home, tls = stack.directory("neo4j"), stack.directory("tls")
    address = f"{HOST}:{stack.port('neo4j', 7687)}"
    _write_settings(
        home / "neo4j.conf",
        {
            "server.default_listen_address": HOST,
            "server.bolt.listen_address": address,
            "server.bolt.tls_level": "REQUIRED",
            "server.http.enabled": "false",
            "server.memory.pagecache.size": "256m",
            "dbms.ssl.policy.bolt.enabled": "true",
            "dbms.ssl.policy.bolt.base_directory": tls,
            "dbms.ssl.policy.bolt.client_auth": "NONE",
            "dbms.usage_report.enabled": "false",
            "dbms.fleet_manager.enabled": "false",
            # It would announce itself to the whole local network.
            "server.fleet_discovery.enabled": "false",
            "dbms.security.allow_csv_import_from_file_urls": "false",
            "internal.dbms.cypher_ip_blocklist": "0.0.0.0/0,::/0",
            "db.query.default_language": "CYPHER_25",
            "db.tx_log.preallocate": "false",
        },
    )
    opens = [
        f"--add-opens=java.base/{package}=ALL-UNNAMED" for package in ("java.nio", "java.io", "sun.nio.ch")
    ]
    java = [downloads.program("java"), "-Xmx1g", *opens, "-cp", f"{libraries}/*"]
    subprocess.run(
        [*java, "org.neo4j.cli.AdminTool", "dbms", "set-initial-password", stack.password],
        env={**os.environ, "NEO4J_HOME": str(home), "NEO4J_CONF": str(home)},
        check=True,
        capture_output=True,
    )
    stack.processes["neo4j"] = Process(
        [
            *java,
            "org.neo4j.server.Neo4jCommunity",
            f"--home-dir={home}",
            f"--config-dir={home}",
            "--console-mode",
        ],
        ready="Started.",
    )
    stack.settings.update(
        MISSTEP_NEO4J_URL=f"bolt://{address}",
        MISSTEP_NEO4J_PASSWORD=stack.password,
        MISSTEP_NEO4J_CA_FILE=str(tls / "ca.pem"),
    )


def elasticsearch(stack: Stack, version: str) -> None:
    """Elastic's own build of the server without optional modules."""
    archive = downloads.maven_zip("org.elasticsearch.distribution.integ-test-zip", "elasticsearch", version)
    with zipfile.ZipFile(archive) as files:
        files.extractall(stack.directory("search"))
    home = stack.directory("search") / f"elasticsearch-{version}"
    for script in (home / "bin").iterdir():
        script.chmod(0o755)
    shutil.copytree(stack.directory("tls"), home / "config/tls")
    environment = {
        "ES_JAVA_HOME": _java_home(),
        "ES_JAVA_OPTS": "-Xms1g -Xmx1g",
        "ES_TMPDIR": str(home / "logs"),
    }
    security = {
        "xpack.security.enabled": "true",
        "xpack.security.http.ssl.enabled": "true",
        "xpack.security.http.ssl.key": "tls/private.key",
        "xpack.security.http.ssl.certificate": "tls/public.crt",
    }
    _write_settings(home / "config/elasticsearch.yml", {**_search_settings(stack), **security}, ": ")
    subprocess.run(
        [home / "bin/elasticsearch-users", "useradd", "misstep", "-p", stack.password, "-r", "superuser"],
        env={**os.environ, **environment},
        check=True,
        capture_output=True,
    )
    _add_search(stack, [str(home / "bin/elasticsearch")], environment, "https")
    stack.settings.update(
        MISSTEP_SEARCH_USERNAME="misstep",
        MISSTEP_SEARCH_PASSWORD=stack.password,
        MISSTEP_SEARCH_CA_FILE=str(stack.directory("tls") / "ca.pem"),
    )


def opensearch(stack: Stack, version: str) -> None:
    """The conda-forge build, which has no security plugin."""
    prefix = downloads.conda(f"opensearch={version}")
    home = stack.directory("search") / "opensearch"
    shutil.copytree(next(prefix.glob("**/config/opensearch.yml")).parents[1], home)
    for name in ("plugins", "logs"):
        (home / name).mkdir(exist_ok=True)
    _write_settings(home / "config/opensearch.yml", _search_settings(stack), ": ")
    environment = {"OPENSEARCH_JAVA_HOME": _java_home(), "OPENSEARCH_JAVA_OPTS": "-Xms1g -Xmx1g"}
    _add_search(stack, [str(home / "bin/opensearch")], environment, "http")


def minio(stack: Stack) -> None:
    server = shutil.which("minio") or str(downloads.conda("minio-server") / "bin/minio")
    address, tls = f"{HOST}:{stack.port('s3', 9000)}", stack.directory("tls")
    data = stack.directory("s3")
    (data / "misstep").mkdir()
    stack.processes["s3"] = Process(
        [server, "server", "--address", address, "--certs-dir", str(tls), str(data)],
        {
            "MINIO_ROOT_USER": "misstep",
            "MINIO_ROOT_PASSWORD": stack.password,
            "MINIO_UPDATE": "off",
            "MINIO_BROWSER": "off",
            "MINIO_CALLHOME_ENABLE": "off",
        },
        ready="API:",
    )
    stack.settings.update(
        MISSTEP_S3_URL="s3://misstep/cold",
        MISSTEP_S3_ENDPOINT=f"https://{address}",
        MISSTEP_S3_ACCESS_KEY="misstep",
        MISSTEP_S3_SECRET_KEY=stack.password,
        MISSTEP_S3_CA_FILE=str(tls / "ca.pem"),
        AWS_EC2_METADATA_DISABLED="true",
    )


def _search_settings(stack: Stack) -> dict[str, object]:
    return {
        "discovery.type": "single-node",
        "network.host": HOST,
        "http.port": stack.port("search", 9200),
        "transport.port": stack.port("search_transport"),
        "cluster.routing.allocation.disk.threshold_enabled": "false",
    }


def _add_search(stack: Stack, command: list[str], environment: dict[str, str], scheme: str) -> None:
    # These servers refuse to run as root.
    user = "nobody" if os.geteuid() == 0 else None
    if user:
        for path in [stack.directory("search"), *stack.directory("search").rglob("*")]:
            shutil.chown(path, user)
    stack.processes["search"] = Process(command, environment, ready="indices into cluster_state", user=user)
    stack.settings.update(
        MISSTEP_SEARCH_URL=f"{scheme}://{HOST}:{stack.port('search')}", MISSTEP_SEARCH_REPLICAS="0"
    )


def _java_home() -> str:
    return str(Path(downloads.program("java")).resolve().parents[1])


def _write_settings(path: Path, settings: dict[str, object], separator: str = "=") -> str:
    path.write_text("".join(f"{name}{separator}{value}\n" for name, value in settings.items()))
    return str(path)
