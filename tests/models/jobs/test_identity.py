"""Sightings from unlike dumps are one attempt, and the thin never spoil the full."""

from datetime import UTC, datetime

from joblake.reports.input_warnings import input_warnings
from tests.support.site import CHECKOUT, dump, job, pick, step

WAITING = {"State": "PENDING", "Start": "Unknown", "End": "Unknown", "AllocTRES": ""}


def only(row, *fields):
    return {field: row[field] for field in fields}


def test_shown_and_raw_ids_meet_through_a_dump_with_both(site):
    task = job("40_1", JobIDRaw=60, JobName="sweep")
    site.add(
        dump(only(task, "JobID", "Start", "JobName")), dump(only(task, "JobIDRaw", "Start", "End"))
    )
    site.add(dump(only(task, "JobID", "JobIDRaw", "Submit", "Start", "AllocTRES")))
    [attempt] = site.jobs()
    columns = ("job_id", "job_id_raw", "job_name", "allocated_cpu_seconds", "is_raw_id_inferred")
    assert pick(attempt, *columns) == ("40_1", 60, "sweep", 3600, False)


def test_shown_and_raw_ids_are_paired_when_no_dump_has_both(site):
    ids = {"41_1": 48, "41_4": 49, "41_7": 41}
    site.add(dump(*(job(shown) for shown in ids)))
    raw_rows = [job(None, JobIDRaw=raw) for raw in ids.values()]
    site.add(dump(*raw_rows, job(None, JobIDRaw=50, User="bob")))
    assert site.values(
        "select job_id, job_id_raw, is_raw_id_inferred from fct_jobs order by 1"
    ) == [
        *((shown, raw, True) for shown, raw in ids.items()),
        ("50", 50, False),
    ]


def test_a_raw_id_that_no_dump_gave_is_null(site):
    site.add(dump(job("40_1"), job(41)))
    assert [row["job_id_raw"] for row in site.jobs()] == [None, 41]


def test_dumps_without_submit_follow_a_job_from_queue_to_requeue(site):
    site.add(dump(job(1, "00:00", **WAITING)))
    site.add(dump(job(1, Submit=None, **WAITING), job(2, Submit=None, **WAITING)))
    site.add(dump(job(1, "02:00", "03:00", Submit=None, State="REQUEUED")))
    site.add(dump(job(1, "05:00", "07:00", Submit=None), job(2, "08:00", "09:00", Submit=None)))
    assert [pick(row, "job_id", "state", "elapsed_seconds") for row in site.jobs()] == [
        ("1", "REQUEUED", 3600),
        ("1", "COMPLETED", 7200),
        ("2", "COMPLETED", 3600),
    ]


def test_a_later_thin_dump_keeps_what_a_fuller_one_knew(site):
    full = job(1, Elapsed="00:40:00", Suspended="00:20:00", AllocTRES="cpu=2,mem=12345M,node=1")
    site.add(dump(full, step("1.batch", MaxRSS="4732K")))
    rounded = job(1, AllocTRES="cpu=2,mem=12.06G,node=1", State=None, User=None)
    site.add(dump(rounded, step("1.batch", MaxRSS="0.00G"), job(2, day="2025-04-01")))
    columns = ("state", "user_name", "elapsed_seconds", "memory_bytes", "peak_memory_bytes")
    assert pick(site.jobs()[0], *columns) == ("COMPLETED", "ann", 2400, 12345 * 2**20, 4732 * 1024)


def test_a_running_job_counts_to_its_latest_sighting(site):
    running = {"State": "RUNNING", "End": "Unknown"}
    # The older sighting comes in the file with the later jobs, as in joined dumps.
    site.add(dump(job(1, Elapsed="00:10:00", **running), job(2, day="2025-04-01")))
    site.add(dump(job(1, Elapsed="00:30:00", **running)), dump(job(1, NCPUS=99, **WAITING)))
    assert pick(site.jobs()[0], "state", "elapsed_seconds", "cpu_count") == ("RUNNING", 1800, 1)


