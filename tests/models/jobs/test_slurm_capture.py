"""Real Slurm's output in every form, against its own job table and sreport."""

import csv
import json
from collections import Counter, defaultdict

import pytest

from tests.support.site import pick

SHORT_FIELDS = (
    "JobID,JobName,User,Account,Partition,State,Submit,Start,End,Elapsed,Timelimit,NCPUS,ReqMem,"
    "AllocTRES,MaxRSS,TotalCPU,NodeList"
)
OPTIONS = {
    "sacct_noheader.txt": {"fields": SHORT_FIELDS},
    "sacct_tz_new_york.txt": {"timezone": "America/New_York"},
}
WITHOUT_START = ["sacct_P_default_fields.txt", "sacct_default_table.txt", "sacct_long.txt"]
FULL = ["P_full", "epoch", "X", "delimiter", "ALL"]
SHORT = ["p_trailing", "noheader", "delimiter_comma", "noconvert", "units_G", "tz_new_york"]
# How many attempts each form holds: -S leaves out held jobs, and only -D has a requeue's first.
FORMS = {
    **{f"live/sacct_{name}.txt": 66 for name in (*FULL, *SHORT, "wide_table")},
    "live/sacct.json": 66,
    "live/sacct_P_nodup.txt": 65,
    "final/sacct_P_full.txt": 66,
    "final/sacct_epoch.txt": 66,
    "final/sacct_by_id.txt": 70,
    "final/sacct_by_id.json": 7,
}


@pytest.fixture(scope="module")
def capture(shared):
    return shared / "slurm" / "capture"


def epoch(instant):
    return int(instant.timestamp()) if instant else 0


def shown_id(record):
    if record["array_job_id"]:
        return f"{record['array_job_id']}_{record['array_task_id']}"
    if record["het_job_id"]:
        return f"{record['het_job_id']}+{record['het_offset']}"
    return str(record["job_id_raw"])


def assert_matches_truth(attempts, truth_path, form=""):
    truth = {
        (shown_id(record), record["submit"]): record
        for record in json.loads(truth_path.read_text())
    }
    is_table = "table" in form
    is_short = is_table or "nodup" in form or any(name in form for name in SHORT)
    for attempt in attempts:
        record = truth[attempt["job_id"], epoch(attempt["submitted_at"])]
        has_run = record["start"] > 0
        expected = {
            "job_name": record["name"],
            "user_name": record["user"],
            "account": record["account"],
            "partition_name": record["partition"],
            "state": record["state"],
            "cpu_count": record["cpus"],
            "gpu_count": record["gpus"],
            "node_count": record["nodes"],
            "node_list": record["nodelist"] if has_run else None,
            "memory_bytes": pytest.approx(
                record["mem_mb"] * 2**20, abs=2**30 / 200 * ("units" in form)
            ),
            "time_limit_seconds": record["timelimit_min"] * 60
            if record["timelimit_min"] < 2**31
            else None,
        }
        if record["end"] and has_run:
            expected["elapsed_seconds"] = record["end"] - record["start"] - record["suspended_s"]
        if not is_short:
            expected["job_id_raw"] = record["job_id_raw"]
            expected["queue_seconds"] = record["start"] - record["eligible"] if has_run else None
            expected["suspended_seconds"] = record["suspended_s"]
        if is_table:
            cut = ["gpu_count", "node_count", "memory_bytes"] if has_run else []
            cut += ["job_name"] * (len(record["name"].encode()) > 10)
            cut += ["time_limit_seconds"] * (record["timelimit_min"] >= 10 * 1440)
            expected |= dict.fromkeys(cut)
        assert {name: attempt[name] for name in expected} == expected
        assert epoch(attempt["started_at"]) == record["start"]
        assert epoch(attempt["ended_at"]) == record["end"]


def assert_matches_sreport(site, capture):
    lines = (capture / "final" / "sreport_account_user_seconds.txt").read_text().splitlines()
    report = list(csv.DictReader(lines[4:], delimiter="|"))
    expected = defaultdict(dict)
    for row in report:
        if row["Login"] and row["TRES Name"] in ("cpu", "gres/gpu"):
            expected[row["Account"], row["Login"]][row["TRES Name"]] = int(row["Used"])
    sums = "sum(allocated_cpu_seconds), sum(allocated_gpu_seconds)"
    for table in ("fct_jobs", "rpt_usage_daily", "rpt_usage_monthly"):
        assert site.values(f"select {sums} from {table}") == [(1947, 591)]
        by_user = site.values(f"select account, user_name, {sums} from {table} group by all")
        assert {(a, u): {"cpu": c, "gres/gpu": g} for a, u, c, g in by_user} == expected


def test_no_form_is_left_untested(capture):
    present = {
        f"{p.parent.name}/{p.name}"
        for f in ("live", "final")
        for p in capture.glob(f"{f}/sacct[._]*")
    }
    assert present == {*FORMS, *(f"live/{name}" for name in WITHOUT_START)}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_slurms_own_values(new_site, capture, form):
    path = capture / form
    attempts = new_site(cluster="demo").add(path, **OPTIONS.get(path.name, {})).jobs()
    assert len(attempts) == FORMS[form]
    assert_matches_truth(attempts, path.with_name("truth.json"), form)


