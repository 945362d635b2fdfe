"""The asset graph, its automation, and the UI."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
import urllib.request
from datetime import UTC, datetime, timedelta
from pathlib import Path

import dagster as dg
import pytest
from dagster._core.remote_origin import RegisteredCodeLocationOrigin, RemoteRepositoryOrigin
from dagster._core.scheduler.instigation import (
    InstigatorState,
    InstigatorStatus,
    InstigatorType,
    ScheduleInstigatorData,
    TickData,
    TickStatus,
)

from joblake.errors import JoblakeError
from joblake.lake.layout import Lake
from joblake_collectors.core.tables import RAW_TABLES
from joblake_collectors.telemetry.tables import SAMPLE_TABLES
from joblake_dagster.definitions import make_definitions
from joblake_dagster.defs.marts.automation import inbox
from joblake_dagster.defs.notifications.assets import WARNINGS_KEY
from joblake_dagster.defs.sources.automation import slurm_pulls
from joblake_dagster.defs.upkeep.assets import (
    checksums,
    compaction,
    freshness_checks,
    pruning,
    retention,
)
from joblake_dagster.defs.upkeep.automation import alerts_sensor
from joblake_dagster.runtime.dbt_process import DbtProcess
from joblake_dagster.runtime.history import old_run_ids, prune_runs
from joblake_dagster.runtime.home import QUIET, open_instance, owner_tags
from joblake_dagster.runtime.resources import LakeResource
from tests.support import centre
from tests.support.mail import mail_server
from tests.support.site import CHECKOUT, JOBLAKE, dump, job, joblake

REPOSITORY = 'repositoryLocationName: "joblake", repositoryName: "__repository__"'


@pytest.fixture(scope="module")
def lake(tmp_path_factory):
    """Published while empty: a run needs no source."""
    lake = Lake.create(tmp_path_factory.mktemp("dagster"), "UTC")
    ran = joblake("run", lake=lake.root)
    assert (ran.returncode, "no jobs yet" in ran.stdout) == (0, True), ran.stderr
    return lake


@pytest.fixture(scope="module")
def definitions(lake):
    return make_definitions(lake.root)


def test_lineage_runs_from_every_source_to_the_published_file(definitions):
    graph = definitions.resolve_asset_graph()
    everything = graph.get_all_asset_keys()
    published = dg.AssetSelection.assets("joblake_duckdb")
    on_the_way = (published.upstream() | published.downstream()).resolve(graph)
    assert graph.materializable_asset_keys - on_the_way == {WARNINGS_KEY}
    raw = {key for key in everything if key.path[0] == "raw"}
    assert {key.path[1] for key in raw} == {"files", *RAW_TABLES, *SAMPLE_TABLES}
    assert raw <= published.upstream().resolve(graph)
    checks = {(check.asset_key, check.name) for check in graph.asset_check_keys}
    assert {(key, "great_expectations") for key in raw} <= checks
    assert (dg.AssetKey("fct_job_days"), "fct_job_days_sums_to_fct_jobs") in checks
    assert (dg.AssetKey("rpt_reconciliation"), "totals_equal_sreport") in checks


def test_a_part_of_the_models_is_built_alone_and_not_published(lake, tmp_path):
    copy = centre.copied(lake, tmp_path / "lake")
    centre.add(copy, tmp_path, {"a.txt": dump(job(1), job(2))})
    before = copy.published.stat().st_ino
    refresh = make_definitions(copy.root).resolve_job_def("refresh")
    result = refresh.execute_in_process(asset_selection=[dg.AssetKey("fct_jobs")])
    [made] = result.asset_materializations_for_node("accounting")
    assert (made.asset_key.path, made.metadata["dagster/row_count"].value) == (["fct_jobs"], 2)
    assert copy.published.stat().st_ino == before


def test_the_sensor_waits_for_files_to_settle_and_limits_builds(tmp_path):
    lake = Lake.create(tmp_path, "UTC")
    context = dg.build_sensor_context(resources={"lake": LakeResource(root=str(tmp_path))})
    path = lake.inbox / "a.txt"
    path.write_text(dump(job(1)))
    assert inbox(context).skip_message == "Nothing new."
    os.utime(path, (0, 0))
    assert isinstance(inbox(context), dg.RunRequest)
    assert "already started" in inbox(context).skip_message
    os.utime(path, (1, 1))
    assert "Gathering arrivals" in inbox(context).skip_message


def test_the_schedule_pulls_only_a_cluster_that_is_due(tmp_path):
    lake = Lake.create(tmp_path, "UTC")
    context = dg.build_schedule_context(resources={"lake": LakeResource(root=str(tmp_path))})
    assert slurm_pulls(context).skip_message == "No source is due."
    with (tmp_path / "joblake.toml").open("a") as config:
        config.write('[[slurm]]\ncluster = "main"\n')
    assert isinstance(slurm_pulls(context), dg.RunRequest)
    with lake.pull_lock.held():
        assert "A pull is running" in slurm_pulls(context).skip_message


def test_a_run_whose_process_was_killed_is_marked_failed(tmp_path):
    lake = Lake.create(tmp_path, "UTC")
    with subprocess.Popen(["true"]) as gone, open_instance(lake) as instance:
        for tags in (owner_tags(), owner_tags() | {"joblake/process": str(gone.pid)}):
            instance.add_run(
                dg.DagsterRun("refresh", tags=tags, status=dg.DagsterRunStatus.STARTED)
            )
    with open_instance(lake) as instance:
        assert [run.status.value for run in instance.get_runs()] == ["FAILURE", "STARTED"]


def test_upkeep_is_a_job_apart(definitions, lake, tmp_path):
    def steps(job_name):
        return {node.name for node in definitions.resolve_job_def(job_name).nodes}

    assert steps("upkeep") == {"upkeep__retention", "upkeep__compaction", "upkeep__pruning"}
    assert not (steps("upkeep") | steps("verify")) & steps("refresh")
    copy = centre.copied(lake, tmp_path / "lake")
    for day in (0, 1):
        centre.add(copy, tmp_path, {"a.txt": centre.jobs_of(day)})
    resources = {"lake": LakeResource(root=str(copy.root))}
    assets = [retention, compaction, pruning, checksums]
    assert dg.materialize(assets, resources=resources, run_config={"loggers": QUIET}).success
    assert len(list(copy.raw.glob("slurm_jobs/*"))) == 1


def test_old_runs_are_pruned_and_a_failed_one_is_told_once(tmp_path):
    @dg.op(config_schema=bool)
    def work(context):
        if context.op_config:
            raise JoblakeError("the disk is full")

    @dg.job
    def chore():
        work()

    def run(fails, **tags):
        config = {"ops": {"work": {"config": fails}}, "loggers": QUIET}
        return chore.execute_in_process(config, instance, raise_on_error=False, tags=tags).run_id

    with mail_server() as mailbox:
        settings = "[upkeep]\nalerts = true" + mailbox.settings('staff = "ops@example.edu"')
        lake = centre.new_lake(tmp_path / "lake", settings)
        with open_instance(lake) as instance:
            resources = {"lake": LakeResource(root=str(lake.root))}
            first, backfill = run(False), run(False, **{"dagster/asset_partition_range_start": "x"})
            last = run(True)
            for _ in range(2):
                alerts_sensor(dg.build_sensor_context(instance=instance, resources=resources))
            now = datetime.now(UTC)
            assert old_run_ids(instance, lake, now + timedelta(days=29)) == []
            prune_runs(instance, lake, old_run_ids(instance, lake, now + timedelta(days=31)))
            assert [run.run_id for run in instance.get_runs()] == [last, backfill]
    assert list(lake.dagster_home.rglob(f"{first}*")) == []
    assert list(lake.dagster_home.rglob(f"{last}*")) != []
    assert mailbox.subjects() == [("ops@example.edu", "joblake: the job chore has failed")]
    assert "the disk is full" in mailbox.bodies()[0]


def test_pruning_takes_old_check_results_and_ticks_too(tmp_path):
    @dg.asset(check_specs=[dg.AssetCheckSpec("sound", asset="table")])
    def table():
        return dg.MaterializeResult(check_results=[dg.AssetCheckResult(passed=True)])

    lake, now = Lake.create(tmp_path, "UTC"), datetime.now(UTC)
    place = RemoteRepositoryOrigin(RegisteredCodeLocationOrigin("joblake"), "__repository__")
    kind, origin = InstigatorType.SCHEDULE, place.get_instigator_origin("pulls")
    cron = ScheduleInstigatorData("* * * * *")
    state = InstigatorState(origin, kind, InstigatorStatus.STOPPED, cron)
    origin_id, selector_id = state.instigator_origin_id, state.selector_id
    moments = [(now - timedelta(days=days)).timestamp() for days in (31, 29)]
    with open_instance(lake) as instance:
        instance.add_instigator_state(state)
        for at in moments:
            tick = TickData(
                origin_id, "pulls", kind, TickStatus.SKIPPED, at, selector_id=selector_id
            )
            instance.create_tick(tick)
        runs = [dg.materialize([table], {"loggers": QUIET}, instance) for _ in range(2)]
        prune_runs(instance, lake, old_run_ids(instance, lake, now + timedelta(days=31)))
        [key] = table.check_keys
        results = instance.event_log_storage.get_asset_check_execution_history(key, limit=9)
        assert [result.run_id for result in results] == [runs[1].run_id]
        ticks = instance.get_ticks(origin_id, selector_id)
        assert [tick.timestamp for tick in ticks] == moments[1:]


def test_each_source_has_a_check_of_its_freshness(tmp_path):
    sources = '[[sources]]\npath = "a/b"\n[[slurm]]\ncluster = "main"\n'
    lake = centre.new_lake(tmp_path, sources + '[upkeep.quiet_hours_by_source]\n"a/b" = 900000\n')
    os.utime(tmp_path / "joblake.toml", (1e9, 1e9))
    checks = dg.Definitions(
        asset_checks=freshness_checks(lake), resources={"lake": LakeResource(root=str(tmp_path))}
    )
    result = checks.resolve_implicit_global_asset_job_def().execute_in_process({"loggers": QUIET})
    found = {check.check_name: check.passed for check in result.get_asset_check_evaluations()}
    assert found == {"fresh_a_b": True, "fresh_slurm_main": False}


def test_a_second_parse_in_one_process_is_whole(tmp_path):
    with DbtProcess(tmp_path) as dbt:
        shutil.rmtree(dbt.parsed())
        assert "model.joblake.fct_jobs" in dbt.manifest()["nodes"]


def test_the_checkouts_workspace_loads_without_a_lake(tmp_path):
    command = [
        Path(sys.executable).with_name("dagster"),
        "definitions",
        "validate",
        "-w",
        "workspace.yaml",
    ]
    environment = os.environ | {
        "JOBLAKE_HOME": str(tmp_path / "none"),
        "DAGSTER_HOME": str(tmp_path),
    }
    done = subprocess.run(command, cwd=CHECKOUT, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def graphql(port, query):
    body, headers = json.dumps({"query": query}).encode(), {"Content-Type": "application/json"}
    request = urllib.request.Request(f"http://127.0.0.1:{port}/graphql", body, headers)
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(
        request, timeout=60
    ) as reply:
        [result] = json.load(reply)["data"].values()
    return result


def test_the_ui_shows_earlier_runs_and_launches_one(lake):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [JOBLAKE, "ui", "--port", str(port), "--lake", lake.root]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as ui:
        try:
            assert f"http://127.0.0.1:{port}" in ui.stdout.readline()
            runs = "{ runsOrError { ... on Runs { results { jobName status } } } }"
            assert graphql(port, runs)["results"] == [{"jobName": "refresh", "status": "SUCCESS"}]
            states = "schedules { scheduleState { status } } sensors { sensorState { status } }"
            found = graphql(
                port,
                f"{{ repositoryOrError(repositorySelector: {{{REPOSITORY}}}) "
                f"{{ ... on Repository {{ {states} }} }} }}",
            )
            assert found == {
                "schedules": [{"scheduleState": {"status": "RUNNING"}}] * 7,
                "sensors": [{"sensorState": {"status": "RUNNING"}}] * 2,
            }
            assert (
                "ui lock is still held" in joblake("ui", "--port", port + 1, lake=lake.root).stderr
            )

            (lake.inbox / "a.txt").write_text(dump(job(1), job(2, State="ODD")))
            selector = f'{{selector: {{{REPOSITORY}, jobName: "refresh"}}}}'
            wanted = "{ ... on LaunchRunSuccess { run { id } } }"
            launch = f"mutation {{ launchRun(executionParams: {selector}) {wanted} }}"
            run_id = graphql(port, launch)["run"]["id"]
            status, deadline = None, time.monotonic() + 240
            while status not in ("SUCCESS", "FAILURE") and time.monotonic() < deadline:
                time.sleep(1)
                status = graphql(
                    port, f'{{ runOrError(runId: "{run_id}") {{ ... on Run {{ status }} }} }}'
                )["status"]
            assert status == "SUCCESS"
            assert (
                joblake("sql", "select count(*) from fct_jobs", lake=lake.root).stdout.split()[-1]
                == "2"
            )
            check = 'assetKey: {path: ["raw", "slurm_jobs"]}, checkName: "great_expectations"'
            outcomes = graphql(
                port, f"{{ assetCheckExecutions({check}, limit: 9) {{ runId status }} }}"
            )
            assert {"runId": run_id, "status": "FAILED"} in outcomes
        finally:
            ui.send_signal(signal.SIGTERM)
    assert ui.returncode == 0
    socket.create_server(("127.0.0.1", port)).close()