def test_what_a_dump_does_not_say_is_null(site):
    site.add(dump(only(job(1), "JobID", "Start"), only(job(2, day="2025-04-01"), "JobID", "Start")))
    columns = ("state", "elapsed_seconds", "cpu_count", "gpu_count", "allocated_gpu_seconds")
    assert pick(site.jobs()[0], *columns) == (None,) * 5


def test_a_job_cancelled_while_waiting_holds_nothing(site):
    old_style = {"State": "CANCELLED by 7", "NodeList": "None assigned", "NCPUS": 4}
    site.add(dump(job(1, "01:00", "01:00", **old_style)))
    assert pick(site.jobs()[0], "state", "started_at", "cpu_count") == ("CANCELLED", None, 0)


def test_the_repeated_hour_does_not_double_a_job(new_site):
    site = new_site(timezone="Europe/Berlin")
    site.add(dump(job(1, "02:10", "02:20", day="2025-10-26", Eligible="2025-10-26T02:10:00")))
    assert pick(site.jobs()[0], "has_ambiguous_time", "queue_seconds") == (True, None)
    second_time = datetime(2025, 10, 26, 1, 10, tzinfo=UTC)
    epoch = int(second_time.timestamp())
    site.add(dump(job(1, Submit=epoch, Eligible=epoch, Start=epoch, End=epoch + 600)))
    site.add(dump(job(1, "02:10", "02:20", day="2025-10-26", Submit=None)))
    [attempt] = site.jobs()
    columns = ("started_at", "elapsed_seconds", "has_ambiguous_time", "queue_seconds")
    assert pick(attempt, *columns) == (second_time, 600, False, 0)


def test_a_dump_without_a_cluster_joins_the_one_whose_jobs_it_repeats(new_site):
    site = new_site(cluster=None)
    site.add(dump(job(1, Cluster="birch"), job(1, "02:00", "03:00", Cluster="larch")))
    site.add(dump(job(1), job(2)), dump(job(3)))
    assert site.values("select cluster, job_id from fct_jobs order by all") == [
        ("birch", "1"),
        ("birch", "2"),
        ("default", "3"),
        ("larch", "1"),
    ]


def test_a_waiting_range_shrinks_as_its_tasks_start_or_are_cancelled(site):
    ranges = "select state, task_ids from fct_array_ranges order by 1"
    site.add(dump(job("7_[1-9:2]", **WAITING)), dump(job("7_[1,3,...", **WAITING)))
    assert site.values(ranges) == [("PENDING", [1, 3, 5, 7, 9])]
    site.add(dump(job("7_1"), job("7_[7,9]", State="CANCELLED", Start="None")))
    assert site.values(ranges) == [("CANCELLED", [7, 9]), ("PENDING", [3, 5])]
    site.add(dump(job("7_3"), job("7_5")))
    assert site.values(ranges) == [("CANCELLED", [7, 9])]


def test_a_range_seen_only_by_its_raw_id_is_no_attempt(site):
    site.add(dump(job("7_[1-9]", JobIDRaw=7, **WAITING)), dump(job(None, JobIDRaw=7, **WAITING)))
    assert site.jobs() == []


def test_a_step_waits_in_view_for_its_job(site):
    site.add(dump(step("1.batch", "05:00", "06:00", TotalCPU="30:00.000"), job(1)))
    assert site.values("select record_kind, job_id from rpt_unmatched_records") == [("step", "1")]
    site.add(dump(job(1, "05:00", "06:00")))
    assert [row["cpu_efficiency_ratio"] for row in site.jobs()] == [None, 0.5]
    assert site.values("select * from rpt_unmatched_records") == []


def test_a_cluster_name_passes_down_a_chain_of_dumps(new_site):
    site = new_site(cluster=None)
    site.add(dump(job(1, Cluster="birch")), *(dump(job(n), job(n + 1)) for n in (1, 2, 3)))
    assert site.values("select cluster, count(*) from fct_jobs group by all") == [("birch", 4)]


def test_tasks_seen_running_by_raw_id_pair_with_those_left(site):
    running = {"State": "RUNNING", "End": "Unknown"}
    site.add(dump(job(None, JobIDRaw=101), *(job(None, JobIDRaw=n, **running) for n in (102, 100))))
    site.add(dump(*(job(f"100_{n}", end=f"0{n}:00") for n in (1, 2, 3))))
    assert [row["job_id_raw"] for row in site.jobs()] == [101, 102, 100]


