"""XALT's files and syslog lines become rows. The records are synthetic."""

import gzip
import json
from datetime import UTC, datetime
from itertools import chain, zip_longest

import pyarrow.parquet as pq
import pytest

from joblake.ingest.folders import collect
from joblake.ingest.inputs import Input
from joblake.ingest.pipeline import ingest
from joblake.lake.commits import read_commits
from joblake_collectors.core.reading import ReadOptions
from joblake_collectors.core.registry import detect
from joblake_collectors.core.streams import Source
from joblake_collectors.xalt.scripts import script_of
from tests.support.site import dump, job
from tests.support.xalt_records import MIDNIGHT, SECRET, json_lines, payload, run, syslog


@pytest.fixture
def read(tmp_path):
    def read(lines, name="xalt.log"):
        """The executables of the runs, and the reasons for what was refused."""
        (path := tmp_path / name).write_bytes(b"".join(lines))
        source = Source(path)
        [chunk] = detect(source.head(), ReadOptions()).read(source, ReadOptions())
        read.rows = chunk.rows.get("xalt_runs", [])
        assert chunk.record_count == len(read.rows) + len(chunk.bad_records)
        return [row["executable"] for row in read.rows], [bad.reason for bad in chunk.bad_records]

    return read


def interleaved(*records):
    return [line for line in chain(*zip_longest(*records)) if line]


def stored_runs(site):
    parts = [c.parts["xalt_runs"] for c in read_commits(site.lake) if "xalt_runs" in c.parts]
    return [r for part in parts for r in pq.read_table(site.lake.root / part["path"]).to_pylist()]


@pytest.mark.parametrize("version", [2, 3, 4])
def test_interleaved_chunks_are_joined_even_inside_a_character(read, version):
    paths = ["/home/ann/größe  ünd 大きさ", "/b"]
    lines = interleaved(*(syslog(run(1, path), version, size=7) for path in paths))
    lines.insert(3, b"Mar  1 01:00:00 n1 sshd[7]: session opened\n")
    found, refused = read(lines)
    assert (sorted(found), refused) == (sorted(paths), [])
    assert [row["has_wrong_checksum"] for row in read.rows] == [False, False]


@pytest.mark.parametrize("version", [2, 3, 4])
def test_a_record_cut_at_any_line_is_completed_from_either_file(read, version):
    lines = syslog(run(1, "/a", env={"LOADEDMODULES": "gcc/13:fftw/3"}), version, size=60)
    for cut in range(1, len(lines)):
        read([*syslog(run(2, "/other")), *lines[:cut]], "xalt.log.1")
        assert read(lines[cut:]) == (["/a"], [])
        assert read.rows[0]["modules"] == "gcc/13:fftw/3"
        assert read(lines[:cut], "xalt.log.1") == (["/a"], [])


@pytest.mark.parametrize("changed", [bytes.rstrip, lambda line: line[:-1] + b"  "])
def test_spaces_that_were_taken_from_or_added_to_the_lines_are_undone(read, changed):
    path = "/a" + " b" * 40
    lines = [changed(line) + b"\n" for line in syslog(run(1, path), size=21)]
    assert read(lines) == ([path], [])
    assert read.rows[0]["has_wrong_checksum"] is False


def test_a_record_whose_rest_is_nowhere_is_quarantined(read):
    lines = syslog(run(1, "/a"))
    found, [reason] = read([*syslog(run(1, "/b")), *lines[:2]])
    assert found == ["/b"]
    assert f"it has 2 of its {len(lines)} chunks" in reason


def test_a_checksum_or_a_host_tells_twins_apart(read):
    a, b = (run(1, path, run_uuid="same") for path in ("/a", "/b"))
    assert read(interleaved(syslog(a), syslog(b))) == (["/a", "/b"], [])
    assert read(interleaved(syslog(a, 3), syslog(b, 3, host="n2"))) == (["/a", "/b"], [])
    assert read(syslog(a, 3) + syslog(b, 3)) == (["/a", "/b"], [])


@pytest.mark.parametrize("mixed", [interleaved, lambda a, b: a[1:] + b])
def test_twins_that_nothing_tells_apart_are_never_spliced(read, mixed):
    a, b = (syslog(run(1, path, run_uuid="same"), 3) for path in ("/a", "/b"))
    found, [reason] = read(mixed(a, b))
    assert found == []
    assert "cannot be told apart" in reason


def test_lines_that_a_relay_repeats_or_reorders_are_one_record(read):
    lines = syslog(run(1, "/a"), 3)
    assert read(interleaved(lines, lines)) == read(lines[::-1]) == (["/a"], [])


def test_a_wrong_checksum_is_flagged_and_the_record_kept(site):
    good, bad = payload(run(1, "/a")), payload(run(1, "/b")).replace(b'"ann"', b'"bob"')
    [outcome] = site.offer(good + b"\n" + bad)
    assert outcome.warnings == ["the checksum is wrong; the record is kept (line 2)"]
    assert [row["has_wrong_checksum"] for row in stored_runs(site)] == [False, True]


@pytest.mark.parametrize(
    ("damage", "reason"),
    [
        ((b'"exec_path":"/a"', b'"exec_path":""'), "it has no exec_path"),
        ((b'"start_time":%d' % MIDNIGHT, b'"start_time":"noon"'), 'start_time is "noon"'),
        ((b'"start_time":%d' % MIDNIGHT, b'"start_time":17'), "expected epoch seconds"),
        ((b'"probability":1.0', b'"probability":0'), "probability is 0"),
        ((b'"libA":[[', b'"libA":[7,['), "libA is not a list"),
    ],
)
def test_a_bad_record_is_quarantined_and_the_others_are_kept(site, damage, reason):
    [outcome] = site.offer(json_lines(run(1, "/b")) + payload(run(1, "/a")).replace(*damage))
    assert [row["executable"] for row in stored_runs(site)] == ["/b"]
    [bad] = outcome.bad_records
    assert (bad.line_number, reason in bad.reason) == (2, True)


