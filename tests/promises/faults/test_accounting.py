"""Records of sacct that cannot be true, or are incomplete, give no wrong figure."""

import pytest

from joblake.reports.input_warnings import input_warnings
from joblake.reports.job import job_report
from tests.support.site import CHECKOUT, dump, job, pick, step

FAULTS = CHECKOUT / "tests/fixtures/faults"
HOUR, DAY, MIDNIGHT = 3600, 86_400, 1_740_787_200
RUNNING = {"State": "RUNNING", "End": "Unknown"}


def by_id(site, *columns):
    return {row["job_id"]: pick(row, *columns) for row in site.jobs()}


def findings(site):
    return "\n".join(finding for finding, _ in input_warnings(site.connection))


def test_jobs_of_no_nodes_fail_no_model(site):
    site.add(FAULTS / "zero-nodes.txt")
    query = "select count(*), sum(allocated_cpu_seconds) from fct_jobs"
    assert site.connection.execute(query).fetchall() == [(3, 14_400)]


def test_a_far_date_does_not_end_another_accounts_allocation(site):
    site.add(FAULTS / "budget.csv", FAULTS / "budget-jobs.txt")
    before = site.row("from rpt_allocation_burndown")
    assert before["outlook"] == "running_out"
    other = {"Cluster": "al", "Account": "other", "day": "2026-11-01"}
    site.add(FAULTS / "future-end.txt")
    site.add(
        dump(
            job(800, **other | {"day": "2099-01-01"}),
            job(801, End="2035-11-01T00:00:00", Elapsed="3287-00:00:00", **other),
            job(802, Elapsed="3000-00:00:00", **RUNNING, **other),
            job(803, Submit="2099-01-01T00:00:00", Start="Unknown", End="Unknown", **other),
        )
    )
    assert site.row("from rpt_allocation_burndown") == before
    found = by_id(site, "data_warnings", "ended_at", "elapsed_seconds")
    assert [found[str(n)] for n in range(799, 804)] == [
        (["impossible_time"], None, seconds) for seconds in (HOUR, 0, None, None, 0)
    ]
    assert "contradicts the other times: 5, such as 799" in findings(site)


def test_of_start_end_and_elapsed_the_two_that_agree_count(site):
    whole = {"Elapsed": "01:00:00", "Suspended": "00:00:00"}
    site.offer(
        dump(
            job(1, Start="2000-01-01T00:00:00", **whole),
            job(2, End="2025-09-01T00:00:00", **whole),
            job(3, **whole | {"Elapsed": "300-00:00:00"}),
        )
    )
    days = "select usage_date::varchar, sum(allocated_cpu_seconds) from fct_job_days group by all"
    assert site.values(days) == [("2025-03-01", 3 * HOUR)]
    assert {row["data_warnings"][0] for row in site.jobs()} == {"impossible_time"}


def test_a_job_of_a_far_year_adds_no_idle_years(site):
    gpu = {"AllocTRES": "cpu=1,gres/gpu=1,node=1"}
    site.add(dump(job(1, day="2000-01-01", **gpu), job(2, **gpu), job(3, "03:00", "04:00", **gpu)))
    assert site.values("select count(*) from rpt_cluster_hourly") == [(1 + 4,)]


def test_a_runaway_without_a_limit_is_counted_apart(site):
    held = {"day": "2022-03-01", "AllocTRES": "cpu=4,gres/gpu=1,node=1", **RUNNING}
    site.add(
        dump(
            job(1, Elapsed="1095-00:00:00", Timelimit="UNLIMITED", **held),
            job(2, Elapsed="1095-00:00:00", Timelimit="365-00:00:00", **held),
            job(3, Elapsed="60-00:00:00", Timelimit="UNLIMITED", **held),
            job(4, Elapsed="120-00:00:00", Timelimit="180-00:00:00", **held),
            job(5, Elapsed="11:00:00", Timelimit="02:00:00", **held),
        )
    )
    assert by_id(site, "is_stale", "allocated_gpu_seconds", "runaway_seconds") == {
        "1": (True, None, 1095 * DAY),
        "2": (True, None, 1095 * DAY),
        "3": (False, 60 * DAY, 0),
        "4": (False, 120 * DAY, 0),
        "5": (True, 3 * HOUR, 8 * HOUR),
    }
    assert site.values("select sum(allocated_gpu_hours) from rpt_usage_monthly") == [(4323,)]
    assert f"{2 * 26_280 + 8:,} GPU-hours" in findings(site)
    assert "suspected runaway" in "\n".join(job_report(site.connection, "1", None))


