import base64
import json
import random
import time
from concurrent.futures import ThreadPoolExecutor

import msgspec
import pytest
import zstandard
from kafka import KafkaConsumer, KafkaProducer, TopicPartition

import misstep
from misstep.model import Batch, Step
from misstep_api.jobs import all_jobs
from misstep_storage.contract import DAY_NS, PARTITIONS
from tests.api import erasing
from tests.api.runs import call, fetch, listed, run, send
from tests.cluster.stack import search_server

pytestmark = pytest.mark.cluster

NEW_YEAR_NS = 20_454 * DAY_NS


def read_topic(settings, topic):
    consumer = KafkaConsumer(bootstrap_servers=settings["MISSTEP_KAFKA_SERVERS"])
    partitions = [TopicPartition(topic, number) for number in consumer.partitions_for_topic(topic)]
    consumer.assign(partitions)
    consumer.seek_to_beginning()
    ends, messages = consumer.end_offsets(partitions), []
    while any(consumer.position(partition) < end for partition, end in ends.items()):
        messages += [message for batch in consumer.poll(500).values() for message in batch]
    consumer.close()
    return messages


def produce(settings, messages):
    producer = KafkaProducer(bootstrap_servers=settings["MISSTEP_KAFKA_SERVERS"])
    for key, value in messages:
        producer.send(settings["MISSTEP_KAFKA_TOPIC"], value, key).get(30)
    producer.close()


