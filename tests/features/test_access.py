import asyncio
import re

import pytest
from fastapi.routing import iter_route_contexts

from app.contracts.roles import Role
from app.features.keys.service import create_key, revoke_key
from tests.harness import ok, refusal

# Written out apart from app/main.py, so that opening a route takes two edits. Any other route needs `train`,
# and any DELETE `admin`.
OPEN = {"GET /health", "GET /docs", "GET /openapi.json", "GET /sign-in", "POST /sign-in", "POST /sign-out"}
PREDICT = {
    "GET /ready",
    "GET /metrics",
    "GET /v1/genotypes",
    "POST /v1/genotypes",
    "GET /v1/genotypes/{id}",
    "GET /v1/genotypes/{id}/quality",
    "GET /v1/models",
    "GET /v1/models/{id}",
    "POST /v1/models/{id}/predictions",
    "GET /v1/models/{id}/report",
    "GET /v1/releases",
    "GET /v1/releases/{name}",
    "POST /v1/releases/{name}/predictions",
    "POST /v1/comparisons",
    "POST /v1/rankings",
    "GET /",
    "GET /ranking",
    "POST /ranking",
    "GET /activity",
    "GET /comparison",
    "GET /models/{id}",
    "GET /models/{id}/progress",
    "GET /releases/{name}",
    "GET /v1/phasings",
    "GET /v1/jobs",
    "GET /v1/jobs/{id}",
}


def bearer(secret):
    return {"Authorization": f"Bearer {secret}"}


def test_every_route_needs_its_role(client):
    keys = {role: create_key(client.app.state.store, name="test", role=role)[1] for role in Role}
    routes = {
        f"{method} {route.path}"
        for route in iter_route_contexts(client.app.routes)
        for method in (route.methods or set()) - {"HEAD"}
    }
    assert routes > OPEN | PREDICT
    for route in routes:
        method, path = re.sub(r"\{.*?}", "x", route).split()
        needed = Role.ADMIN if method == "DELETE" else Role.PREDICT if route in PREDICT else Role.TRAIN
        for role, headers in [(None, {}), (None, bearer("wrong")), *((role, bearer(keys[role])) for role in Role)]:
            client.cookies.clear()
            status = client.request(method, path, headers=headers, follow_redirects=False).status_code
            expected = None if route in OPEN else 401 if role is None else None if role.includes(needed) else 403
            assert status < 500 and (status if status in (401, 403) else None) == expected, (route, role)


def test_with_a_key_other_addresses_need_it_too(make_client):
    client = make_client(api_key="secret")
    for path in ("/nowhere", "/v1/models/", "/v1/models?key=secret", "/health/", "/docs/assets"):
        response = client.get(path, follow_redirects=False)
        assert "Authorization: Bearer" in refusal(response, 401)
        assert response.headers["www-authenticate"] == "Bearer"
    assert client.head("/v1/models").status_code == client.post("/health").status_code == 401
    assert client.get("/docs/assets/swagger-ui.css").status_code == 200
    ok(client.get("/v1/models", headers=bearer("secret") | {"Host": "herd.example", "X-Forwarded-For": "192.0.2.1"}))
    assert "/docs" in refusal(client.get("/nowhere", headers=bearer("secret")), 404)


def test_a_key_is_stored_hashed_and_revoking_the_last_does_not_open_the_service(client, make_client):
    store = client.app.state.store
    key, secret = create_key(store, name="herd software", role=Role.PREDICT)
    ok(client.get("/v1/models", headers=bearer(secret)))
    assert not any(secret.encode() in path.read_bytes() for path in store.files.root.glob("herdcast.db*"))
    revoke_key(store, key.id)
    assert "revoked" in refusal(client.get("/v1/models", headers=bearer(secret)), 401)
    assert make_client().get("/v1/models").status_code == 401


@pytest.mark.parametrize("path", ["/v1/models", "/health"])
def test_with_no_key_only_this_machine_is_answered(client, path):
    for headers, words in [
        ({"Host": "herd.example"}, "foreign Host"),
        ({"Host": "localhost.herd.example"}, "foreign Host"),
        ({"Origin": "https://herd.example"}, "foreign Origin"),
        ({"Origin": "http://localhost:3000"}, "foreign Origin"),
        ({"Origin": "null"}, "foreign Origin"),
        ({"X-Forwarded-For": "127.0.0.1"}, "proxy"),
        ({"Forwarded": "for=192.0.2.1"}, "proxy"),
        ({"Via": "1.1 gateway"}, "proxy"),
    ]:
        assert words in refusal(client.get(path, headers=headers), 403)
    for host in ("localhost:8000", "127.0.0.1", "[::1]:8000"):
        ok(client.get(path, headers={"Host": host, "Origin": f"http://{host}"}))


@pytest.mark.parametrize(("role", "status"), [(None, 401), (Role.PREDICT, 403)])
def test_the_key_is_checked_before_the_body_is_read(client, role, status):
    secret = create_key(client.app.state.store, name="test", role=Role.PREDICT)[1]
    headers = [(b"content-type", b"application/json"), (b"authorization", f"Bearer {role and secret}".encode())]
    scope = {"type": "http", "method": "POST", "path": "/v1/models", "query_string": b"", "headers": headers}
    sent = []

    async def receive():
        pytest.fail("The body was read")

    async def send(message):
        sent.append(message)

    asyncio.run(client.app(scope, receive, send))
    assert sent[0]["status"] == status
