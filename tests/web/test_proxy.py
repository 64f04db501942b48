"""Behind nginx, which ends HTTPS on the loopback address as the manual shows."""

import shutil
import socket
import ssl
import subprocess
import sys
import time
from contextlib import contextmanager

import httpx
import pytest

NGINX = shutil.which("nginx") or shutil.which("nginx", path="/usr/sbin")
pytestmark = pytest.mark.skipif(
    not (NGINX and shutil.which("openssl")), reason="proxy test: it needs nginx and openssl"
)
NAME, TOKEN = "reserving.test", "correct-horse-battery"
CONFIG = """
daemon off; master_process off; pid nginx.pid; events {{}}
http {{
    access_log off;
    client_body_temp_path body; proxy_temp_path proxy;
    fastcgi_temp_path unused; uwsgi_temp_path unused; scgi_temp_path unused;
    server {{
        listen 127.0.0.1:{port} ssl;
        ssl_certificate site.crt; ssl_certificate_key site.key;
        client_max_body_size 100m;
        location / {{ proxy_pass {service}; proxy_set_header Host $http_host; }}
    }}
}}
"""


@contextmanager
def proxy(folder, service):
    """A client that trusts only the proxy's certificate, and calls it by its name."""
    certificate = f"req -x509 -newkey rsa:2048 -nodes -days 1 -subj /CN={NAME} -keyout site.key"
    certificate += f" -addext subjectAltName=DNS:{NAME},IP:127.0.0.1 -out site.crt"
    subprocess.run(["openssl", *certificate.split()], cwd=folder, check=True, capture_output=True)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    (folder / "nginx.conf").write_text(CONFIG.format(port=port, service=service), encoding="utf-8")
    with (
        subprocess.Popen([NGINX, "-p", folder, "-c", "nginx.conf", "-e", "stderr"]) as nginx,
        httpx.Client(
            base_url=f"https://127.0.0.1:{port}",
            headers={"Host": f"{NAME}:{port}", "Origin": f"https://{NAME}:{port}"},
            verify=ssl.create_default_context(cafile=folder / "site.crt"),
            follow_redirects=True,
            trust_env=False,
            timeout=60,
        ) as client,
    ):
        try:
            while nginx.poll() is None and not (folder / "nginx.pid").exists():
                time.sleep(0.02)
            yield client
        finally:
            nginx.terminate()


def test_a_user_signs_in_and_runs_a_study_through_https(tmp_path, triangles, wait):
    command = [sys.executable, "-m", "cdrtest", "serve", "--port", "0", "--data", tmp_path / "data"]
    command += ["--register", tmp_path / "register.sqlite", "--allow-host", NAME, "--token", TOKEN]
    with subprocess.Popen(command, stderr=subprocess.PIPE, encoding="utf-8") as service:
        try:
            with proxy(tmp_path, service.stderr.readline().split()[1].rstrip("/")) as client:
                assert client.get("/", headers={"Host": "other.test"}).status_code == 400
                wanted = client.get("/runs?start=0").url.params["next"]
                signed = client.post("/login", data={"token": TOKEN, "next": wanted})
                assert "Secure" in signed.history[0].headers["set-cookie"]
                assert (signed.url.scheme, signed.url.raw_path) == ("https", b"/runs?start=0")
                sent = {"files": ("long.csv", (triangles / "long.csv").read_bytes())}
                form = client.post("/uploads", files=sent)
                assert client.post(form.url, data={"action": "run"}).url.path == "/runs/1"
                assert wait(client, 1)["status"] == "done"
                assert client.get("/api/runs/1/files/report.pdf").content.startswith(b"%PDF")
                client.post("/logout")
                assert client.get("/api/runs").status_code == 401
        finally:
            service.terminate()
