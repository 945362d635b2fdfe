"""Input just within each limit is read, and input past it is refused with its place."""

import base64
import bz2
import gzip
import io
import json
import zipfile
import zlib
from dataclasses import replace

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from docs.generate import limits_page
from joblake_collectors.core import limits
from joblake_collectors.core.reading import UnreadableFileError
from joblake_collectors.core.streams import Source
from joblake_collectors.slurm import hostlists
from joblake_collectors.traces import swf
from tests.promises.messy.ways import text_of
from tests.support.sample_store import Store
from tests.support.site import CHECKOUT, dump, job
from tests.support.xalt_records import run, syslog

MIB = 2**20


@pytest.fixture
def lower(monkeypatch):
    """For the limits that it would take seconds or gigabytes to reach."""
    return lambda name, most: monkeypatch.setattr(
        limits, name, replace(getattr(limits, name), most=most)
    )


def test_the_page_states_every_limit():
    page = (CHECKOUT / "docs/reference/limits.md").read_text()
    assert page == limits_page(), "Run `make docs`."
    assert f"over {limits.ALWAYS_UNPACKED_BYTES // MIB} MiB | 1,000 times" in page


def only_complaint(result):
    [complaint] = result.complaints
    return complaint


@pytest.mark.parametrize(
    "walk",
    [
        lambda source: source.text(),
        lambda source: list(source.passages()),
        lambda source: list(source.line_blocks(print)),
    ],
)
@pytest.mark.parametrize("block_bytes", [16 * MIB, 5 * MIB])
@pytest.mark.parametrize("rest", [b"", b"\nlast\n"])
def test_a_line_may_have_16_mib(tmp_path, walk, block_bytes, rest):
    path = tmp_path / "long"
    path.write_bytes(b"one\ntwo\n" + b"x" * 16 * MIB + b"\n")
    assert walk(Source(path, block_bytes=block_bytes))
    path.write_bytes(b"one\ntwo\n" + b"x" * (16 * MIB + 1) + rest)
    with pytest.raises(UnreadableFileError, match="line 3 is over the limit of 16 MiB"):
        walk(Source(path, block_bytes=block_bytes))


@pytest.mark.parametrize("sample", ["sacct-json.json", "coldfront.json", "epilog.4711.json"])
def test_json_on_one_line_is_no_long_line(read, lower, sample):
    lower("LINE", 100)
    assert read(sample, text_of(sample)).complaints == []


@pytest.mark.parametrize(
    "sample, name, place",
    [
        ("scontrol-nodes.txt", "WHOLE_FILE", "its size"),
        ("allocations.csv", "WHOLE_FILE", "its size"),
        ("coldfront.json", "JSON_VALUE", "its size"),
        ("epilog.4711.json", "WHOLE_FILE", "its size"),
        ("sacct-json.json", "JSON_VALUE", "the value on line 1"),
        ("site-config.toml", "SITE_FILE", "site-config.toml"),
        ("site-applications.toml", "SITE_FILE", "site-applications.toml: its size"),
        ("site-mapping.toml", "SITE_FILE", "site-mapping.toml: its size"),
        ("site-overrides.csv", "SITE_FILE", "site-overrides.csv: its size"),
        ("site-addresses.csv", "SITE_FILE", "addresses.csv: its size"),
    ],
)
def test_what_is_held_whole_has_a_size(read, lower, sample, name, place):
    assert read(sample, text_of(sample)).complaints == []
    lower(name, 99)
    result = read(sample, text_of(sample), block_bytes=64)
    assert f"{place} is over the limit of 99 bytes" in only_complaint(result)


def test_a_file_of_rules_may_have_1_mib(read):
    assert read("site-rules.yaml", "#" * MIB).complaints == []
    assert "over the limit of 1 MiB" in only_complaint(read("site-rules.yaml", "#" * (MIB + 1)))


