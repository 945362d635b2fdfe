"""An erased person's names are nowhere in the lake, and their hours still count. All is made up."""

import gzip
import re

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from joblake.errors import JoblakeError
from joblake.ingest.inputs import Input
from joblake.ingest.pipeline import ingest
from joblake.lake import commits, scrubbing
from joblake.lake.action_log import REPORTS, WATCH, ActionLog
from joblake.lake.erasures import Erasures
from joblake.lake.query import open_marts
from joblake.maintenance import erasure
from joblake.maintenance.compaction import compact
from joblake_collectors.core.reading import ReadOptions
from joblake_collectors.core.tables import RAW_TABLES
from tests.support import centre
from tests.support.centre import add, build, holdings
from tests.support.site import dump, in_process, job, step
from tests.support.xalt_records import json_lines, run

TRACES = re.compile(r"(?i)zorbla|quux|\b424242\b|private note|z\.q@")
OWN = {"User": "zorbla", "UID": 424242, "Account": "zorbla_lab", "JobName": "Zorbla-thesis"}
DUMP = dump(
    job(11, **OWN, Comment="private note", SubmitLine="sbatch --mail-user=z.q@example.edu x.sh"),
    step("11.0", JobName="/home/zorbla/bin/sim"),
    job(12, **OWN, State="CANCELLED by 424242"),
    job(13, User="", UID=424242),
    job(14, User="bobby", UID=7, Account="zorbla_lab", WorkDir="/home/zorbla/shared"),
    job(15, **OWN, Start="noon"),
)
FILES = {
    "zorbla-jobs.txt": DUMP,
    "xalt.json": json_lines(run(11, "/home/zorbla/bin/sim", user="zorbla")).decode(),
    "sheet.csv": "account,pi,gpu hours,start,end\nzorbla_lab,Zed Quux,10,2025-01-01,2025-12-31\n",
    "associations.txt": "Cluster|Account|User|ParentName|Share|QOS\nmain|zorbla_lab|zorbla||1|n\n",
}
TOTALS = "select count(*), count(distinct user_name), count(distinct account), sum(elapsed_seconds)"


def files_with_traces(lake):
    def text_of(path):
        if path.suffix == ".parquet":
            return repr(pq.ParquetFile(path).read().to_pylist())
        if path.suffix == ".duckdb":
            with duckdb.connect(path, read_only=True) as database:
                tables = database.sql("select schema_name, table_name from duckdb_tables()")
                rows = [database.sql(f"from {s}.{t}").fetchall() for s, t in tables.fetchall()]
            return repr([rows, path.read_bytes()])
        content = path.read_bytes()
        return (gzip.decompress(content) if content[:2] == b"\x1f\x8b" else content).decode()

    paths = (path for path in lake.root.rglob("*") if path.is_file() and path.suffix != ".lock")
    return {path.relative_to(lake.root).parts[0] for path in paths if TRACES.search(text_of(path))}


def pipe_in(lake, path, content):
    path.write_bytes(gzip.compress(content))
    [outcome] = ingest(lake, [Input(path, "standard input", ReadOptions(), is_piped=True)])
    assert outcome.rejection


def test_the_names_go_for_good_and_the_totals_stay(lake, manifest, tmp_path):
    add(lake, tmp_path, FILES)
    compact(lake)
    pipe_in(lake, tmp_path / "piped", b"zorbla has left")
    warned = {"event": "warned", "user_name": "zorbla", "user_id": 424242, "job_name": "zorbla-1"}
    digest = {"event": "sent", "name": "zorbla", "topics": ["user:zorbla:2025-03-01"]}
    for subject, entry in ((WATCH, warned), (REPORTS, digest)):
        with (log := ActionLog(lake.root, subject)).held():
            log.append(1e9, entry | {"sent_to": ["z.q@example.edu"]}, {"event": "x", "name": "ann"})
    (lake.root / "addresses.csv").write_text("user,address\nzorbla,z.q@example.edu\n")
    build(lake, manifest, ["fct_jobs"])
    in_process("export", "--format", "csv", lake=lake)
    with open_marts(lake) as marts:
        totals = marts.execute(f"{TOTALS} from fct_jobs").fetchall()
    arguments = ("upkeep", "erase", "zorbla", "--also", "Zed Quux")
    with pytest.raises(JoblakeError, match="cannot be undone"):
        in_process(*arguments, lake=lake)
    everywhere = "raw quarantine actions exports joblake.duckdb work addresses.csv"
    assert files_with_traces(lake) == set(everywhere.split())

    said = in_process(*arguments, "--yes", lake=lake)
    assert "addresses.csv has one of the names" in said
    assert files_with_traces(lake) == {"addresses.csv"}
    assert [entry["event"] for entry in ActionLog(lake.root, WATCH).entries()] == ["warned", "x"]

    assert {outcome.is_duplicate for outcome in add(lake, tmp_path, FILES)} == {True}
    add(lake, tmp_path, {f"old-{name}": text + "\n" for name, text in FILES.items()})
    pipe_in(lake, tmp_path / "piped", b"zorbla has left again")
    build(lake, manifest, ["fct_jobs"])
    assert files_with_traces(lake) == {"addresses.csv"}
    with open_marts(lake) as marts:
        assert marts.execute(f"{TOTALS} from fct_jobs").fetchall() == totals
        users = (
            "select user_name, user_id from fct_jobs where job_id in ('11', '14') order by job_id"
        )
        [(alias, _), other] = marts.execute(users).fetchall()
    assert (f"count under {alias}." in said, other) == (True, ("bobby", 7))


