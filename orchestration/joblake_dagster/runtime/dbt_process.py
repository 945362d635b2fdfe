"""Drives the dbt worker of one lake. Importing this imports neither Dagster nor dbt.

It stands in for dagster-dbt's DbtCliResource, which starts dbt afresh for each command and
first runs `dbt --version`, a check that goes online.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from joblake.config.dbt_project import PROJECT_DIR, project_fingerprint
from joblake.errors import JoblakeError
from joblake.lake.commits import short_hash
from joblake.lake.locks import Lock

NO_TELEMETRY = {
    "DO_NOT_TRACK": "1",
    "DBT_SEND_ANONYMOUS_USAGE_STATS": "false",
    "DAGSTER_DISABLE_TELEMETRY": "1",
    "GX_ANALYTICS_ENABLED": "false",
}


class DbtProcess:
    """Starts when first needed, and stops at the end of a `with` block."""

    def __init__(self, work: Path) -> None:
        self._work = work
        self.parse_lock = Lock(work / "parse.lock", patience_seconds=600)
        self._process: subprocess.Popen[str] | None = None
        self._has_manifest = self._has_run = False

    def __enter__(self) -> "DbtProcess":
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop()

    def start(self) -> subprocess.Popen[str]:
        if self._process is None:
            # Settings meant for the user's own dbt projects must not steer this one.
            inherited = {k: v for k, v in os.environ.items() if not k.startswith("DBT_")}
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-u", "-m", "joblake_dagster.runtime.dbt_worker"],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                env=inherited | NO_TELEMETRY | {"JOBLAKE_WORK": str(self._work)},
                encoding="utf-8",
                errors="replace",
            )
        return self._process

    def stop(self) -> None:
        """What dbt committed is safe in DuckDB's log, so there is nothing to wait for."""
        process, self._process = self._process, None
        self._has_manifest = self._has_run = False
        if process is not None:
            process.kill()
            process.communicate()

    def parsed(self) -> Path:
        """The folder with manifest.json, parsing first if the project has changed since."""
        # A parse holds paths, so it is of no use once the lake or the package has moved.
        identity = short_hash([project_fingerprint(), str(self._work), str(PROJECT_DIR)])
        target = self._work / "dbt" / f"parsed-{identity}"
        target.parent.mkdir(parents=True, exist_ok=True)
        with self.parse_lock.held():
            if not (target / "manifest.json").exists():
                for outdated in target.parent.glob("pars*"):
                    shutil.rmtree(outdated)
                unfinished = target.with_name("parsing")
                list(self.events(["parse"], unfinished))
                unfinished.rename(target)
                self._has_manifest = True
        return target

    def manifest(self) -> dict[str, Any]:
        return dict(json.loads((self.parsed() / "manifest.json").read_bytes()))

    @property
    def last_run(self) -> Path:
        """Only the last build's log and compiled SQL are kept."""
        return self._work / "dbt" / "last-run"

    def compiled_sql(self, model: Mapping[str, Any]) -> str:
        path = self.last_run / "compiled" / "joblake" / str(model["original_file_path"])
        return path.read_text(encoding="utf-8")

    def load(self) -> None:
        """Has the worker read the parse, which it then keeps for all its commands."""
        parse = self.parsed() / "partial_parse.msgpack"
        if not self._has_manifest:
            with tempfile.TemporaryDirectory(dir=self._work / "dbt") as folder:
                shutil.copy(parse, folder)
                list(self.events(["parse", "--no-write-json"], Path(folder)))
            self._has_manifest = True

    def run(self, arguments: list[str]) -> Iterator[dict[str, Any]]:
        """dbt's log events as they happen. The caller holds the build lock."""
        self.load()
        if not self._has_run:
            shutil.rmtree(self.last_run, ignore_errors=True)
            self._has_run = True
        return self.events(arguments, self.last_run)

    def events(
        self, arguments: list[str], target: Path, project: Path = PROJECT_DIR
    ) -> Iterator[dict[str, Any]]:
        process = self.start()
        assert process.stdin and process.stdout
        options = {
            "--project-dir": project,
            "--profiles-dir": project,
            "--target-path": target,
            "--log-path": target,
            "--log-format": "json",
            "--log-format-file": "text",
            "--log-level-file": "info",
        }
        command = [*arguments, "--no-use-colors", *(f"{k}={v}" for k, v in options.items())]
        print(json.dumps([str(project), command]), file=process.stdin, flush=True)
        problems = []
        for line in process.stdout:
            try:
                event = dict(json.loads(line))
            except (ValueError, TypeError):
                problems.append(line.rstrip())
                continue
            if event.get("succeeded"):
                return
            if "succeeded" in event:
                problems += [event["error"]] if event["error"] and not problems else []
                break
            if event["info"]["level"] == "error":
                problems.append(event["info"]["msg"])
            yield event
        cause = "\n".join(problems) or "It stopped without a word, as when memory runs out."
        if "Out of Memory Error" in cause:
            # DuckDB's own advice is of statements that the user cannot give.
            cause = cause.partition("Possible solutions")[0].rstrip()
            cause += "\nRaise memory_limit_gib or temporary_disk_gib under [build] in joblake.toml."
        raise JoblakeError(f"dbt {arguments[0]} failed:\n{cause}")