@pytest.mark.parametrize(
    "sample, key",
    [
        ("sacct-json.json", '"name"'),
        ("node-report.json", '"kind"'),
        ("philly.json", '"user"'),
        ("epilog.jsonl", '"node"'),
        ("xalt-json.jsonl", '"envT"'),
        ("prometheus-json.json", '"values"'),
        ("coldfront.json", '"projects"'),
    ],
)
def test_json_may_be_200_levels_deep(read, sample, key):
    def nested(depth):
        return read(sample, text_of(sample, key, f'"x":{"[" * depth}{"]" * depth},{key}'))

    assert nested(199).complaints == []
    for depth in (200, 100_000):
        assert "line 1 is over the limit of 200 levels" in only_complaint(nested(depth))


def test_brackets_in_a_string_are_no_nesting(read):
    for name in ("[" * 500, "[" * 500 + "]" * 500):
        result = read("sacct-json.json", text_of("sacct-json.json", "café run", name))
        assert name in [row.get("job_name") for _, row in result.rows]


@pytest.mark.parametrize(
    "sample, text",
    [
        ("site-config.toml", "a = " + "[" * 5000),
        ("site-applications.toml", "a = " + "[" * 12 + "]" * 12),
        ("site-mapping.toml", "[columns]\n" + "a." * 2000 + 'b = "time"'),
        ("site-rules.yaml", "[" * 13 + "]" * 13),
        ("topology-yaml.yaml", "- topology: " + "[" * 900),
        ("topology-yaml.yaml", "- topology: &a [*a]"),
    ],
    ids=range(6),
)
def test_settings_may_be_12_levels_deep(read, sample, text):
    assert "the nesting is over the limit of 12 levels" in only_complaint(read(sample, text))


@pytest.mark.parametrize("sample", ["site-rules.yaml", "topology-yaml.yaml"])
def test_aliases_cannot_multiply(read, sample):
    lines = [f"- &a{n + 1} [{', '.join([f'*a{n}'] * 10)}]\n" for n in range(9)]
    complaint = only_complaint(read(sample, "- topology: &a0 x\n" + "".join(lines)))
    assert "7: what aliases repeat is over the limit of 1,000,000" in complaint


def test_aliases_serve_in_a_topology(read):
    text = text_of("topology-yaml.yaml", "switch: leaf1", "switch: &first leaf1")
    result = read("topology-yaml.yaml", text + "      - {switch: top, children: *first}\n")
    assert ["leaf1"] in [row["child_switches"] for _, row in result.rows]


