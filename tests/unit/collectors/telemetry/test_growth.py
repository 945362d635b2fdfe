"""Files that are appended to and rotated. Each synthetic row has its number as its power."""

import gzip
import os
import random
import shutil
import time
from itertools import pairwise

import pytest

from joblake.ingest import growth, pipeline
from joblake.ingest.folders import arrivals
from joblake.ingest.messages import problem_lines
from joblake.lake.commits import read_commits
from joblake.lake.rejections import read_rejections
from joblake_collectors.core.streams import Source
from tests.support.sample_store import T0, quarantined

HEADER = "#Time,Time_usec,ProducerName,gpu_id,power_usage\n"
FORMATS = {
    "ldms": (HEADER, "{at}.000000,0,g1,0,{n}\n"),
    "mapping": ("time,node,power_watts\r\n", "{at},g1,{n}\r\n"),
    "influx": ("", "nvidia_smi,host=g1,index=0 power_draw={n} {at}000000000\n"),
    "dcgmi": ("#Entity POWER\nID W\n", "{at} GPU 0   {n}\n"),
    "nvidia-smi": ("timestamp, index, power.draw [W]\n", "{at}, 0, {n} W\n"),
}


def lines(numbers, format="ldms"):
    return "".join(FORMATS[format][1].format(at=T0 + n, n=n) for n in numbers)


def append(path, text):
    with path.open("ab") as file:
        file.write(text.encode())


def stored(store):
    return sorted(store.values("gpu", "power_watts"))


@pytest.fixture
def live(store):
    store.configure('[[sources]]\npath = "../spool"\nnode = "g1"\n')
    return store.write("", "spool/dcgm")


@pytest.mark.parametrize("format", FORMATS)
def test_a_file_cut_anywhere_gives_each_row_once(store, live, format):
    text = FORMATS[format][0] + lines(range(100, 160), format)
    cuts = [0, 3, *sorted(random.Random(format).sample(range(4, len(text)), 8)), len(text)]
    for start, end in pairwise(cuts):
        append(live, text[start:end])
        store.collect()
    assert stored(store) == list(range(100, 160))
    assert (arrivals(store.lake), read_rejections(store.lake)) == ([], [])


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("rotation", ["rename", "compress", "copytruncate", "hole"])
def test_a_rotation_loses_and_repeats_nothing(store, live, rotation, format):
    header, rotated = FORMATS[format][0], live.with_name("dcgm.1")
    append(live, header + lines(range(10), format))
    store.collect()
    append(live, lines(range(10, 20), format))
    content = live.read_bytes()
    if rotation in ("rename", "compress"):
        live.rename(rotated)
        append(live, header)
    else:
        shutil.copy(live, rotated)
        live.write_bytes(bytes(len(content)) if rotation == "hole" else b"")
    if rotation == "compress":
        rotated.with_name("dcgm.1.gz").write_bytes(gzip.compress(content))
        rotated.unlink()
    for numbers in (range(20, 50), range(50, 55)):
        append(live, lines(numbers, format))
        assert [outcome.rejection for outcome in store.collect() if outcome.rejection] == []
    assert stored(store) == list(range(55))


def test_only_the_new_part_of_a_large_file_is_read(store, live, monkeypatch):
    append(live, HEADER + lines([1]) * 400_000)
    store.collect()
    append(live, lines([2]) + "bad\n" + lines([3]))
    sizes, blocks = [], Source.decompressed_blocks

    def counted(source):
        for block in blocks(source):
            sizes.append(len(block))
            yield block

    monkeypatch.setattr(Source, "decompressed_blocks", counted)
    [outcome] = store.collect()
    assert (outcome.record.stored_count, list(quarantined(outcome))) == (2, [400_003])
    assert sum(sizes) < live.stat().st_size / 3


def test_a_header_that_changed_holds_for_later_ranges(store, live):
    append(live, HEADER + lines([1]) + HEADER.replace("power_usage", "gpu_temp") + lines([2]))
    store.collect()
    append(live, lines([3]))
    store.collect()
    assert store.values("gpu", "temperature_celsius") == [None, 2, 3]