@pytest.mark.parametrize("name", WITHOUT_START)
def test_a_form_without_times_is_refused_with_the_command_to_run(site, capture, name):
    [outcome] = site.offer(capture / "live" / name)
    assert "no Start field" in outcome.rejection
    assert "sacct --allusers" in outcome.rejection


@pytest.mark.parametrize("cluster", ["demo", None])
def test_totals_equal_sreports_also_with_every_live_form(new_site, capture, cluster):
    site = new_site(cluster=cluster).add(*(capture / f for f in FORMS if f.startswith("final")))
    assert_matches_sreport(site, capture)
    before = site.every_mart()
    for form in (capture / f for f in FORMS if f.startswith("live")):
        site.add(form, **OPTIONS.get(form.name, {}))
    assert_matches_sreport(site, capture)
    assert len(site.jobs()) == 70
    assert_matches_truth(site.jobs(), capture / "final" / "truth.json")
    after = site.every_mart()
    for mart in ("fct_job_days", "fct_job_gpu_utilization", "rpt_unmatched_records"):
        assert after[mart] == before[mart]


@pytest.mark.parametrize("name", ["sacct_by_id.txt", "sacct_by_id.json"])
def test_cancelled_ranges_keep_their_task_counts(site, capture, name):
    truth = json.loads((capture / "final" / "truth.json").read_text())
    expected = [(r["job_id_raw"], r["array_tasks_pending"]) for r in truth if r["array_task_mask"]]
    site.add(capture / "final" / name)
    assert (
        site.values("select array_job_id, task_count from fct_array_ranges order by 1") == expected
    )


@pytest.mark.parametrize(
    "names", [["sacct.json"], ["sacct_by_id.txt"], ["sacct.json", "sacct_window.txt"]]
)
def test_waiting_ranges_agree_between_text_and_json(site, capture, names):
    site.add(*(capture / "pending_arrays" / name for name in names))
    assert site.values("select array_job_id, task_ids from fct_array_ranges order by 1") == [
        (73, [*range(2, 10), 20, 30, 35, 40]),
        (74, list(range(3, 51))),
        (75, [1, 3, 5, 7, 9]),
    ]
    assert [row["job_id"] for row in site.jobs()] == ["73_0", "73_1", "74_1", "74_2"]


def test_text_and_json_agree_on_use(new_site, capture):
    query = "select job_key, step_id, task_count, "
    query += "max_task_memory_bytes, peak_memory_bytes, used_cpu_seconds"
    text, as_json = (
        new_site().add(capture / "live" / name).values(f"{query} from fct_job_steps order by all")
        for name in ("sacct_ALL.txt", "sacct.json")
    )
    assert len(text) == 84
    assert as_json == [pytest.approx(row, abs=0.0011) for row in text]


def test_awkward_text_arrives_whole(site, capture):
    site.add(capture / "live" / "sacct_ALL.txt")
    jobs = {row["job_id"]: row for row in site.jobs()}
    assert pick(jobs["7"], "user_comment", "node_constraints") == ("project=vision|phase 2", None)
    assert jobs["39"]["user_comment"] == "two\nlines"
    assert jobs["32"]["submit_line"].endswith('--wrap srun -J "step|name" sleep 2')


@pytest.mark.parametrize("with_files", [False, True], ids=["comments", "comments and files"])
def test_equation_1_matches_what_the_nodes_recorded(site, capture, with_files):
    path = capture / "final" / "gpu_records.jsonl"
    busy_seconds, peaks = Counter(), defaultdict(list)
    for report in map(json.loads, path.read_text().splitlines()):
        for record in report["records"]:
            attempt = report["job_id_raw"], report["start"]
            busy_seconds[attempt] += record["gpuUtilization"] / 100 * record["time"] / 1000
            peaks[attempt].append(record["maxMemoryUsage"] * 2**20)
    site.add(capture / "final" / "sacct_by_id.txt")
    if with_files:
        site.add(path, cluster="demo")
    truth = json.loads((capture / "final" / "truth.json").read_text())
    found = {(row["job_id_raw"], epoch(row["started_at"])): row for row in site.jobs()}
    for record in (record for record in truth if record["gpus"]):
        attempt = record["job_id_raw"], record["start"]
        row = found[attempt]
        direct = busy_seconds[attempt] / (record["gpus"] * (record["end"] - record["start"]))
        if record["job_id_raw"] in (11, 15):
            assert pick(row, "gpu_utilization_ratio", "is_never_used") == (None, None)
        elif record["job_id_raw"] in (2, 14) and not with_files:
            assert pick(row, "is_lower_bound", "is_truncated") == (True, record["job_id_raw"] == 14)
            assert 0 < row["process_weighted_utilization"] < direct
        else:
            assert row["process_weighted_utilization"] == pytest.approx(direct, abs=1e-12)
            assert row["max_gpu_memory_bytes"] == max(peaks[attempt])
            assert pick(row, "is_lower_bound", "is_truncated", "coverage_ratio") == (
                False,
                False,
                1,
            )
