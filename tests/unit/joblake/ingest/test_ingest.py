import gzip
import json
import os
import shutil

import pytest

from joblake.demo import sacct_json
from joblake.demo.workload import make_jobs
from joblake.ingest.folders import arrivals, collect
from joblake.ingest.messages import problem_lines
from joblake.lake.commits import read_commits
from joblake.lake.layout import Lake
from joblake.lake.rejections import read_rejections
from joblake_collectors.core.reading import ReadOptions
from joblake_collectors.core.registry import READERS
from joblake_collectors.core.streams import Source
from joblake_collectors.core.tables import RAW_TABLES
from joblake_collectors.telemetry.tables import SAMPLE_TABLES
from joblake_expectations.suites import SUITES
from tests.support.site import dump, job

DOCUMENT = json.dumps(sacct_json.document(make_jobs(1, days=1)[:20]), indent=1)
RECORD = '{"pid": 1, "time": 1000, "gpuUtilization": 5}'


def test_every_raw_table_has_a_suite():
    assert set(SUITES) == {*RAW_TABLES, *SAMPLE_TABLES, "files", "sample_profiles"}


def test_what_the_reader_or_the_gate_refuses_is_kept_with_its_place(site):
    text = dump(job(1), job(2, "02:00", "01:00"), job(3), job(4, State="ODD")) + "5|cut\n"
    [outcome] = site.offer(text)
    record = outcome.record
    assert (record.record_count, record.stored_count, record.quarantined_count) == (5, 3, 2)
    assert site.values("select count(*) from raw.slurm_jobs") == [(3,)]
    kept = sorted(
        map(json.loads, outcome.quarantine_path.read_text().splitlines()), key=lambda e: e["line"]
    )
    assert [(entry["line"], entry["text"]) for entry in kept] == [
        (n, text.split("\n")[n - 1]) for n in (3, 6)
    ]
    assert kept[0]["reason"] == "End is before Start (run_seconds is -3600)"
    assert f"{outcome.input.name}: State is not one that Slurm documents (line 5)" in problem_lines(
        outcome
    )


def test_a_mostly_bad_file_is_rejected_whole_and_stops_no_other(site):
    backwards = dump(job(2), job(3, "02:00", "01:00"), job(4, "02:00", "01:00"))
    cut_short = gzip.compress(dump(*(job(n) for n in range(100, 900))).encode())[:-200]
    outcomes = site.offer(dump(job(1)), backwards, cut_short, site.folder / "absent", dump(job(5)))
    assert (
        "most of its records are bad (2 of 3). Line 3: End is before Start" in outcomes[1].rejection
    )
    assert "cannot be decompressed" in outcomes[2].rejection
    assert "No such file" in outcomes[3].rejection
    assert [row["job_id"] for row in site.jobs()] == ["1", "5"]
    assert len(read_rejections(site.lake)) == 2


def test_a_rejection_is_forgotten_once_the_file_is_read(site):
    rows = site.write(dump(job(1)).partition("\n")[2])
    site.offer(rows)
    assert len(read_rejections(site.lake)) == 1
    site.add(rows, fields=",".join(job(1)))
    assert read_rejections(site.lake) == []


def test_small_files_share_a_commit_and_are_known_one_by_one(site):
    spool = [site.write(RECORD, f"{n}.json") for n in range(1, 41)]
    site.add(*spool[:30])
    assert [outcome.is_duplicate for outcome in site.offer(*spool)] == [True] * 30 + [False] * 10
    assert sorted(len(commit.files) for commit in read_commits(site.lake)) == [10, 30]


def test_reading_a_file_in_a_second_zone_warns(site):
    path = site.write(dump(job(1)))
    [outcome] = site.add(path).offer(path, timezone="Asia/Tokyo")
    assert "ingested before as UTC time" in problem_lines(outcome)[0]


def test_json_reads_alike_in_any_block_size_and_when_joined(site):
    def job_ids(text, block_bytes):
        chunks = READERS["sacct-json"].read(
            Source(site.write(text), block_bytes=block_bytes), ReadOptions()
        )
        return [
            i
            for chunk in chunks
            if chunk.tables
            for i in chunk.tables["slurm_jobs"]["job_id"].to_pylist()
        ]

    expected = [planted.job_id for planted in make_jobs(1, days=1)[:20]]
    assert job_ids(DOCUMENT, 2**20) == expected
    assert job_ids(DOCUMENT + "\n" + DOCUMENT, 97) == expected * 2


def test_one_odd_job_or_report_spoils_only_itself(site):
    report = f'{{"job_id_raw": 1, "records": [{RECORD}]}}\n'
    odd_job = DOCUMENT.replace('"time": {', '"tim": {', 1)
    outcomes = site.offer(odd_job, report + report[:30] + "\n" + report)
    assert [(o.record.stored_count, o.bad_records[0].line_number) for o in outcomes] == [
        (19, 3),
        (2, 2),
    ]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (DOCUMENT[:3000], "is not valid JSON"),
        ('{"meta": {}, "errors": [{"error": "no access"}], "jobs": []}', "no access"),
        (RECORD, "Pass --job ID"),
    ],
    ids=["cut", "errors", "no job"],
)
def test_json_refusals_name_the_cause(site, content, cause):
    assert cause in site.offer(site.write(content, "records.json"))[0].rejection


