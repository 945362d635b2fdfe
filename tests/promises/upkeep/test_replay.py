"""Quarantined lines are recovered. All data is synthetic."""

from datetime import UTC, datetime

import pytest

from joblake.errors import JoblakeError
from joblake.ingest.folders import arrivals, collect
from joblake.maintenance.compaction import compact
from joblake.maintenance.freshness import source_states
from joblake_expectations import gate
from tests.support import centre
from tests.support.centre import add, holdings
from tests.support.site import dump, in_process, job
from tests.support.xalt_records import run, syslog


def quarantined_count(lake):
    return sum(state.quarantined_count for state in source_states(lake, datetime.now(UTC)))


def test_lines_that_an_older_release_refused_replace_its_reading(tmp_path, monkeypatch):
    old, new = (centre.new_lake(tmp_path / name) for name in ("old", "new"))
    made, ask = {"a.txt": dump(job(1), job(2), job(3)), "b.txt": dump(job(4))}, gate._ask_validator
    rules = gate.SUITES["slurm_jobs"]
    strict = next(at for at, rule in enumerate(rules) if rule.action != "warn")

    def refuse_the_second_job(name, frame):
        found = ask(name, frame)
        return [[1] if name == "slurm_jobs" and at == strict else r for at, r in enumerate(found)]

    with monkeypatch.context() as patch:
        patch.setattr(gate, "_ask_validator", refuse_the_second_job)
        add(old, tmp_path, made)
    add(new, tmp_path, made)
    assert quarantined_count(old) == 1
    assert "a.txt: 1 of 1 recovered" in in_process("upkeep", "replay", lake=old)
    assert holdings(old) == holdings(new)


def test_a_range_of_a_growing_file_is_completed_by_a_log_that_came_later(tmp_path):
    lake = centre.new_lake(tmp_path / "lake")
    lines = [line for number in range(4) for line in syslog(run(1, f"/p{number}"))]
    (log := lake.inbox / "xalt.log").write_bytes(b"".join(lines[2:]))
    list(collect(lake))
    with log.open("ab") as growing:
        growing.writelines(syslog(run(1, "/p4")))
    list(collect(lake))
    compact(lake)
    assert "0 of 1 recovered" in in_process("upkeep", "replay", lake=lake)
    (lake.inbox / "xalt.log.1").write_bytes(b"".join(lines[:2]))
    assert "1 of 1 recovered" in in_process("upkeep", "replay", lake=lake)
    runs = [row for name, row, *_ in holdings(lake).elements() if name == "xalt_runs"]
    assert sorted(row.partition("'/p")[2][0] for row in runs) == list("01234")


def test_mended_lines_come_in_with_the_options_of_their_file(tmp_path):
    lake, text = centre.new_lake(tmp_path / "lake"), dump(job(1), job(2, Start="noon"), job(3))
    add(lake, tmp_path, {"a.txt": text}, timezone="Asia/Tokyo")
    (tmp_path / "a.txt").write_text(dump(job(7)))
    with pytest.raises(JoblakeError, match="could not be read again: 1"):
        in_process("upkeep", "replay", lake=lake)
    assert "a.txt: 1, first line 3" in in_process("upkeep", "quarantine", lake=lake)
    lines = text.splitlines(True)[0] + in_process("upkeep", "quarantine", "a.txt", lake=lake)
    (mended := tmp_path / "mended.txt").write_text(lines)
    with pytest.raises(JoblakeError, match="stay in quarantine"):
        in_process("upkeep", "replay", "a.txt", "--from", mended, lake=lake)
    mended.write_text(lines.replace("noon", "2025-03-01T00:00:00"))
    in_process("upkeep", "replay", "a.txt", "--from", mended, lake=lake)
    jobs = [row for name, row, *_ in holdings(lake) if name == "slurm_jobs"]
    assert ["'started_at': datetime.datetime(2025, 2, 28, 15, 0" in row for row in jobs] == [
        True
    ] * 3
    assert quarantined_count(lake) == 0


def test_a_rejected_file_in_a_source_is_tried_again(tmp_path):
    lake = centre.new_lake(tmp_path / "lake")
    (lake.inbox / "notes.txt").write_text("no dump")
    list(collect(lake))
    assert (arrivals(lake), "notes.txt" in in_process("upkeep", "quarantine", lake=lake)) == (
        [],
        True,
    )
    in_process("upkeep", "replay", lake=lake)
    assert len(arrivals(lake)) == 1
