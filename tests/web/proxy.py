"""nginx on loopback, as the TLS proxy that operations.md asks for."""

import contextlib
import os
import shutil
import socket
import subprocess

import pytest

from tests.harness import free_port, wait_until

# With its defaults nginx rewrites Host and does not say that the request came over TLS, which is the hard case.
CONFIGURATION = """
daemon off; master_process off; pid nginx.pid; events {{}}
http {{
    access_log off; client_max_body_size 100k;
    client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
    server {{
        listen 127.0.0.1:{port} ssl; ssl_certificate cert.pem; ssl_certificate_key key.pem;
        location / {{ proxy_pass {upstream}; }}
    }}
}}
"""
CERTIFY = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=127.0.0.1 -days 1 -keyout key.pem -out cert.pem"


@contextlib.contextmanager
def tls_proxy(upstream, directory):
    if not (nginx := shutil.which("nginx", path=f"{os.environ['PATH']}{os.pathsep}/usr/sbin")):
        pytest.skip("nginx is not installed")
    port = free_port()
    subprocess.run(CERTIFY.split(), cwd=directory, check=True, capture_output=True)
    (directory / "nginx.conf").write_text(CONFIGURATION.format(port=port, upstream=upstream))

    def listens():
        assert process.poll() is None
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    with subprocess.Popen([nginx, "-p", directory, "-c", "nginx.conf", "-e", "stderr"]) as process:
        try:
            wait_until(listens)
            yield f"https://127.0.0.1:{port}"
        finally:
            process.terminate()
