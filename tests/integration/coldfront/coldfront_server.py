"""The real ColdFront on loopback, from the environment that `make coldfront` installs."""

import shutil
import subprocess
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from tests.support import servers
from tests.support.site import CHECKOUT

BIN = CHECKOUT / ".venv-coldfront" / "bin"


class Database:
    """What coldfront_centre.py plants. `run` has a statement run with that script's names."""

    def __init__(self, folder):
        if not (BIN / "coldfront").exists():
            pytest.skip("needs ColdFront in an environment of its own: make coldfront")
        self.folder = folder
        self.environment = {
            "DB_URL": f"sqlite:///{folder}/coldfront.db",
            "DJANGO_SETTINGS_MODULE": "coldfront.config.settings",
            "PLUGIN_API": "true",
            "PLUGIN_SLURM": "true",
        }

    def __enter__(self):
        with (self.folder / "log").open("w") as log:
            self._process = subprocess.Popen(
                [BIN / "python", "-I", Path(__file__).with_name("coldfront_centre.py")],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                cwd=self.folder,
                env=self.environment,
                text=True,
            )
        self.run("plant()")
        shutil.copy(self.folder / "coldfront.db", self.folder / "planted.db")
        return self

    def __exit__(self, *exception):
        self._process.communicate()

    def run(self, statement):
        print(statement, file=self._process.stdin, flush=True)
        assert self._process.stdout.readline() == "done\n", (self.folder / "log").read_text()

    def reset(self):
        shutil.copy(self.folder / "planted.db", self.folder / "coldfront.db")


class ColdFront(servers.Server):
    """`settings` and `urls` are a site's local_settings.py and local_urls.py."""

    ready_path = "/robots.txt"

    def __init__(self, folder, database, settings="", urls="", **environment):
        super().__init__(folder)
        (folder / "local_settings.py").write_text(settings)
        (folder / "local_urls.py").write_text(urls)
        variables = database.environment | environment
        variables["COLDFRONT_CONFIG"] = folder / "local_settings.py"
        variables["COLDFRONT_URLS"] = folder / "local_urls.py"
        self.command = [
            *("env", "-i", *(f"{name}={value}" for name, value in variables.items())),
            *(BIN / "coldfront", "runserver", "--noreload", "--skip-checks"),
            f"127.0.0.1:{self.port}",
        ]


class Proxy(servers.Proxy):
    """Passes the client's own token on."""

    def forward(self, request):
        request.subject = urlsplit(request.path).path.split("/")[-2]
        real = servers.send(
            "GET",
            self.behind.url + request.path.removeprefix("/monitor"),
            headers={name: request.headers[name] for name in ("Authorization", "Accept")},
        )
        return real.status_code, real.content

    def fail(self, subject, *faults):
        """The (status, body) of that list's next answers. None is the server's own."""
        left = list(faults)

        def tamper(request, body):
            if request.subject == subject and left and (fault := left.pop(0)):
                return *fault, {}

        self.tamper = tamper
