from datetime import timedelta
from urllib.parse import urlencode

from app.contracts.roles import Role
from app.features.keys import sign_ins
from app.features.keys.service import create_key, revoke_key
from app.main import ROUTERS
from app.runtime.http.access import rules
from app.web.pages import PAGE_PATHS
from tests.harness import refusal

BROWSER = {"Accept": "text/html,*/*;q=0.8"}


def sign_in(client, key, **headers):
    return client.post("/sign-in", data={"key": key}, headers=headers, follow_redirects=False)


def test_the_cookie_has_its_keys_role_and_ends_with_it(client):
    key, secret = create_key(client.app.state.store, name="office", role=Role.PREDICT)
    form = client.get("/", headers=BROWSER)
    assert form.status_code == 401 and 'action="/sign-in"' in form.text
    assert "Authorization: Bearer" in refusal(client.get("/"), 401)
    assert "unknown" in refusal(sign_in(client, "wrong"), 401) and not client.cookies

    cookie = sign_in(client, f" {secret}\n").headers["set-cookie"]
    assert "HttpOnly" in cookie and "SameSite=strict" in cookie and "Secure" not in cookie and secret not in cookie
    statuses = [
        client.get(path).status_code for path in ("/", "/v1/models/x/report", "/v1/studies/x/report", "/v1/models")
    ]
    assert statuses == [200, 404, 403, 401]
    assert "Drop the file again" in client.get("/ranking").text
    revoke_key(client.app.state.store, key.id)
    assert "Sign in again" in refusal(client.get("/"), 401)


def test_the_cookie_ends_with_time_sign_out_or_a_changed_key(make_client, monkeypatch):
    client = make_client(api_key="first")
    sign_in(client, "first")
    cookie = {"Cookie": f"{sign_ins.COOKIE}={client.cookies[sign_ins.COOKIE]}"}
    assert make_client(api_key="first").get("/", headers=cookie).status_code == 200
    assert make_client(api_key="second").get("/", headers=cookie).status_code == 401
    with monkeypatch.context() as patch:
        patch.setattr(sign_ins, "LIFETIME", timedelta(0))
        assert client.get("/").status_code == 401
    client.post("/sign-out")
    assert not client.cookies and client.get("/", headers=cookie).status_code == 401


def test_forms_from_another_origin_are_refused(make_client):
    client = make_client(api_key="secret")
    sign_in(client, "secret", Origin="http://localhost")
    for headers in ({"Origin": "http://localhost:3000"}, {"Origin": "null"}, {"Sec-Fetch-Site": "same-site"}):
        for response in (client.post("/ranking", headers=headers), sign_in(client, "secret", **headers)):
            assert "another site" in refusal(response, 403)
    proxied = sign_in(client, "secret", **{"Origin": "https://herd.example", "Sec-Fetch-Site": "same-origin"})
    assert "Secure" in proxied.headers["set-cookie"]


def test_signing_in_leads_on_to_our_own_pages_only(make_client):
    client = make_client(api_key="secret")
    asked = "/herdbooks/a/animal?id=NL+1%262"
    form = client.get(asked, headers=BROWSER)
    assert f'action="/sign-in?{urlencode({"next": asked})}"' in form.text
    elsewhere = [
        "https://example.org/",
        "//example.org",
        "/\\example.org",
        "/models/\r\nA: b",
        "/v1/models",
        "/sign-out",
        "",
    ]
    for target, reached in [(asked, asked), *((target, "/") for target in elsewhere)]:
        answer = client.post("/sign-in", params={"next": target}, data={"key": "secret"}, follow_redirects=False)
        assert answer.headers["location"] == reached


def test_every_page_has_the_role_of_its_api_call_and_refuses_forged_forms(make_client):
    client = make_client(api_key="secret")
    pages = [rule for rule in rules(ROUTERS) if PAGE_PATHS.fullmatch(rule.path)]
    assert {rule.path for rule in rules(ROUTERS) if not rule.path.startswith("/v1/")} - {r.path for r in pages} == {
        "/docs",
        "/health",
        "/ready",
        "/metrics",
    }
    for_predict_keys = {
        "GET": {"/", "/activity", "/comparison", "/models/{id}", "/models/{id}/progress", "/releases/{name}"}
        | {"/ranking", "/sign-in", "/v1/models/{id}/report"},
        "POST": {"/ranking", "/sign-in", "/sign-out"},
    }
    _, secret = create_key(client.app.state.store, name="lab", role=Role.PREDICT)
    for rule in pages:
        sign_in(client, secret)
        refused = client.request(rule.method, rule.path).status_code == 403
        assert refused == (rule.path not in for_predict_keys[rule.method]), rule
        if rule.method == "POST":
            sign_in(client, "secret")
            forged = client.post(rule.path, data={"key": "secret"}, headers={"Origin": "http://localhost:3000"})
            assert "another site" in refusal(forged, 403)
