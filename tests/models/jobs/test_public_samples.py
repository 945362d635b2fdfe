"""Other sites' sacct output, against what other tools read from it."""

import json
from datetime import datetime, timedelta

import pytest

from tests.support.site import dump, job, pick

# The Open XDMoD order, for reading its header-less samples independently.
ELAPSED, NCPUS = 14, 18


@pytest.fixture(scope="module")
def samples(shared):
    return shared / "samples"


def expected(path):
    return json.loads(path.with_suffix(".expected.json").read_text())


def epoch(instant):
    return instant and int(instant.timestamp())


def test_every_file_is_read_whole(new_site, samples):
    paths = [
        *samples.glob("sacct/*/*.txt"),
        *samples.glob("sacct/*/*.log"),
        *samples.glob("sacct_json/*/*"),
    ]
    assert len(paths) == 29
    site = new_site()
    for path, outcome in zip(paths, site.offer(*paths), strict=True):
        if path.name == "sacct-output-with-invalid-lines.txt":
            # Its one row lacks its first 16 fields, so it has no job id where the header says.
            assert (outcome.rejection, outcome.record.quarantined_count) == (None, 1)
            assert "found 93 fields, expected 109" in outcome.bad_records[0].reason
            continue
        assert (path.name, outcome.rejection, outcome.bad_records) == (path.name, None, [])
        if path.suffix != ".json" and "line" not in path.name:
            lines = path.read_bytes().splitlines()
            assert outcome.record.stored_count == sum(b"JobID" not in line for line in lines)
    assert len(site.jobs()) > 4700


def test_xdmod_fields(site, samples):
    path = samples / "sacct/xdmod/accounting-logs.log"
    for row, other in zip(site.add(path).jobs(), expected(path), strict=True):
        assert pick(
            row, "job_id", "job_name", "user_name", "account", "qos", "group_name", "node_list"
        ) == pick(
            other,
            "job_id",
            "job_name",
            "user_name",
            "account_name",
            "qos_name",
            "group_name",
            "node_list",
        )
        assert pick(
            row,
            "job_id_raw",
            "user_id",
            "node_count",
            "cpu_count",
            "requested_cpu_count",
            "gpu_count",
        ) == tuple(
            map(
                int, pick(other, "job_id_raw", "uid_number", "nnodes", "ncpus", "req_cpus", "ngpus")
            )
        )
        assert tuple(
            map(epoch, pick(row, "submitted_at", "eligible_at", "started_at", "ended_at"))
        ) == pick(other, "submit_time", "eligible_time", "start_time", "end_time")
        assert pick(row, "elapsed_seconds", "time_limit_seconds") == pick(
            other, "elapsed", "timelimit"
        )
        assert (row["partition_name"] or "", row["state"]) == (
            other["partition_name"],
            other["state"].split()[0],
        )
        assert f"{row['exit_code']}:{row['exit_signal']}" == other["exit_code"]


def test_xdmod_arrays(site, samples):
    path = samples / "sacct/xdmod/accounting-logs-with-job-arrays.log"
    tasks = site.add(path).values(
        "select task_ids from fct_array_ranges union all select [array_task_id] from fct_jobs"
    )
    assert sorted(row[0] for row in tasks) == sorted(expected(path))


def test_xdmod_gpu_counts(site, samples):
    cases = json.loads((samples / "sacct/xdmod/alloc-tres-gpu-count.expected.json").read_text())
    # An empty AllocTRES is what a job has before it starts.
    site.add(
        dump(
            *(
                job(n, AllocTRES=t, **({} if t else {"Start": "None"}))
                for n, (t, _) in enumerate(cases, 1)
            )
        )
    )
    assert [row["gpu_count"] for row in site.jobs()] == [count for _, count in cases]


def test_xdmod_odd_rows(new_site, samples):
    folder = samples / "sacct/xdmod"
    path = folder / "utf8-multibyte-chars.log"
    assert new_site().add(path).jobs()[0]["job_name"] == expected(path)[0]["job_name"]
    unended = new_site().add(folder / "non-ended-job-state.log").jobs()
    assert [pick(row, "has_ended", "ended_at") for row in unended] == [(False, None)] * 2
    [outcome] = new_site().offer(folder / "unknown-job-state.log")
    assert "State is not one that Slurm documents (2 records" in outcome.warnings[0]
    assert (
        new_site().add(folder / "reqmem-overflow.log").jobs()[0]["memory_bytes"] == 280000 * 2**20
    )


def test_a_month_of_real_jobs_adds_up(site, samples):
    path = samples / "sacct/xdmod/phillips.log"
    total = 0
    for cells in (line.split("|") for line in path.read_text().splitlines()):
        days, _, clock = cells[ELAPSED].rpartition("-")
        hours, minutes, seconds = map(int, clock.split(":"))
        total += (((int(days or 0) * 24 + hours) * 60 + minutes) * 60 + seconds) * int(cells[NCPUS])
    assert site.add(path).values("select count(*), sum(allocated_cpu_seconds) from fct_jobs") == [
        (4285, total)
    ]