def test_a_window_and_the_whole_are_one_attempt_without_submit(site):
    site.add(
        dump(job(1, "00:00", "06:00", Submit=None)), dump(job(1, "02:00", "06:00", Submit=None))
    )
    assert [row["elapsed_seconds"] for row in site.jobs()] == [6 * 3600]


def test_the_gap_between_two_runs_is_not_taken_for_a_window(site):
    again = job(1, "10:00", "11:00", Submit="2025-03-01T00:00:00")
    assert site.add(dump(job(1, State="PREEMPTED"), again)).jobs()[0]["elapsed_seconds"] == 3600


def test_a_thin_dump_does_not_start_a_job_that_never_ran(site):
    cancelled = job(1, "05:00", "05:00", State="CANCELLED")
    site.add(dump(cancelled | {"NodeList": "None assigned"}), dump(cancelled))
    assert pick(site.jobs()[0], "started_at", "cpu_count") == (None, 0)


def test_a_step_that_a_spreadsheet_turned_into_a_number_is_no_job(site):
    rows = job(1, User=None), job(1, "00:01", User=None), job(1, "01:00", "02:00", User=None)
    assert [row["step_count"] for row in site.add(dump(*rows)).jobs()] == [1, 0]


def test_ranges_whose_lists_were_cut_have_no_count(site):
    cancelled = WAITING | {"State": "CANCELLED"}
    site.add(dump(job("5_[1,3,...]", **WAITING), job("5_[2,4,...]", **cancelled)))
    assert site.values("select task_count from fct_array_ranges") == [(None,), (None,)]


def test_use_is_null_where_it_is_partial_or_impossible(site):
    running, used = {"State": "RUNNING", "End": "Unknown"}, {"TotalCPU": "10:00.0", "MaxRSS": "9M"}
    site.add(dump(job(1, **running), step("1.batch", **running), step("1.0", end="00:10", **used)))
    site.add(
        dump(
            job(1),
            job(2, TotalCPU="49710-06:28:15"),
            job(3, State="RESIZING"),
            job(3, "01:00", "02:00", TotalCPU="01:00:00"),
        )
    )
    assert [pick(row, "used_cpu_seconds", "peak_memory_bytes") for row in site.jobs()] == [
        (None, None)
    ] * 4


def test_a_runaway_is_stale_without_a_state_too(site):
    site.add(dump(job(1, State=None, End="Unknown", Elapsed="59-00:00:00", Timelimit="02:00:00")))
    assert pick(site.jobs()[0], "is_stale", "elapsed_seconds") == (True, 3 * 3600)


def test_gpus_from_allocgres_survive_a_dump_without_it(site):
    forms = ["gpu:2", "gpu:a100:2(IDX:0-1)", "7696487:2,mic:1", "gpu", ""]
    site.add(dump(*(job(n, AllocGRES=form) for n, form in enumerate(forms, 1))))
    site.add(dump(job(1), job(9, day="2025-04-01")))
    assert [row["gpu_count"] for row in site.jobs()] == [2, 2, 2, 1, 0, 0]


def test_the_windows_of_sacct_truncate_give_the_whole(new_site):
    # Real output of the recommended export command on Slurm 22.05, with and without --truncate.
    folder = CHECKOUT / "tests/fixtures/windows"
    whole = new_site().add(folder / "whole.txt").every_mart()
    assert len(whole["fct_jobs"]) == 5
    assert new_site().add(folder / "first.txt", folder / "second.txt").every_mart() == whole


def test_a_job_that_dumps_themselves_place_on_two_clusters_is_doubted(site):
    # The same id on another cluster is only suspect with the same start and user.
    east, west = [job(1), job(2), job(3)], [job(1), job(2, "02:00", "03:00"), job(3, User="zed")]
    site.add(dump(*(row | {"Cluster": "east"} for row in east)), cluster="east")
    site.add(dump(*(row | {"Cluster": "west"} for row in west)), cluster="west")
    found = [finding for finding, _ in input_warnings(site.connection) if "twice" in finding]
    assert found == ["east and west: attempts that appear on both, and so count twice: 1"]
