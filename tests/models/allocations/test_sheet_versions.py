"""A sheet's last version is what it grants, and another sheet only adds."""

import json
import random
from datetime import UTC, datetime
from pathlib import Path

import pytest

from joblake.ingest.inputs import Input
from joblake.ingest.pipeline import ingest
from joblake_collectors.core.reading import ReadOptions
from tests.support.site import dump, in_process, job

HEADER = "Account,Start,End,GPU-hours\n"


def sheet(*rows):
    """A row is an account and its hours, for 2025 unless it gives a year too."""

    def line(account, hours, year=2025):
        return f"{account},{year}-01-01,{year}-12-31,{hours}\n"

    return HEADER + "".join(line(*row.split()) for row in rows)


def save(site, name, *versions):
    """Ingests each version under that name, and gives the outcome of the last."""
    (site.folder / name).parent.mkdir(exist_ok=True)
    return [site.offer(site.write(version, name)) for version in versions][-1][0]


def give(site, name, content, **how):
    """As the command does for a name that was typed in the current folder, or for a pipe."""
    path = site.write(content) if how else Path(name)
    path.write_text(content)
    [outcome] = ingest(site.lake, [Input(path, name, ReadOptions(), **how)])
    assert outcome.record


def granted(site):
    rows = site.values("select account, gpu_hours, year(start_date) from dim_allocations")
    return sorted(f"{a} {hours:g}" + f" {year}" * (year != 2025) for a, hours, year in rows)


def test_a_removed_row_is_not_granted_and_another_sheet_only_adds(site):
    save(site, "one/a.csv", sheet("a 1", "b 2", "c 3"), sheet("a 1", "c 4"))
    save(site, "two/a.csv", sheet("d 5"))
    save(site, "emptied.csv", sheet("e 6"), sheet())
    supplement = "f,2025-06-01,2025-12-31,50\n"
    save(site, "f.csv", sheet("f 7") + supplement, sheet("f 7"))
    # Without its correction, the row of the first sheet holds again.
    save(site, "corrections.csv", sheet("a 9"), sheet("g 8"))
    assert granted(site) == ["a 1", "c 4", "d 5", "f 7", "g 8"]


def test_only_a_row_that_was_overwritten_with_its_renewal_stays_as_history(site):
    first = sheet("a 1", "b 2", "c 3", "c 4 2026", "d 5 2090", "e 6")
    second = sheet("a 7 2026", "b 2", "b 8 2026", "c 4 2026", "d 5 2091")
    second += "e,2025-02-01,2026-01-31,9\n"
    save(site, "a.csv", first, second, second.replace("b,2025-01-01,2025-12-31,2\n", ""))
    assert granted(site) == ["a 1", "a 7 2026", "b 8 2026", "c 4 2026", "d 5 2091", "e 9"]


def test_a_sheet_that_is_changed_back_is_a_new_version(site):
    both, one = sheet("a 1", "b 2"), sheet("a 3")
    assert save(site, "a.csv", both, one, both).record
    assert save(site, "a.csv", both).is_duplicate
    assert save(site, "a copy.csv", one).is_duplicate
    assert granted(site) == ["a 1", "b 2"]
    assert save(site, "a.csv", one, both, one).record
    assert granted(site) == ["a 3"]


def test_a_row_that_became_unreadable_was_not_removed(site):
    def rows(name, *hours):
        return sheet(*(f"{name}{n} {own}" for n, own in enumerate(hours) if own))

    save(site, "a.csv", rows("a", 1, 1, 1), rows("a", 1, "lots", 2))
    save(site, "b.csv", rows("b", 1, 1, 1), rows("b", 1, -5, 1))
    # One is mended and another spoilt.
    save(site, "c.csv", rows("c", "?!", 1, 1), rows("c", 1, "?!", 1))
    # A row that has been bad for a while does not keep the others from being removed.
    save(site, "d.csv", rows("d", 1, 1, 1, 1), rows("d", 1, 1, 1, "x"), rows("d", 1, 1, 0, "x"))
    expected = "a0 1,a1 1,a2 2,b0 1,b1 1,b2 1,c0 1,c1 1,c2 1,d0 1,d1 1,d3 1"
    assert granted(site) == expected.split(",")


def test_a_retracted_version_takes_nothing_back(site):
    outcome = save(site, "a.csv", sheet("a 1", "b 2"), sheet("a 3"))
    in_process("upkeep", "retract", outcome.record.file_id, "--yes", lake=site.lake)
    assert granted(site) == ["a 1", "b 2"]