def test_sonar(new_site, samples):
    path = samples / "sacct/sonar/fox-2025.txt"
    site = new_site(timezone="Europe/Oslo").add(path)
    jobs = {row["job_id_raw"]: row for row in site.jobs()}
    query = "select steps.*, job_id_raw from fct_job_steps as steps join fct_jobs using (job_key)"
    steps = {(row["job_id_raw"], row["step_id"]): row for row in site.rows(query)}
    others = expected(path)["data"]["attributes"]["slurm_jobs"]
    assert len(jobs) + len(steps) == len(others)
    for other in others:
        other["job_state"] = other["job_state"].split()[0]
        is_step = "job_step" in other
        row = steps[other["job_id"], other["job_step"]] if is_step else jobs[other["job_id"]]
        assert (row["state"], row["step_name" if is_step else "job_name"]) == pick(
            other, "job_state", "job_name"
        )
        for column, key in (("started_at", "start_time"), ("ended_at", "end_time")):
            assert row[column] == ((key in other and datetime.fromisoformat(other[key])) or None)
        assert row["elapsed_seconds"] == other.get("sacct", {}).get("ElapsedRaw", 0)
        tres = dict(
            entry.split("=") for entry in other.get("allocated_resources", "cpu=0").split(",")
        )
        assert pick(row, "cpu_count", "gpu_count") == (
            int(tres["cpu"]),
            int(tres.get("gres/gpu", 0)),
        )
        if is_step and (kib := other["sacct"].get("MaxRSS") if "sacct" in other else None):
            assert row["max_task_memory_bytes"] == pytest.approx(kib * 1024, abs=1024)
        if not is_step:
            assert pick(row, "user_name", "account", "partition_name") == pick(
                other, "user_name", "account", "partition"
            )
            assert row["submitted_at"] == datetime.fromisoformat(other["submit_time"])


@pytest.mark.parametrize("name", ["sacct-multiple-multiline", "sacct-fake-line-break"])
def test_rows_are_rejoined_as_gcm_rejoins_them(new_site, samples, name):
    def rows(file):
        # GCM writes a newline as a backslash and an n.
        query = r"select * exclude (file_id, record_number, line_number) "
        query += r"replace (replace(submit_line, chr(10), '\n') as submit_line)"
        return (
            new_site()
            .add(samples / "sacct/gcm" / file)
            .values(f"{query} from raw.slurm_jobs order by all")
        )

    assert rows(f"{name}.txt") == rows(f"{name}-expected.txt") != []


def test_json_from_every_release(new_site, samples):
    for path in sorted(samples.glob("sacct_json/*/*.json")):
        [other] = json.loads(path.read_text())["jobs"]
        [row] = new_site().add(path).jobs()
        time, tres = (
            other["time"],
            {(e["type"], e["name"] or ""): e["count"] for e in other["tres"]["allocated"]},
        )
        assert pick(row, "cluster", "job_id_raw", "user_name", "job_name") == pick(
            other, "cluster", "job_id", "user", "name"
        )
        assert (epoch(row["started_at"]), epoch(row["ended_at"]) or 0) == pick(time, "start", "end")
        assert row["state"] in other["state"]["current"]
        assert row["is_stale"] or row["elapsed_seconds"] == time["elapsed"]
        assert row["is_stale"] == (time["end"] == 0)
        assert pick(row, "cpu_count", "gpu_count") == (
            tres["cpu", ""],
            tres.get(("gres", "gpu"), 0),
        )
        assert pick(row, "memory_bytes", "step_count") == (
            tres["mem", ""] * 2**20,
            len(other["steps"]),
        )
        assert row["cpu_efficiency_ratio"] is None


def test_jobstats_comments(site, samples):
    comments = (samples / "jobstats/admincomment.txt").read_text().split()
    decoded = [
        json.loads(line)
        for line in (samples / "jobstats/admincomment.decoded.jsonl").read_text().splitlines()
    ]
    site.add(
        dump(
            *(
                job(
                    n,
                    End=(
                        datetime(2025, 3, 1) + timedelta(seconds=summary["total_time"])
                    ).isoformat(),
                    AdminComment=comment,
                    AllocTRES=f"cpu=40,gres/gpu={summary['gpus']},node=1",
                )
                for n, (comment, summary) in enumerate(zip(comments, decoded, strict=True), 1)
            )
        )
    )
    for row, summary in zip(site.jobs(), decoded, strict=True):
        [node] = summary["nodes"].values()
        assert pick(row, "used_cpu_seconds", "peak_memory_bytes") == pick(
            node, "total_time", "used_memory"
        )
        if summary["gpus"]:
            assert row["gpu_utilization_ratio"] == pytest.approx(node["gpu_utilization"]["1"] / 100)
            assert row["max_gpu_memory_bytes"] == node["gpu_used_memory"]["1"]