def test_work_outside_steps_is_unseen_and_not_idle(site):
    site.add(FAULTS / "mpi-outside-steps.txt")
    columns = ("used_cpu_seconds", "peak_memory_bytes", "data_warnings")
    assert by_id(site, *columns) == {"301": (None, None, ["work_outside_steps"])}
    assert site.values("select inference from fct_job_inferences") == []
    assert site.values("select wasted_cpu_hours from rpt_usage_daily") == [(None,)]
    assert "no step on some of its nodes" in "\n".join(job_report(site.connection, "301", None))


def test_steps_that_cover_the_nodes_show_the_use(site):
    def on(nodes, count, cpu="30:00.000"):
        return {"NodeList": nodes, "NNodes": count, "TotalCPU": cpu}

    shapes = {
        1: [step("1.0", **on("n[1-3]", 3))],
        # OpenMPI starts its daemons on the other nodes only.
        2: [step("2.0", **on("n[2-3]", 2))],
        3: [step("3.0", **on("n2", 1)), step("3.1", **on("n3", 1))],
        # pam_slurm_adopt
        4: [step("4.extern", **on("n[1-3]", 3))],
        5: [step("5.extern", **on("n[1-3]", 3, "00:00.002"))],
        # `srun hostname`, to write a file of hosts.
        6: [step("6.0", end="00:00", **on("n[1-3]", 3, "00:00.010"))],
        7: [step("7.0", **on("n2", 1)), step("7.1", **on("n2", 1))],
    }
    rows = [job(8, NNodes=1), step("8.extern", **on("n1", 1, "00:00.002"))]
    for number, steps in shapes.items():
        batch = step(f"{number}.batch", **on("n1", 1))
        rows += [job(number, AllocTRES="cpu=3,node=3", NodeList="n[1-3]"), batch, *steps]
    site.add(dump(*rows))
    assert site.values("select job_id from fct_jobs where used_cpu_seconds > 0 order by 1") == [
        (str(number),) for number in (1, 2, 3, 4)
    ]


def test_use_that_cannot_be_true_is_null_with_a_warning(site):
    gpu = {"AllocTRES": "cpu=4,gres/gpu=1,mem=8G,node=1", "NTasks": 1}
    site.add(FAULTS / "impossible-cpu-time.txt")
    site.add(
        dump(
            job(1, **gpu),
            step("1.batch", TRESUsageInTot="gres/gpuutil=0", **gpu),
            step("1.0", TRESUsageInTot="gres/gpuutil=4294967295", **gpu),
            job(2, **gpu),
            step("2.batch", TRESUsageInTot="gres/gpuutil=80", MaxRSS="4294967294K", **gpu),
            job(3, ConsumedEnergyRaw=10**12, TotalCPU="01:59:00"),
            job(4, AllocTRES="cpu=1,gres/gpu=1000000,node=1"),
        )
    )
    columns = ("used_cpu_seconds", "gpu_utilization_ratio", "energy_joules", "data_warnings")
    assert by_id(site, *columns) == {
        "1": (None, None, None, ["impossible_gpu_gauge"]),
        "2": (None, 0.8, None, ["impossible_memory"]),
        "3": (7140, None, None, ["impossible_energy"]),
        "4": (None, None, None, ["impossible_allocation"]),
        "401": (None, None, None, ["impossible_cpu_time"]),
        "402": (1440, None, None, []),
        "403": (1440, None, None, []),
    }
    assert site.values("select max(peak_memory_bytes), max(gpu_count) from fct_jobs") == [
        (2**32, 1)
    ]
    assert site.values("select max(used_cpu_seconds) from fct_job_steps") == [(1440,)]


def test_energy_comes_from_every_field_that_has_it(site):
    two = "cpu=2,node=2"
    site.add(FAULTS / "energy-with-suffix.txt")
    site.add(
        dump(
            job(1, AllocTRES="cpu=1,energy=1234567,node=1"),
            job(2),
            step("2.batch", TRESUsageInTot="energy=700000", TRESUsageOutTot="energy=194"),
            # Only a step on every node, for the whole time, has the job's.
            job(3, AllocTRES=two),
            step("3.batch", TRESUsageInTot="energy=700000"),
            step("3.0", end="00:30", AllocTRES=two, TRESUsageInTot="energy=600000"),
            job(4, ConsumedEnergyRaw=1_498_765),
            job(5, AllocTRES="cpu=1,energy=18446744073709551614,node=1"),
        ),
        dump(job(4, ConsumedEnergy="1.50M")),
    )
    assert site.values("select job_id, energy_joules from fct_jobs order by 1") == [
        ("1", 1_234_567),
        ("1701", 1_500_000),
        ("2", 700_000),
        ("3", None),
        ("4", 1_498_765),
        ("5", None),
    ]
    assert site.values("select energy_joules from fct_job_energy") == [(1_500_000,)]