def test_folders_are_collected_once_and_again_when_a_file_grows(new_site):
    site = new_site(settings='[[sources]]\npath = "../more"\ncluster = "other"')
    (site.folder / "more").mkdir()
    site.write(dump(job(1, "00:20")), "more/a.txt")
    site.write(dump(job(9)), "lake/inbox/b.txt.tmp")
    growing = site.write(dump(job(1)), "lake/inbox/a.txt")
    os.utime(growing, (0, 1000))
    assert list(collect(site.lake, settled_before=999)) == []
    assert len(list(collect(site.lake))) == 2
    assert arrivals(site.lake) == []
    growing.write_text(dump(job(1), job(2)))
    assert len(list(collect(site.lake))) == 1
    assert site.values("select cluster, job_id from fct_jobs order by all") == [
        ("main", "1"),
        ("main", "2"),
        ("other", "1"),
    ]


def test_a_slip_in_a_minor_field_or_a_cut_end_is_a_warning(site):
    [outcome] = site.offer(dump(job(1, ExitCode="0.0868", NCPUS=2))[:-1])
    assert site.values("select exit_code, allocated_cpu_seconds from fct_jobs") == [(None, 7200)]
    assert 'line 2: ExitCode is "0.0868"' in outcome.warnings[0]
    assert "no line end" in outcome.warnings[1]


def test_jobs_that_jq_took_out_of_a_document(site):
    jobs = json.loads(DOCUMENT)["jobs"]
    outcomes = site.offer(json.dumps(jobs), "\n".join(map(json.dumps, jobs)))
    assert [outcome.record.stored_count for outcome in outcomes] == [20, 20]
    assert len(site.jobs()) == 20


def test_collection_follows_the_commits_and_not_its_own_memory(site):
    site.write(dump(job(1)), "lake/inbox/a.txt")
    list(collect(site.lake))
    shutil.rmtree(site.lake.work)
    moved = Lake(site.lake.root, site.lake.config.model_copy(update={"timezone": "Asia/Tokyo"}))
    assert [outcome.is_duplicate for outcome in collect(moved)] == [True]
    next(site.lake.commits.iterdir()).unlink()
    assert [outcome.record.options["timezone"] for outcome in collect(moved)] == ["Asia/Tokyo"]


def test_a_missing_folder_and_a_long_empty_file_are_reported(new_site):
    site = new_site(settings='[[sources]]\npath = "gone"')
    site.write("", "lake/inbox/being-written.txt")
    os.utime(site.write("", "lake/inbox/failed.txt"), (0, 0))
    missing, empty = collect(site.lake)
    assert "no such folder" in missing.rejection
    assert (empty.input.path.name, "is empty" in empty.rejection) == ("failed.txt", True)


def test_a_spool_is_emptied_only_of_old_files_that_are_in_the_lake(new_site, tmp_path):
    site = new_site(settings=f'[[sources]]\npath = "{tmp_path}"\nremove_after_days = 2\n')
    files = {"2020-01-01/old": dump(job(1)), "2020-01-02/bad": "no dump", "new": dump(job(2))}
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
        os.utime(tmp_path / name, None if name == "new" else (0, 0))
    list(collect(site.lake))
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["2020-01-02", "bad", "new"]
    assert len(site.jobs()) == 2


def test_a_spools_small_files_are_recorded_together_and_a_broken_one_alone(new_site, tmp_path):
    site = new_site(settings=f'[[sources]]\npath = "{tmp_path}"\nremove_after_days = 1\n')
    header = "time,cluster,node,job_id_raw,cpu_seconds,process_memory_bytes,"
    header += "accounted_memory_bytes,measured_by\n"
    for number in range(1, 16):
        at, stamp = 1_740_787_200 + number, f"{number:016}"
        report = {"joblake_node": 1, "kind": "prolog", "node": "g1", "job_id_raw": number}
        report |= {"prolog_at": at, "cards": [{"slurm_index": 0}]}
        text = json.dumps(report, separators=(",", ":"))
        (tmp_path / f"main.{number}.g1.{stamp}.json").write_text(
            text[: -9 if number == 7 else None]
        )
        samples = gzip.compress(f"{header}{at},main,g1,1,{number},1,1,proc\n".encode())
        (tmp_path / f"main.g1.jobs.{stamp}.csv.gz").write_bytes(samples)
    for path in tmp_path.iterdir():
        os.utime(path, (0, 0))
    assert sum(outcome.rejection is not None for outcome in collect(site.lake)) == 1
    files = [file for commit in read_commits(site.lake) for file in commit.files]
    assert sorted(file.stored_count for file in files) == [14, 15]
    assert [path.name.split(".")[1] for path in tmp_path.iterdir()] == ["7"]
    assert arrivals(site.lake) == []