def test_a_small_file_that_unpacks_to_a_vast_one_is_rejected(tmp_path):
    samples, store = text_of("mapping.csv").encode(), Store(tmp_path)
    with pa.CompressedOutputStream(tmp_path / "vast", "zstd") as file:
        file.write(samples)
        for _ in range(100):
            file.write(samples[-50:] * (MIB // 50))
    assert "unpack to is over the limit of 1,000 times" in store.offer(tmp_path / "vast").rejection
    assert store.rows("gpu_samples") == []


@pytest.mark.parametrize("pack", [gzip.compress, bz2.compress])
def test_only_a_large_file_is_held_to_the_ratio(tmp_path, monkeypatch, pack):
    path = tmp_path / "packed"
    path.write_bytes(pack(b"\n" * 4 * MIB))
    assert len(Source(path).text()) == 4 * MIB
    monkeypatch.setattr(limits, "ALWAYS_UNPACKED_BYTES", MIB)
    with pytest.raises(UnreadableFileError, match=f"its {path.stat().st_size:,} bytes unpack to"):
        Source(path).text()


def test_parquet_is_held_to_the_ratio(read, monkeypatch, lower):
    saved = io.BytesIO()
    pq.write_table(pa.table({"time": [1_740_787_200] * 50_000, "power_watts": [1] * 50_000}), saved)
    monkeypatch.setattr(limits, "ALWAYS_UNPACKED_BYTES", 0)
    lower("UNPACKING_RATIO", 10)
    assert "over the limit of 10 times" in only_complaint(read("mapping.csv", saved.getvalue()))


def workbook(old=b"", new=b"", padding=0, row_count=1, **cells):
    book, saved, changed = openpyxl.Workbook(), io.BytesIO(), io.BytesIO()
    for row in [("Account", "GPU-hours"), *((f"a{n}", 10) for n in range(row_count))]:
        book.active.append(row)
    for place, value in cells.items():
        book.active[place] = value
    book.save(saved)
    with (
        zipfile.ZipFile(saved) as parts,
        zipfile.ZipFile(changed, "w", zipfile.ZIP_DEFLATED) as new_parts,
    ):
        for name in parts.namelist():
            new_parts.writestr(name, parts.read(name).replace(old, new))
        new_parts.writestr("xl/media/blank", bytes(padding), compresslevel=1)
    return changed.getvalue()


def merging(span):
    return b"</sheetData>", b'</sheetData><mergeCells><mergeCell ref="%s"/></mergeCells>' % span


def test_a_workbook_has_a_size_and_a_number_of_cells(read):
    assert len(read("allocations.csv", workbook(*merging(b"D1:F9"), padding=MIB)).rows) == 1
    for content, words in (
        (workbook(padding=64 * MIB), "bytes, is over the limit of 64 MiB"),
        (workbook(*merging(b"D1:XFD1048576")), "with D1:XFD1048576, is over the limit"),
        (workbook(row_count=99, XFD1="x"), "with 100 rows of 16,384 columns, is over the limit"),
    ):
        assert words in only_complaint(read("allocations.csv", content))


def test_a_packed_record_has_a_size(read, lower):
    lower("PACKED_RECORD", 150)
    lines = syslog(run(1, "/bin/app"), version=2)
    assert "record is over the limit of 150" in only_complaint(
        read("xalt-syslog.log", b"".join(lines))
    )
    summary = json.dumps({"nodes": {"n1": {"cpus": 1}}, "more": "x" * 200}).encode()
    comment = "JS1:" + base64.b64encode(zlib.compress(summary, wbits=31)).decode()
    [note] = read("sacct.txt", dump(job(1, AdminComment=comment))).notes
    assert "Jobstats comments (the first on line 2) cannot be decoded" in note


@pytest.mark.parametrize(
    "sample, old, within, past, words",
    [
        ("sacct.txt", "n[01-10]", "n[1-1000000]", "n[0-1000000]", "1,000,000 names"),
        ("sacct.txt", "n[01-10]", "r[0-999]n[0-999]", "r[0-999]n[0-999],a", "1,000,000 names"),
        ("sacct.txt", "n[01-10]", "n[0-9999]", "n[0-9999]," * 100 + "a", "1,000,000 names"),
        ("sacct.txt", "[3-9]", "[0-4000000%8]", "[0-4000001:2]", "4,000,001 tasks"),
        ("sacct.txt", "[3-9]", "[0-4000000:2,1-4000000:2]", "[0-3000000,1-3000000]", "tasks"),
        ("sacct-json.json", "0x38", "0x" + "0" * 10**6 + "1", "0x" + "f" * 10**6 + "ff", "tasks"),
        ("scontrol-jobs.txt", "n[01-02]", "n[1-1000000]", "n[0-9999]m[0-9999]", "1,000,000 names"),
        ("scontrol-jobs.txt", "0-3,8", "0-65535", "0-65535,8", "65,536 ids"),
        ("topology.conf", "n[01-04]", "n[1-9999]", "n[0-99999999999]", "1,000,000 names"),
        ("switches.csv", "n[02-04]", "m[1-9999]", "n[0-9999]m[0-9999]", "1,000,000 names"),
    ],
    ids=range(10),
)
def test_a_list_that_would_be_too_long_costs_only_its_record(
    read, sample, old, within, past, words
):
    sound, refused = (read(sample, text_of(sample, old, new)) for new in (within, past))
    assert sound.complaints == []
    assert only_complaint(refused).startswith("line ") and words in only_complaint(refused)
    assert len(refused.rows) == len(sound.rows) - 1


def test_a_list_is_counted_as_it_is_written_out(lower):
    text = "r[1-3,7]n[01-05],login,c[8-10]"
    lower("HOST_LIST", 24)
    assert len(hostlists.expand(text)) == 4 * 5 + 1 + 3
    lower("HOST_LIST", 23)
    with pytest.raises(ValueError, match="over the limit of 23 names"):
        hostlists.check_size(text)


def test_a_topology_has_a_size(read, lower):
    lower("TOPOLOGY", 8)
    complaint = only_complaint(read("topology.conf", text_of("topology.conf")))
    assert "up to line 2 is over the limit of 8 names" in complaint


@pytest.mark.parametrize(
    "sample, old, new, words",
    [
        ("sacct.txt", "MaxRSS", "MaxRSS" + "|x" * 987, "its header, with 1,001, is over"),
        ("mapping.csv", "watts", "watts" + "," * 49_995, "its header, with 50,001, is over"),
        ("ldms.csv", "100,200", "1," * 50_000 + "1", "an array, with 50,001, is over"),
        ("xalt-syslog.log", "nb:3", "nb:100001", "line 1: nb:100001 is over"),
    ],
    ids=range(4),
)
def test_a_record_has_a_width(read, sample, old, new, words):
    assert words in read(sample, text_of(sample, old, new)).complaints[0]


def test_a_record_of_sacct_may_have_1000_lines(read):
    def with_lines(count):
        return read("sacct.txt", dump({"JobID": 1, "JobName": "a\n" * (count - 1)} | job(1)))

    [(_, row)] = with_lines(1000).rows
    assert row["job_name"].count("\n") == 999
    assert with_lines(1001).rows == []


def test_such_a_record_may_have_200_delimiters_before_its_last_line(read):
    def with_name(name):
        return read("sacct.txt", dump({"JobID": 1, "JobName": name} | job(1)))

    name = "a\n" + "b|" * 200 + "c\nd"
    assert [row["job_name"] for _, row in with_name(name).rows] == [name]
    assert with_name("a\n" + "b|" * 210 + "c\nd").rows == []


def test_a_fault_in_a_reader_rejects_only_its_file_and_quotes_nothing(tmp_path, monkeypatch):
    def fail(headers):
        raise KeyError("a secret")

    monkeypatch.setattr(swf, "_facts", fail)
    store = Store(tmp_path)
    (store.lake.inbox / "a.swf").write_text(text_of("swf.swf"))
    (store.lake.inbox / "b.csv").write_text(text_of("mapping.csv"))
    rejected, stored = store.collect()
    assert "reader of swf failed on it (KeyError at swf.py:" in rejected.rejection
    assert "secret" not in rejected.rejection
    assert stored.record.stored_count == 3


@pytest.mark.parametrize("codec", ["gzip", "zstd", "bz2"])
def test_nothing_of_a_file_past_the_ratio_is_parsed(tmp_path, monkeypatch, lower, codec):
    monkeypatch.setattr(limits, "ALWAYS_UNPACKED_BYTES", MIB)
    lower("UNPACKING_RATIO", 200)
    with pa.CompressedOutputStream(tmp_path / "vast", codec) as file:
        file.write(bytes(8 * MIB))
    handed_on = []
    with pytest.raises(UnreadableFileError, match="over the limit of 200 times"):
        handed_on.extend(Source(tmp_path / "vast", block_bytes=MIB).decompressed_blocks())
    assert handed_on == []


def test_a_workbook_with_too_many_cells_is_not_loaded(read, lower, monkeypatch):
    content = workbook(row_count=60)
    lower("SHEET_CELLS", 100)
    monkeypatch.setattr(openpyxl, "load_workbook", pytest.fail)
    assert "over the limit of 100 cells" in only_complaint(read("allocations.csv", content))


def test_a_sheet_in_csv_has_a_number_of_cells(read, lower):
    lower("SHEET_CELLS", 100)
    sheet = "Account,GPU-hours\n" + "a,1\n" * 49
    assert len(read("allocations.csv", sheet + ",\n" * 500).rows) == 49
    for more in ("a,1\n", "\n" * 500 + "a,1"):
        assert "over the limit of 100 cells" in only_complaint(
            read("allocations.csv", sheet + more)
        )