@pytest.mark.parametrize("order", [1, -1])
def test_a_cut_dump_never_beats_the_whole_one(site, order):
    peak = "select peak_memory_bytes from fct_jobs where job_id = '12'"
    first, second = [FAULTS / "cut-dump.txt", FAULTS / "whole-dump.txt"][::order]
    assert site.add(first).values(peak) == [(None if order == 1 else 15_000_000 * 1024,)]
    assert site.add(second).values(peak) == [(15_000_000 * 1024,)]


def test_no_last_field_wins_wherever_it_is_cut(new_site):
    row = job(0, JobName="solver", Account="physics", NCPUS=128, Elapsed="01:00:00")
    row |= {"AllocTRES": "cpu=128,gres/gpu=16,mem=15.50G,node=2", "ReqMem": "1.50Gc"}
    row |= {"Timelimit": "12:30:00", "NodeList": "n[10-11],m12", "TotalCPU": "10:20:30"}
    whole, cut = [], []
    for field in row.keys() - {"JobID", "Submit", "Start"}:
        for length in range(len(str(row[field]))):
            own = row | {"JobID": f"{1 + list(row).index(field)}{length:02}"}
            whole.append(own)
            # A later job makes the cut dump the later one, which would otherwise win.
            later = job(99_999, day="2025-04-01")
            last = {name: own[name] for name in own if name != field} | {field: own[field]}
            text = dump({name: later.get(name, "") for name in last}, last)
            cut.append(text[: len(text) - 1 - len(str(row[field])) + length])
    right, site = new_site().add(dump(*whole)), new_site().add(dump(*whole))
    site.offer(*cut)
    query = "from fct_jobs where job_id <> '99999' order by job_key"
    assert site.rows(query) == right.rows(query)


def test_rows_of_one_file_that_disagree_are_not_merged_in_silence(site):
    again = {"Submit": "2025-03-01T00:00:00"}
    site.add(
        dump(
            *(job(1), job(1, User="bob")),
            *(job(2, State="PREEMPTED"), job(2, "10:00", "12:00", **again)),
            *(job(3, Account="a"), job(3, Account="b")),
            # Joined dumps: the same row twice, and a job that was running in the first.
            *(job(4), job(5, **RUNNING), job(4), job(5)),
        ),
        dump(job(2, "10:00", "12:00", JobName="second", **again)),
    )
    conflict = ["conflicting_rows"]
    query = "select job_id, user_name, elapsed_seconds, data_warnings from fct_jobs order by all"
    assert site.values(query) == [
        ("1", "ann", HOUR, conflict),
        ("1", "bob", HOUR, conflict),
        ("2", "ann", HOUR, conflict),
        ("2", "ann", 2 * HOUR, conflict),
        ("3", "ann", HOUR, conflict),
        ("4", "ann", HOUR, []),
        ("5", "ann", HOUR, []),
    ]


def test_rows_of_one_file_are_windows_only_if_they_abut(site):
    again = {"Submit": "2025-03-01T00:00:00"}
    site.add(
        dump(
            *(job(1), job(1, "20:00", "21:00", **again)),
            *(job(2, end="02:00"), job(2, "01:00", "02:00", **again)),
            *(
                job(3, Elapsed="01:00:00", **RUNNING),
                job(3, User="bob", Elapsed="01:00:00", **RUNNING),
            ),
            *(job(4, Elapsed="00:10:00"), job(4, Elapsed="01:00:00")),
            *(job(5, Partition="p"), job(5, Partition="q")),
            *(job(6), job(6, AllocTRES="cpu=1,mem=80G,node=1")),
            *(job(7), job(7, "01:00", "02:00", **again), job(7)),
            # One size, rounded and not.
            *(job(8, AllocTRES=f"cpu=1,mem={size},node=1") for size in ("1.46G", "1500M")),
        )
    )
    query = "select job_id, elapsed_seconds, data_warnings from fct_jobs order by all"
    assert site.values(query) == [
        *((job_id, HOUR, ["conflicting_rows"]) for job_id in "11233456"),
        ("7", 2 * HOUR, []),
        ("8", HOUR, []),
    ]


