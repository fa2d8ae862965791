from datetime import timedelta

from app.contracts.roles import Role
from app.features.keys import sign_ins
from app.features.keys.service import create_key, revoke_key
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
    assert client.get("/ranking", follow_redirects=False).headers["location"] == "/"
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
