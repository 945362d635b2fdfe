"""Real Prometheus, VictoriaMetrics and InfluxDB 1 on loopback, and a proxy to put before them."""

import json
import shutil
import socket
import subprocess
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

import pytest
import requests

USER, PASSWORD = "reader", "open sesame"
_PASSWORD_BCRYPT = "$2b$04$n3/WI55odte0oKGOLjZcqeGbaJyYewoes5V98JlBcsflr49f3hGaa"


def need(*programs):
    if missing := [name for name in programs if not shutil.which(name)]:
        pytest.skip(f"needs {', '.join(missing)}, which .ci/run installs")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def send(method, url, **options):
    with requests.Session() as session:
        session.trust_env = False
        return session.request(method, url, timeout=60, **options)


class Server:
    scheme, ready_path, access = "http", "", {}

    def __init__(self, folder):
        self.folder, self.port = folder, free_port()

    @property
    def url(self):
        return f"{self.scheme}://127.0.0.1:{self.port}"

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *exception):
        self.kill()

    def start(self):
        with (self.folder / "log").open("ab") as log:
            self.process = subprocess.Popen(self.command, stdout=log, stderr=log, cwd=self.folder)
        deadline = time.monotonic() + 120
        while not self._is_ready():
            if self.process.poll() is not None or time.monotonic() > deadline:
                self.kill()
                pytest.fail((self.folder / "log").read_text())
            time.sleep(0.05)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def _is_ready(self):
        try:
            return send("GET", self.url + self.ready_path, **self.access).ok
        except requests.ConnectionError:
            return False


def make_blocks(folder, samples):
    """From (name, labels, epoch milliseconds, value), in order of time within each series."""
    need("promtool")
    lines = [
        # promtool cuts a time to milliseconds, so one just below would lose a whole one.
        f"{name}{{{','.join(f'{k}={json.dumps(v)}' for k, v in labels.items())}}} "
        f"{value} {at // 1000}.{at % 1000:03d}4\n"
        for name, labels, at, value in samples
    ]
    (folder / "samples.txt").write_text("".join(lines) + "# EOF\n")
    command = [
        "promtool",
        "tsdb",
        "create-blocks-from",
        "openmetrics",
        "--max-block-duration=9999h",
    ]
    subprocess.run([*command, "samples.txt", "blocks"], cwd=folder, check=True, capture_output=True)
    return folder / "blocks"


class Prometheus(Server):
    """It scrapes nothing. With `is_private` it wants TLS and a password."""

    ready_path = "/-/ready"

    def __init__(self, folder, blocks, *flags, config="{}", is_private=False):
        need("prometheus")
        super().__init__(folder)
        shutil.copytree(blocks, folder / "data")
        (folder / "prometheus.yml").write_text(config)
        self.command = [
            "prometheus",
            "--config.file=prometheus.yml",
            "--storage.tsdb.path=data",
            f"--web.listen-address=127.0.0.1:{self.port}",
            *flags,
        ]
        if is_private:
            self._make_private()

    def _make_private(self):
        need("openssl")
        request = """openssl req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out ca.pem -days 2
            -subj /CN=test -addext subjectAltName=IP:127.0.0.1"""
        subprocess.run(request.split(), cwd=self.folder, check=True, capture_output=True)
        web = {
            "tls_server_config": {"cert_file": "ca.pem", "key_file": "key.pem"},
            "basic_auth_users": {USER: _PASSWORD_BCRYPT},
        }
        (self.folder / "web.yml").write_text(json.dumps(web))
        self.command.append("--web.config.file=web.yml")
        self.scheme = "https"
        self.access = {"auth": (USER, PASSWORD), "verify": str(self.folder / "ca.pem")}


class VictoriaMetrics(Server):
    ready_path = "/health"

    def __init__(self, folder, *flags):
        need("victoria-metrics")
        super().__init__(folder)
        self.command = [
            "victoria-metrics",
            "-storageDataPath=data",
            f"-httpListenAddr=127.0.0.1:{self.port}",
            *flags,
        ]

    def write(self, samples):
        """From (name, labels, epoch milliseconds, value)."""
        series = {}
        for name, labels, at, value in samples:
            metric = {"__name__": name, **labels}
            own = series.setdefault(str(metric), {"metric": metric, "timestamps": [], "values": []})
            own["timestamps"].append(at)
            own["values"].append(value)
        body = "\n".join(map(json.dumps, series.values()))
        send("POST", f"{self.url}/api/v1/import", data=body).raise_for_status()
        # It keeps new samples in memory, unseen by queries, until it has a reason to write them.
        self.process.terminate()
        self.process.wait()
        self.start()


class Influx(Server):
    """It always wants a password."""

    ready_path, access = "/ping", {"auth": (USER, PASSWORD)}

    def __init__(self, folder, limits=""):
        need("influxd")
        super().__init__(folder)
        (folder / "influxdb.conf").write_text(f"""
            reporting-enabled = false
            bind-address = "127.0.0.1:{free_port()}"
            [meta]
            dir = "{folder}/meta"
            [data]
            dir = "{folder}/data"
            wal-dir = "{folder}/wal"
            [monitor]
            store-enabled = false
            [http]
            bind-address = "127.0.0.1:{self.port}"
            auth-enabled = true
            max-row-limit = 100
            [coordinator]
            {limits}
        """)
        self.command = ["influxd", "-config", "influxdb.conf"]

    def __enter__(self):
        self.start()
        try:
            self.execute(f"CREATE USER {USER} WITH PASSWORD '{PASSWORD}' WITH ALL PRIVILEGES")
        except BaseException:
            self.kill()
            raise
        return self

    def execute(self, statement):
        send("POST", f"{self.url}/query", data={"q": statement}, **self.access).raise_for_status()

    def write(self, lines, database="telegraf"):
        self.execute(f'CREATE DATABASE "{database}"')
        body = "\n".join(lines).encode()
        reply = send("POST", f"{self.url}/write?db={database}", data=body, **self.access)
        assert reply.ok, reply.text


class Proxy(ThreadingHTTPServer):
    """Serves a real server under /monitor. `tamper` may give another (status, body, headers)."""

    def __init__(self, behind):
        super().__init__(("127.0.0.1", 0), _Forwarding)
        self.behind, self.requests = behind, []
        self.tamper = lambda request, body: None
        self.url = f"http://127.0.0.1:{self.server_port}/monitor"

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *exception):
        self.shutdown()
        self.server_close()

    def forward(self, request):
        path = urlsplit(request.path).path.removeprefix("/monitor")
        place = {"data" if request.command == "POST" else "params": request.parameters}
        real = send(request.command, self.behind.url + path, **place, **self.behind.access)
        return real.status_code, real.content


class _Forwarding(BaseHTTPRequestHandler):
    def do_GET(self):
        form = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.parameters = dict(
            parse_qsl(urlsplit(self.path).query) + parse_qsl(form.decode("latin-1"))
        )
        self.query = self.parameters.get("query") or self.parameters.get("q") or ""
        self.server.requests.append(self)
        status, body = self.server.forward(self)
        status, body, headers = self.server.tamper(self, body) or (status, body, {})
        try:
            self.send_response(status)
            for name, value in ({"Content-Length": len(body)} | headers).items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(body)
        except ConnectionError:
            pass  # The client gave up, as some tests mean it to.

    do_POST = do_GET

    def log_message(self, *arguments):
        pass