def test_steps_that_share_nodes_do_not_cover_the_others(site):
    def ran(number, nodes, count, cpu="30:00.000"):
        return step(number, NodeList=nodes, NNodes=count, TotalCPU=cpu)

    three = {"AllocTRES": "cpu=3,node=3", "NodeList": "m[1-3]"}
    site.add(
        dump(
            *(job(1, **three), ran("1.batch", "m1", 1), ran("1.0", "m[1-2]", 2)),
            *(job(2, **three), ran("2.batch", "", 1), ran("2.0", "", 2)),
            # The dump lacks the step that did the work.
            *(job(3, TotalCPU="02:00:00", **three), ran("3.batch", "m1", 1, "00:00.385")),
            job(4, End="2025-03-01T00:00:10"),
            step("4.extern", End="2025-03-01T00:00:10", TotalCPU="00:00.001"),
        )
    )
    assert by_id(site, "used_cpu_seconds", "data_warnings") == {
        "1": (None, ["work_outside_steps"]),
        "2": (None, ["work_outside_steps"]),
        "3": (2 * HOUR, []),
        "4": (0.001, []),
    }


@pytest.mark.parametrize(
    ("field", "value", "is_plainly_whole"),
    [
        ("Cluster", "birch", True),
        ("JobID", "5001", False),
        ("Submit", MIDNIGHT, True),
        ("Start", "2025-03-01T00:00:00", True),
    ],
)
def test_a_cut_in_the_key_adds_no_job(site, field, value, is_plainly_whole):
    rows = [job(5000, Cluster="birch"), job(5001, Cluster="birch") | {field: value}]
    text = dump(*({name: row[name] for name in sorted(row, key=field.__eq__)} for row in rows))
    outcomes = site.offer(*(text[: -1 - lost] for lost in range(len(str(value)) + 1)))
    assert [o.record.quarantined_count for o in outcomes] == [not is_plainly_whole] + [1] * len(
        str(value)
    )
    found = site.add(text).values("select cluster, job_id from fct_jobs order by all")
    assert found == [("birch", "5000"), ("birch", "5001")]


@pytest.mark.parametrize(("first", "granted"), [(900, [900, 500]), (100, [100, 5000])])
def test_an_unended_sheet_is_cut_only_if_its_earlier_rows_are_unchanged(site, first, granted):
    sheet = "Account,Start,End,GPU-hours\na,2026-01-01,2026-12-31,{}\nb,2026-01-01,2026-12-31,{}"
    site.add(site.write(sheet.format(100, "5000\n"), "sheet.csv"))
    site.add(site.write(sheet.format(first, 500), "sheet.csv"))
    rows = site.rows("from dim_allocations order by account")
    assert [row["gpu_hours"] for row in rows] == granted


def test_memory_that_cannot_be_true_is_neither_shown_nor_clamped(site):
    gpu = {"AllocTRES": "cpu=4,gres/gpu=1,mem=8G,node=1", "NTasks": 1}
    site.add(
        dump(
            *(job(1, **gpu), step("1.batch", MaxRSS="20T", **gpu)),
            *(job(2, AllocTRES="", ReqMem="8G", NNodes=1), step("2.batch", MaxRSS="20T")),
            # Nothing confined this one.
            *(job(3, **gpu), step("3.batch", MaxRSS="1T", **gpu)),
            job(4, **gpu),
            step("4.batch", TRESUsageInTot="gres/gpuutil=50,gres/gpumem=9000G", **gpu),
        )
    )
    assert by_id(site, "memory_efficiency_ratio", "max_gpu_memory_bytes", "data_warnings") == {
        "1": (None, None, ["impossible_memory"]),
        "2": (None, None, ["impossible_memory"]),
        "3": (1, None, []),
        "4": (None, None, []),
    }
    assert site.values("select max(gauge_gpu_memory_bytes) from fct_job_steps") == [(None,)]
    assert "cannot be true was left out" in " ".join(job_report(site.connection, "4", None))


def test_step_ten_saved_by_a_spreadsheet_stays_apart_from_step_one(site):
    windows = step("1.2", "00:10", "00:20"), step("1.2", "00:20", "00:30")
    site.add(dump(job(1), step("1.1", end="00:10"), *windows, step("1.1", "00:30", "01:00")))
    query = "select step_id, elapsed_seconds from fct_job_steps order by all"
    assert site.values(query) == [("1", 600), ("10", 1800), ("2", 1200)]


def test_slurms_mark_for_no_energy_is_none_when_summed_over_nodes(site):
    tres = f"cpu=3,energy={3 * 0xFFFFFFFE},node=3"
    [row] = site.add(dump(job(1, End="2025-03-05T00:00:00", AllocTRES=tres))).jobs()
    assert (row["energy_joules"], row["data_warnings"]) == (None, ["impossible_energy"])
