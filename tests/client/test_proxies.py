"""The client behind proxies and private certificates, each played by a small server of the test's own."""

import contextlib
import http.server
import os
import shutil
import socketserver
import ssl
import subprocess
import threading

import pytest

from app.client import ApiError, Client, UnreachableError
from app.contracts.errors import ServiceError


@pytest.fixture(autouse=True)
def no_proxies(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy") or name.startswith("SSL_CERT")]:
        monkeypatch.delenv(name)


class Answer(http.server.BaseHTTPRequestHandler):
    """Answers with the status that the path ends in."""

    def do_GET(self):
        self.send_response(int(self.path[-3:]))
        self.send_header("Location", "https://herd.invalid/")
        self.end_headers()
        self.wfile.write(b"{}")


class Socks(Answer):
    """Grants a SOCKS5 connection (RFC 1928), and then plays the far end itself."""

    def handle(self):
        self.request.recv(100)
        self.request.sendall(b"\5\0")
        self.request.recv(100)
        self.request.sendall(b"\5\0\0\1" + bytes(6))
        super().handle()


class HangUp(socketserver.BaseRequestHandler):
    def handle(self):
        self.request.recv(100)


@contextlib.contextmanager
def serving(handler, tls=None):
    with socketserver.TCPServer(("127.0.0.1", 0), handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield f"127.0.0.1:{server.server_address[1]}"
        server.shutdown()


def test_a_socks_proxy_works_or_is_named_as_the_fault(monkeypatch):
    with serving(Socks) as address:
        monkeypatch.setenv("ALL_PROXY", f"socks5://{address}")
        assert Client("http://herd.invalid").call("GET", "/200") == {}
    with serving(HangUp) as address:
        monkeypatch.setenv("ALL_PROXY", f"socks5://{address}")
        with pytest.raises(UnreachableError, match="ALL_PROXY"):
            Client("http://herd.invalid").call("GET", "/200")
    monkeypatch.setenv("ALL_PROXY", f"socks4://me:secret@{address}")
    with pytest.raises(ServiceError, match="socks5") as refused:
        Client("http://herd.invalid")
    assert "secret" not in str(refused.value)
    with serving(Answer) as address:
        assert Client(f"http://{address}").call("GET", "/200") == {}


@pytest.mark.parametrize(("status", "words"), [(413, "too large"), (407, "password"), (301, "https://herd.invalid/")])
def test_a_proxys_refusal_is_not_taken_for_an_absent_service(status, words):
    with serving(Answer) as address, pytest.raises(ApiError, match=words) as refused:
        Client(f"http://{address}").call("GET", f"/{status}")
    assert refused.value.status == status and "Start it" not in str(refused.value)


@pytest.mark.skipif(not shutil.which("openssl"), reason="openssl is not installed")
def test_a_private_certificate_is_trusted_on_this_machine_too(monkeypatch, tmp_path):
    command = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*command.split(), "-keyout", "key", "-out", "cert"], cwd=tmp_path, check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(tmp_path / "cert", tmp_path / "key")
    with serving(Answer, tls) as address:
        with pytest.raises(UnreachableError, match="SSL_CERT_FILE"):
            Client(f"https://{address}").call("GET", "/200")
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "cert"))
        assert Client(f"https://{address}").call("GET", "/200") == {}
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "absent"))
        with pytest.raises(ServiceError, match="cannot be read"):
            Client(f"https://{address}")