def test_midnight_a_step_a_week_late_and_a_20_mb_request(deploy):
    deployment = deploy(MISSTEP_SEARCH_INDEX_PERIOD="day")
    client, words = deployment.client, random.Random(0)
    across = run("midnight", start_ns=NEW_YEAR_NS - 500)
    early, late = run("late", start_ns=time.time_ns() - 8 * DAY_NS, error="boom")
    texts = [
        " ".join(f"w{words.getrandbits(24):x}g" for _ in range(size // 9))
        for size in [3_000_000] + [100_000] * 170
    ]
    big = [Step("big", f"s{n}", output=text) for n, text in enumerate(texts)]
    send(client, across, [early], big)
    call(client, "analyze")
    assert fetch(client, "traces/late")["outcome"] == "incomplete"
    send(client, across[:1], [late], across[1:])
    call(client, "analyze")

    verdicts = {t["trace_id"]: (t["outcome"], t["step_count"]) for t in fetch(client, "traces")["items"]}
    assert verdicts == {"midnight": ("success", 2), "late": ("failure", 2), "big": ("success", 171)}
    assert sorted(step["output"] for step in fetch(client, "traces/big")["steps"]) == sorted(texts)
    prefix = deployment.settings["MISSTEP_SEARCH_INDEX_PREFIX"]
    query = {"term": {"trace_id": "midnight"}}
    for day in ("31", "01"):
        assert search_server(deployment.settings).count(f"{prefix}-steps-day-{day}", query) == 1


def test_messages_written_straight_to_kafka_are_checked_and_redacted(deploy):
    deployment = deploy()
    settings, client = deployment.settings, deployment.client
    deployment.services.settle()  # Creates the topics.
    steps = [*run("direct", question="mail kim@example.com"), Step("direct", "")]
    produce(
        settings,
        [
            (b"direct", b"\xff not json"),
            (b"direct", None),
            (b"direct", msgspec.json.encode(Batch(steps=steps))),
        ],
    )
    call(client, "analyze")
    trace = fetch(client, "traces/direct")
    assert trace["step_count"] == 2
    assert "kim@" not in json.dumps(trace)
    diverted = read_topic(settings, f"{settings['MISSTEP_KAFKA_TOPIC']}.dead-letters")
    assert [json.loads(message.value)["offset"] for message in diverted] == [0, 1, 2]
    assert len(fetch(client, "dead-letters")["items"]) == 3


@pytest.mark.parametrize("mechanism", ["PLAIN", "SCRAM-SHA-512"])
def test_kafka_over_tls_with_a_password(deploy, stack, tmp_path, mechanism):
    address, authority = f"127.0.0.1:{stack.ports['kafka_tls']}", str(stack.directory("tls") / "ca.pem")
    secure = {
        "MISSTEP_KAFKA_SERVERS": address,
        "MISSTEP_KAFKA_SECURITY_PROTOCOL": "SASL_SSL",
        "MISSTEP_KAFKA_SASL_MECHANISM": mechanism,
        "MISSTEP_KAFKA_USERNAME": "misstep",
        "MISSTEP_KAFKA_PASSWORD": stack.password,
        "MISSTEP_KAFKA_CA_FILE": authority,
    }
    deployment = deploy(**secure)
    send(deployment.client, run("by-http"))
    options = {
        "security_protocol": "SASL_SSL",
        "sasl_mechanism": mechanism,
        "sasl_plain_username": "misstep",
        "sasl_plain_password": stack.password,
        "ssl_cafile": authority,
    }
    misstep.init(
        f"kafka://{address}/{deployment.settings['MISSTEP_KAFKA_TOPIC']}", kafka=options, state_dir=tmp_path
    )
    try:
        misstep.agent(lambda: "hello")()
        assert misstep.flush(timeout=30)
    finally:
        misstep.shutdown()
    call(deployment.client, "analyze")
    assert len(listed(deployment.client)) == 2


def test_doctor_names_a_wrong_password_and_lag_near_retention(deploy):
    deployment = deploy(
        workers=0, MISSTEP_KAFKA_RETENTION_HOURS=str(2 / 3600), MISSTEP_NEO4J_PASSWORD="not-the-password"
    )

    def failing():
        return {check["name"] for check in fetch(deployment.client, "checks")["items"] if not check["ok"]}

    assert failing() == {"neo4j"}
    send(deployment.client, run("unread"))
    time.sleep(1.1)
    assert failing() == {"neo4j", "step lag"}


def test_jobs_run_twice_at_once_do_no_harm(deploy):
    deployment = deploy(MISSTEP_HOT_DAYS="0")
    send(deployment.client, *(run(f"t{n}", error="boom") for n in range(20)))
    for name in ("diagnosis", "analysis", "tiering"):
        with ThreadPoolExecutor() as pool:
            job = all_jobs()[name]
            results = list(pool.map(job.run, [deployment.services] * 2, [range(PARTITIONS)] * 2))
    assert sum(result["moved"] for result in results) == 20
    assert sum(map(len, erasing.cold_content(deployment.services))) == 20
    assert [pattern["count"] for pattern in fetch(deployment.client, "patterns")["items"]] == [20]


def test_erasure_reaches_every_server_and_survives_a_replay(deploy):
    deployment = deploy(MISSTEP_HOT_DAYS="0")
    client, services, settings = deployment.client, deployment.services, deployment.settings
    services.graph.rebuild()  # Other tests share this Neo4j.

    def search_content():
        everything = f"{settings['MISSTEP_SEARCH_INDEX_PREFIX']}-*"
        server = search_server(settings)
        server.refresh(everything)
        sources = [hit["_source"] for hit in server.search(everything, {"size": 1000})["hits"]["hits"]]
        blobs = [
            base64.b64decode(source[name])
            for source in sources
            for name in ("body", "summary")
            if name in source
        ]
        opened = [
            zstandard.decompress(blob) if blob.startswith(zstandard.FRAME_HEADER) else blob for blob in blobs
        ]
        return f"{sources} {opened}"

    erasing.plant(client, services)
    assert erasing.MARKER in search_content()
    erasing.erase_and_resend(client)
    topic = settings["MISSTEP_KAFKA_TOPIC"]
    produce(settings, [(m.key, m.value) for m in read_topic(settings, topic) if m.key.startswith(b"doomed")])
    call(client, "analyze")
    services.graph.rebuild()
    erasing.assert_gone_from_the_api(client)
    diverted = read_topic(settings, f"{topic}.dead-letters")
    assert erasing.MARKER not in f"{search_content()} {erasing.cold_content(services)} {diverted}"