def test_mended_lines_belong_to_their_sheet(site):
    for name in "ab":
        outcome = save(site, f"{name}.csv", sheet(f"{name} 1", f"{name}1 1", f"{name}2 lots"))
        mended = site.write(sheet(f"{name}2 2"), "mended.csv")
        in_process("upkeep", "replay", outcome.record.file_id, "--from", mended, lake=site.lake)
    save(site, "b.csv", sheet("b 1"))
    assert granted(site) == ["a 1", "a1 1", "a2 2", "b 1"]


@pytest.mark.parametrize("has_paths", [True, False], ids=["with paths", "with only names"])
def test_the_same_sheet_is_told_by_its_path_or_else_by_name_and_rows(site, monkeypatch, has_paths):
    for folder, content in (("x", sheet("a 1", "b 1")), ("y", sheet("c 1")), ("x", sheet("a 2"))):
        (site.folder / folder).mkdir(exist_ok=True)
        monkeypatch.chdir(site.folder / folder)
        give(site, "sheet.csv", content)
    give(site, "later.csv", sheet("d 1", "e 1"))
    save(site, "full.csv", sheet("f 1"), sheet("g 1"))
    for name, own in (("standard input", "h"), ("/dev/fd/63", "i")):
        give(site, name, sheet(f"{own} 1", f"{own}1 1"), is_piped=True)
        give(site, name, sheet(f"{own} 1"), is_piped=True)
    for path in () if has_paths else site.lake.commits.glob("*.json"):
        record = json.loads(path.read_text())
        del record["files"][0]["path"]
        path.write_text(json.dumps(record))
    save(site, "x/later.csv", sheet("d 1"))
    assert granted(site) == ["a 2", "c 1", "d 1", "g 1", "h 1", "h1 1", "i 1", "i1 1"]


def test_a_cut_copy_does_not_beat_the_whole_sheet(site):
    save(site, "a.csv", sheet("a 12500", "b 1"), sheet("a 12500")[:-3])
    save(site, "c.csv", sheet("c 12500")[:-3], sheet("c 12500"))
    dated = "Account,GPU-hours,Start,End\nd,5,2025-01-01,2025-12-31\n"
    save(site, "d.csv", dated)
    save(site, "a copy of d.csv", dated[:-2])
    save(site, "e.csv", sheet("e 5"), sheet("e 5")[:-5])
    # These were edited, and saved without a last line end.
    save(site, "f.csv", sheet("f 1000")[:-1], sheet("f 100")[:-1])
    save(site, "g.csv", sheet("g 1000"), sheet("g 200")[:-1])
    assert granted(site) == ["a 12500", "b 1", "c 12500", "d 5", "e 5", "f 100", "g 200"]
    assert site.values("select distinct day(end_date) from dim_allocations") == [(31,)]


def test_no_budget_that_passes_the_gate_fails_the_build_or_moves_another(new_site):
    site = new_site(
        settings='[allocations.slurm_limits.main]\nsince = 2015-01-01\nreset = "yearly"'
    )
    pick = random.Random(16).choice
    starts = ("", "1990-01-01", "2025-03-01", "2100-12-31")
    ends = ("", "0001-01-01", "2025-03-01", "9999-12-31")
    hours = ("", 0, "1e-9", "0.000001", 10**13)
    names = ("a", "b", "A", "root")
    held = "billing=1,cpu=1,gres/gpu=1"
    site.add(dump(*(job(n, Account=a, AllocTRES=held) for n, a in enumerate(("a", "b", "ok"), 1))))
    for version in range(3):
        rows = (
            [pick(names), pick(starts), pick(ends), *(pick(hours) for _ in range(3))]
            for _ in range(150)
        )
        lines = "".join(",".join(map(str, row)) + "\n" for row in rows)
        header = "Account,Start,End,GPU-hours,CPU-hours,Billing hours\n"
        assert save(site, f"{version % 2}.csv", header + lines).record
        limits = "".join(
            f"{pick(('main', 'Main'))}|{name}||{pick(names)}|1|cpu={pick((0, 1, 2**63 - 1))}\n"
            for name in names
        )
        seen = datetime(pick((1970, 2025, 9999)), 1, 1, tzinfo=UTC)
        site.add("Cluster|Account|User|ParentName|Share|GrpTRESMins\n" + limits, observed_at=seen)
    site.add(HEADER + "ok,2025-03-01,2025-12-31,10\n")
    query = "select used_hours, remaining_hours from rpt_allocation_burndown where account = 'ok'"
    assert site.values(query) == [(1, 9)]