def test_a_name_is_found_in_their_own_text_and_only_whole_in_lists_of_people():
    person = Erasures("00" * 16, []).begun(["ann", "Ann Lee", "1234"])

    def scrubbed(**columns):
        scrubber, table = scrubbing.Scrubber(Erasures("00" * 16, [person]), {}), pa.table(columns)
        scrubber.learn([table])
        values = scrubber.scrubbed(table).columns[-1].to_pylist()
        return [re.sub(f"{person.alias}(-[0-9a-f]{{6}})?", "X", value) for value in values]

    logins = ["ann", "ANN", "1234", "ann.lee", "ann_lee", "joanna", "ann@other.org"]
    assert scrubbed(user_name=logins) == ["X", "X", "X", *logins[3:]]
    assert scrubbed(members=["bob,ann", "ann.lee,anna", "ann,lee"]) == [
        "bob,X",
        "ann.lee,anna",
        "X,lee",
    ]
    others = ["Anna Lee", "ann.b", "Ann Smith", "Smith, Ann", "Mary Ann Lee", "Ann Lee-Smith"]
    assert scrubbed(pi=["Dr. Ann Lee (ann)", "Lee, Ann", *others]) == ["Dr. X (X)", "X", *others]
    texts = ["/home/ann/x", "ann_lee-2", "Ånn ann", "ann-fit.py", "planning", "run 1234"]
    own = ["/home/X/x", "X", "Ånn X", "X.py", *texts[4:]]
    assert scrubbed(user_name=["ann"] * 6, job_name=texts) == own
    assert scrubbed(user_name=["bob"] * 6, job_name=texts) == ["/home/X/x", *texts[1:]]


def test_every_column_of_text_has_been_thought_about():
    texts = {f.name for schema in RAW_TABLES.values() for f in schema if f.type == pa.string()}
    kinds = (scrubbing.LOGIN_COLUMNS, scrubbing.FREE_TEXT_COLUMNS, scrubbing.IMPERSONAL_COLUMNS)
    assert sorted(texts) == sorted(name for kind in kinds for name in kind)


def test_a_batch_on_its_way_in_during_an_erasure_is_scrubbed(lake, tmp_path, monkeypatch):
    parts = commits._parts

    def erase_first(*given):
        monkeypatch.setattr(commits, "_parts", parts)
        erasure.erase(lake, ["zorbla"])
        return parts(*given)

    monkeypatch.setattr(commits, "_parts", erase_first)
    add(lake, tmp_path, {"a.txt": centre.jobs_of(7, "zorbla")})
    assert ("erased-" in repr(holdings(lake)), files_with_traces(lake)) == (True, set())


def test_an_interrupted_erasure_stops_builds_until_it_is_finished(lake, manifest, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(erasure, "_scrub_logs", lambda _: 1 / 0)
        erasure.erase(lake, ["bobby"])
    with pytest.raises(JoblakeError, match="was interrupted"):
        build(lake, manifest)
    with pytest.raises(JoblakeError, match="problems found: 1"):
        in_process("doctor", lake=lake)
    assert erasure.erase(lake, ["bobby"]).alias in repr(holdings(lake))
    assert Erasures.read(lake.root).unfinished == []


@pytest.mark.parametrize("name", ["", " - ", "erased-0123456789ab"])
def test_what_is_no_name_is_refused(lake, name):
    with pytest.raises(JoblakeError, match="not a name"):
        erasure.erase(lake, [name])
    assert lake.published.exists()
