"""Has dbt parse and build the site's own project, and traces each failure to its file."""

import graphlib
import json
import re
import shutil
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from joblake.build import site_project
from joblake.build.graph import Graph
from joblake.build.site_project import STAND_IN_TAG, STAND_INS, SiteFiles
from joblake.build.site_tables import Built, Node
from joblake.build.state import site_file
from joblake.errors import JoblakeError
from joblake.lake.layout import Lake
from joblake_dagster.runtime.dbt_process import DbtProcess

_PARSED = "parsed.json"


@dataclass
class Parsed:
    """`nodes` are the site's own models, seeds and tests, by dbt's id."""

    nodes: dict[str, Node] = field(default_factory=dict)
    problems: dict[str, str] = field(default_factory=dict)


class SiteDbt:
    def __init__(self, lake: Lake, graph: Graph, dbt: DbtProcess) -> None:
        self._lake, self._dbt, self._files = lake, dbt, SiteFiles(lake)
        self._marts = [name for name, model in graph.models.items() if model.is_mart]
        self._database = site_file(lake.work)
        self.identity = self._files.fingerprint and site_project.identity(lake, self._files)
        self._folder = self._database.with_name(f"project-{self.identity}")
        # Of the last build, by dbt's id.
        self.results: dict[str, Mapping[str, Any]] = {}

    def parse(self) -> Parsed:
        """It is kept until a file changes."""
        if not self.identity:
            return Parsed()
        with self._dbt.parse_lock.held():
            if not (self._folder / _PARSED).exists():
                text = json.dumps([self._parse_what_is_sound(), self._files.problems])
                (self._folder / "unfinished").write_text(text)
                (self._folder / "unfinished").rename(self._folder / _PARSED)
            return Parsed(*json.loads((self._folder / _PARSED).read_bytes()))

    def _parse_what_is_sound(self) -> dict[str, Node]:
        """dbt stops at the first broken file, so it parses again without that one."""
        files = self._files
        files.refuse_unusable(self._marts)
        while True:
            shutil.rmtree(self._folder, ignore_errors=True)
            site_project.write(self._lake, self._folder, files.texts, self._marts)
            if files.may_lack_tests:
                return {}
            try:
                events = list(self._dbt.events(["parse"], self._folder / "target", self._folder))
            except JoblakeError as error:
                said = _one_line(str(error).partition("\n")[2])
                if path := _named_in(said, files.texts):
                    files.refuse(path, said)
                else:
                    files.problems["models"] = said
                continue
            manifest = json.loads((self._folder / "target" / "manifest.json").read_bytes())
            nodes = {
                key: node
                for key, node in (manifest["nodes"] | manifest["unit_tests"]).items()
                if not node["original_file_path"].startswith(STAND_INS)
            }
            unsound = dict([*_misspelt(events, files), *_in_a_cycle(nodes)])
            if not unsound:
                return nodes
            for path, problem in unsound.items():
                files.refuse(path, problem)

    def build(self) -> Built:
        """From nothing, since the marts under it may have changed anywhere."""
        parsed = self.parse()
        self.clear()
        built = Built(self._database, problems=list(parsed.problems.items()))
        if parsed.nodes:
            self._run(parsed, built)
        return built

    def _run(self, parsed: Parsed, built: Built) -> None:
        target = self._folder / "target"
        (results := target / "run_results.json").unlink(missing_ok=True)
        command = ["build", "--indirect-selection", "empty", "--exclude", f"tag:{STAND_IN_TAG}"]
        try:
            list(self._dbt.events(command, target, self._folder))
        except JoblakeError as error:
            if not results.exists():
                built.problems.append(("models", _one_line(str(error))))
                return
        self.results = {r["unique_id"]: r for r in json.loads(results.read_bytes())["results"]}
        failures = dict(_failures(parsed.nodes, self.results))
        built.problems += [(parsed.nodes[k]["original_file_path"], v) for k, v in failures.items()]
        built.nodes = [n for k, n in parsed.nodes.items() if is_table(n) and k not in failures]

    def clear(self) -> None:
        """Deletes all but the present project. The caller holds the build lock."""
        with self._dbt.parse_lock.held(), suppress(FileNotFoundError):
            for path in set(self._database.parent.iterdir()) - {self._folder}:
                shutil.rmtree(path) if path.is_dir() else path.unlink()


def _misspelt(events: list[dict[str, Any]], files: SiteFiles) -> Iterator[tuple[str, str]]:
    """dbt only warns of a test or of properties for a table that is not there, and drops them."""
    broken = {Path(path).stem for path in files.problems}
    for event in events:
        data, said = event["data"], _one_line(event["info"]["msg"])
        if event["info"]["name"] in ("NodeNotFoundOrDisabled", "NoNodeForYamlKey"):
            name = data.get("target_name") or data["patch_name"]
            is_meant = name in broken or data.get("disabled") == "True"
            if not is_meant and (path := _named_in(said, files.texts)):
                yield path, said.removeprefix("[WARNING]: ")


def _in_a_cycle(nodes: Mapping[str, Node]) -> Iterator[tuple[str, str]]:
    """dbt's parse lets one pass."""
    parents = {key: node["depends_on"].get("nodes", ()) for key, node in nodes.items()}
    try:
        graphlib.TopologicalSorter(parents).prepare()
    except graphlib.CycleError as error:
        names = " reads ".join(nodes[key]["name"] for key in reversed(error.args[1]))
        for key in error.args[1]:
            yield nodes[key]["original_file_path"], f"{names}. A model cannot read itself"


def is_table(node: Node) -> bool:
    is_kept = node["config"].get("materialized") != "ephemeral"
    return node["resource_type"] in ("model", "seed") and is_kept


def tested_by(test: Node) -> list[str]:
    """The ids of what a test is about. A relationship is about the table that it is written on."""
    return [own] if (own := test.get("attached_node")) else list(test["depends_on"]["nodes"])


def _failures(
    nodes: Mapping[str, Node], results: Mapping[str, Mapping[str, Any]]
) -> Iterator[tuple[str, str]]:
    """Of two for one id, the later says more."""
    for key in (key for key in nodes if is_table(nodes[key])):
        if results.get(key, {}).get("status") != "success":
            yield key, "a table that it reads is broken"
    for key, result in results.items():
        if result["status"] in ("error", "fail") and key in nodes:
            node, said = nodes[key], _one_line(result["message"] or "")
            if not node["resource_type"].endswith("test"):
                is_seed = node["resource_type"] == "seed" and "Conversion Error" in said
                yield key, said + ". Give that column a type under column_types" * is_seed
                continue
            for own in [own for own in tested_by(node) if own in nodes] or [key]:
                yield own, f"the test {node['name']} failed: {said}"


def _named_in(message: str, paths: Mapping[str, str]) -> str | None:
    """dbt names a file of properties without its first folder."""
    for is_whole in (True, False):
        found = {
            match.start(): path
            for path in paths
            if (match := re.search(_pattern(path, is_whole), message))
        }
        if found:
            return found[min(found)]
    # Of a variable that is not set, dbt gives only the name.
    if unset := re.search(r"Env var required but not provided: '(\w+)'", message):
        use = re.compile(rf"""env_var\(\s*["']{unset[1]}["']\s*\)""")
        return next((path for path, text in paths.items() if use.search(text)), None)
    return None


def _pattern(path: str, is_whole: bool) -> str:
    name = Path(path) if is_whole else Path(*Path(path).parts[1:])
    return rf"(?<![\w/]){re.escape(str(name))}\b"


def _one_line(text: str) -> str:
    return " ".join(text.split())
