"""A lake too large for its memory is built in slices, with the same result."""

import duckdb

from joblake.warehouse import sources
from joblake.warehouse.project import build_file
from joblake.warehouse.publication import building
from joblake_dagster.dbt_process import DbtProcess
from tests.marts.test_gpu_evidence import gpu_job, process
from tests.site import dump, step
from tests.telemetry.samples import add_samples, sample


def test_dbt_builds_in_slices_what_one_query_builds_whole(site, monkeypatch):
    # As text, a raw id can come before its array's id or after it.
    ids = [(f"{100 + number}_1", (200, 1000)[number % 2] + number) for number in range(12)]
    times = [("00:00", "01:00"), ("01:05", "02:00")]
    # Every job's comments have the same processes, each of which must count once.
    processes = [process(50, 30, start_minute=65 * (pid % 2), pid=pid) for pid in range(1, 9)]
    attempts = [
        gpu_job(shown, *processes, start=start, end=end, JobIDRaw=raw, NodeList=f"g{raw}")
        for shown, raw in ids
        for start, end in times
    ]
    # A step is seen under both of its job's ids, and some belong to no job.
    by_shown = [step(f"{shown}.0", *own, TotalCPU="00:10:00") for shown, _ in ids for own in times]
    by_raw = [step(f"{raw}.0", *own, MaxRSS="1G") for _, raw in ids for own in times]
    strays = [step(f"{900 + number}.0") for number in range(6)]
    only_raw = [step(None, *own, JobIDRaw=f"{raw}.1") for _, raw in ids for own in times]
    site.add(dump(*attempts), dump(*by_shown), dump(*by_raw, *strays), dump(*only_raw))
    busy = {"gpu_index": 0, "gr_engine_active_ratio": 1, "dram_active_ratio": 0.5}
    moments = range(0, 7200, 600)
    add_samples(
        site, "gpu_samples", [sample(at, f"g{n}", **busy) for _, n in ids for at in moments]
    )
    attributed = "int_gpu_processes_attributed"
    names = ("fct_jobs", "main_intermediate.int_steps_merged", "fct_job_roofline")
    queries = [f"from {name} order by all" for name in names]
    queries.append(f"from main_intermediate.{attributed} where is_counted order by all")
    whole = [site.values(query) for query in queries]
    assert list(map(len, whole)) == [24, 54, 24, 8]
    monkeypatch.setattr(sources, "_JOBS_PER_GIB", 2)
    with building(site.lake) as build, DbtProcess(site.lake.work) as dbt:
        list(dbt.run(["run", "--select", "+fct_jobs", "+fct_job_roofline", f"+{attributed}"]))
    with duckdb.connect(build_file(site.lake.work)) as built:
        for kind in ("id", "key"):
            assert len(built.sql(f"from main_intermediate.int_{kind}_ranges_cut")) > 5
        assert (build.is_large, [built.execute(query).fetchall() for query in queries]) == (
            True,
            whole,
        )