def test_counted_times_go_on_in_the_next_range(store):
    store.configure(
        '[[sources]]\npath = "../spool"\nnode = "g"\ninterval_seconds = 5\nstart = "2026-03-01"\n'
    )
    log = store.write("#Entity POWER\nGPU 0 1\nGPU 1 1\nGPU 0 1\n", "spool/dmon")
    store.collect()
    append(log, "GPU 1 1\nGPU 0 1\n")
    store.collect()
    assert store.values("gpu", "at gpu_index") == [(0, 0), (0, 1), (5, 0), (5, 1), (10, 0)]


def test_a_file_that_never_settles_is_collected(store, live):
    append(live, HEADER + lines([1]))
    store.write("JobID|Start\n1|2026-03-01T00:00:00\n", "spool/dump")
    assert [o.input.path.name for o in store.collect(settled_before=time.time() - 60)] == ["dcgm"]


def test_a_cut_last_line_waits_and_is_never_stored_cut(store, live):
    append(live, HEADER + lines([100, 200, 300])[:-2])
    assert "left for the next ingest" in problem_lines(store.offer(live, node="g1"))[0]
    os.utime(live, (0, 0))
    [outcome] = store.collect()
    assert (stored(store), list(quarantined(outcome))) == ([100, 200], [4])
    append(live, "0\n")
    store.collect()
    assert stored(store) == [100, 200, 300]


def test_a_range_that_was_taken_back_is_read_again(store, live):
    append(live, HEADER)
    for number in (1, 2, 3):
        append(live, lines([number]))
        store.collect()
    middle = sorted(read_commits(store.lake), key=lambda commit: commit.committed_at)[1]
    (store.lake.commits / f"{middle.batch_id}.json").unlink()
    store.offer(live, node="g1")
    assert set(stored(store)) == {1, 2, 3}


def test_a_mended_file_is_not_taken_for_the_old_one(store):
    text = HEADER + lines(range(1000, 2000))
    store.offer(text.replace(",1700\n", ",17x0\n"))
    store.add(text)
    assert 1700 in stored(store)


def test_a_file_emptied_while_it_is_read_is_not_recorded_as_read(store, live, monkeypatch):
    append(live, HEADER + lines(range(5)))
    rotated, prepare = live.with_name("dcgm.1"), pipeline.prepare

    def prepare_then_rotate(*arguments):
        reading = prepare(*arguments)
        shutil.copy(live, rotated)
        live.write_text(HEADER + lines([5]))
        return reading

    with monkeypatch.context() as patch:
        patch.setattr(pipeline, "prepare", prepare_then_rotate)
        assert "rotated" in store.collect()[0].rejection
    store.collect()
    assert (stored(store), read_rejections(store.lake)) == (list(range(6)), [])


def test_a_refused_file_that_grows_is_reported_once(store, live):
    for number in range(3):
        append(live, lines([number]))
        assert "--fields" in store.collect()[0].rejection
    assert len(read_rejections(store.lake)) == 1


def test_a_file_is_removed_only_once_its_writer_has_left_it(store):
    store.configure('[[sources]]\npath = "../spool"\nremove_after_days = 1\n')
    for epoch, age in ((T0, growth.QUIET_SECONDS + 60), (T0 + 1, 600)):
        os.utime(store.write(HEADER, f"spool/dcgm.HEADER.{epoch}"), (0, 0))
        os.utime(store.write(lines([epoch - T0]), f"spool/dcgm.{epoch}"), (0, time.time() - age))
    os.utime(store.write(HEADER.replace("power_usage", "other") + lines([7]), "spool/vm"), (0, 0))
    assert len(store.collect()) == 3
    assert stored(store) == [0, 1]
    left = sorted(path.name for path in (store.folder / "spool").iterdir())
    assert left == [f"dcgm.{T0 + 1}", f"dcgm.HEADER.{T0 + 1}", "vm"]