def test_no_secret_reaches_the_lake(site):
    twins = (syslog(run(1, path, run_uuid="same"), 3) for path in ("/a", "/b"))
    cut = syslog(run(1, "/c"))[:2]
    inline = run(1, "/usr/bin/python3", "-c", f"login('{SECRET}')")
    fine = [line for _ in range(3) for line in syslog(run(1, "/d"))]
    outcomes = site.offer(
        b"".join([*interleaved(*twins), *cut, *fine]),
        json_lines(inline, run(1, "/e"), run(1, "/f", probability=0), run(1, "")),
    )
    assert [outcome.record.quarantined_count for outcome in outcomes] == [2, 2]
    for path in filter(lambda path: path.is_file(), site.lake.root.rglob("*")):
        is_table = path.suffix == ".parquet"
        text = str(pq.read_table(path).to_pylist()) if is_table else path.read_text()
        assert SECRET not in text


@pytest.mark.parametrize(
    "content",
    [
        json_lines(run(1, "/a"), run(1, "/b"))[20:],
        json_lines(run(1, "/a"), run(1, "/b"))[:-20],
        f"n1 XALT_LOGGING run:main:{SECRET}\n".encode(),
        f"1\t7\tAPI_KEY\t{SECRET}\n2\t7\tLOADEDMODULES\tgcc/13\n".encode(),
    ],
    ids=["cut start", "cut end", "first syslog format", "environment without a header"],
)
def test_rejected_input_is_neither_quoted_nor_kept(site, content):
    [outcome] = ingest(site.lake, [Input(site.write(content), "-", ReadOptions(), is_piped=True)])
    assert SECRET not in outcome.rejection
    kept = (path.read_text() for path in site.lake.quarantine.rglob("*") if path.is_file())
    assert SECRET not in "".join(kept)


def test_an_argument_that_slips_into_the_next_column_is_not_kept(read):
    header = b"run_uuid,exec_path,start_time,cmdline,container\n"
    row = f'u,/a,{MIDNIGHT},["a",--token={SECRET}],NULL\n'.encode()
    assert read([header, row])[0] == []


def test_a_log_that_grows_and_is_rotated_counts_each_run_once(site):
    lines = [line for number in range(6) for line in syslog(run(1, f"/p{number}"))]
    text, log = b"".join(lines), site.lake.inbox / "xalt.log"
    rotated_at = len(b"".join(lines[:-8]))
    for end in (len(text) // 3, len(text) // 2, rotated_at):
        log.write_bytes(text[:end])
        list(collect(site.lake))
    log.with_suffix(".log.1.gz").write_bytes(gzip.compress(text[:rotated_at]))
    log.write_bytes(text[rotated_at:])
    outcomes = {outcome.input.path.name: outcome for outcome in collect(site.lake)}
    assert outcomes["xalt.log.1.gz"].is_duplicate
    assert len(stored_runs(site)) == 6
    # The same runs once more, in a file that begins otherwise.
    site.add(dump(job(1)), b"Mar  1 00:00:00 n1 kernel: up\n" + text)
    found = site.values("select executable from fct_application_runs order by all")
    assert found == [(f"/p{number}",) for number in range(6)]


def test_a_folder_of_small_files_is_one_input(site):
    for number in range(25):
        record = json.dumps(run(1, f"/p{number}"), indent=1)
        (site.lake.inbox / f"run.main.2025_03_01.zzz.{number}.json").write_text(record)
    [outcome] = collect(site.lake)
    assert outcome.record.row_counts["xalt_runs"] == 25
    assert stored_runs(site)[0]["started_at"] == datetime(2025, 3, 1, tzinfo=UTC)
    assert list(collect(site.lake)) == []


def test_a_job_named_like_a_log_line_is_still_a_job():
    name = "XALT_LOGGING_main: V:4 kind:run idx:0 nb:1 key:k value:"
    assert detect(dump(job(1, JobName=name)).encode(), ReadOptions()).name == "sacct"


@pytest.mark.parametrize(
    ("command", "script"),
    [
        ("python3.11 -u -W ignore train.py -c x", "train.py"),
        ("python3 -um torch.distributed.run a.py", "torch.distributed.run"),
        ("python -uc print(1)", None),
        ("python - data", None),
        ("perl -I lib -w /x/run.pl", "/x/run.pl"),
        ("perl -ne print", None),
        ("R --no-echo --file=fit.R --args b.R", "fit.R"),
        ("java -Xmx4g -Dkey=a.jar -jar picard.jar", "picard.jar"),
        ("perl -Te login", None),
        ("perl -i.bake -Fe run.pl", "run.pl"),
        ("python3.13t -uW ignore --check-hash-based-pycs never a.py", "a.py"),
        ("Rscript -e login --args key.r", None),
        ("Rscript fit token.R", None),
        ("julia -e login a.jl", None),
        ("java -cp lib Main https://ann:key@host/a.jar", None),
        ("gmx mdrun", None),
    ],
)
def test_the_script_is_found_among_the_arguments(command, script):
    assert script_of(f"/usr/bin/{command.split()[0]}", command.split()) == script
