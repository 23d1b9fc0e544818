import httpx
import pytest
from google.rpc import code_pb2
from google.rpc.status_pb2 import Status

from misstep_api.app import create_app
from misstep_api.keys import KeyRing
from misstep_api.server import running_server
from misstep_api.wiring import open_services
from misstep_storage.contract import BadRequest

KEYS = {role: f"{role}-key-0123456789" for role in ("ingest", "read", "admin")}


@pytest.fixture
def guarded():
    listing = ",".join(f"{role}:{key}" for role, key in KEYS.items())
    with (
        open_services(port=0, scheduler=False, api_keys=listing, embedding_model="none") as services,
        running_server(services) as url,
        httpx.Client(base_url=url, trust_env=False) as client,
    ):
        yield client


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({}, 200),
        ({"host": "localhost:4318", "origin": "http://localhost:4318"}, 200),
        ({"host": "[::1]:4318"}, 200),
        ({"host": "rebound.example"}, 403),
        ({"host": "127.0.0.1.example:4318"}, 403),
        ({"origin": "https://page.example"}, 403),
        ({"origin": "http://127.0.0.1:1"}, 403),
        ({"origin": "null"}, 403),
    ],
)
def test_loopback_needs_no_key_and_refuses_foreign_pages(client, headers, status):
    assert client.get("/api/v1/traces", headers=headers).status_code == status


def test_no_other_address_is_served_without_keys():
    # The application is only built, never bound.
    with open_services(host="0.0.0.0") as services, pytest.raises(BadRequest, match="misstep keys create"):
        create_app(services)


def test_each_role_reaches_its_own_routes(guarded):
    requests = [
        ("POST", "/api/v1/steps"),
        ("POST", "/v1/traces"),
        ("GET", "/api/v1/traces"),
        ("POST", "/api/v1/analyze"),
    ]

    def statuses(key):
        headers = {"authorization": f"Bearer {key}"}
        return [guarded.request(*request, json={}, headers=headers).status_code for request in requests]

    assert statuses("wrong") == [401] * 4
    assert statuses(KEYS["ingest"]) == [200, 200, 403, 403]
    assert statuses(KEYS["read"]) == [403, 403, 200, 403]
    assert statuses(KEYS["admin"]) == [200] * 4
    assert guarded.get("/api/v1/traces", auth=("public", KEYS["read"])).status_code == 200


def test_otlp_is_refused_in_its_own_terms(guarded):
    reply = guarded.post("/v1/traces", headers={"content-type": "application/x-protobuf"})
    assert Status.FromString(reply.content).code == code_pb2.UNAUTHENTICATED


def test_no_documented_route_but_health_answers_without_a_key(guarded):
    paths = guarded.get("/openapi.json").json()["paths"]
    open_paths = [
        path
        for path, methods in paths.items()
        for method in methods
        if guarded.request(method, path).status_code != 401
    ]
    assert open_paths == ["/healthz"]


def test_a_stored_key_works_until_it_is_revoked(services, run_misstep):
    made = run_misstep("keys", "create", "--role", "read", "--name", "dashboards", "--json").json()
    assert KeyRing(services.store.documents).role_of(made["key"]) == "read"
    assert made["key"] not in str(services.store.documents.page("api_keys", 10))
    assert [key["name"] for key in run_misstep("keys", "list", "--json").json()["items"]] == ["dashboards"]
    assert run_misstep("keys", "revoke", made["id"]).returncode == 0
    assert KeyRing(services.store.documents).role_of(made["key"]) is None
