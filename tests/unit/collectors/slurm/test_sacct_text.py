import csv
import gzip
import io
import random
from datetime import UTC, datetime

import pyarrow as pa
import pytest

from joblake_collectors.core.reading import ReadOptions, UnreadableFileError
from joblake_collectors.core.registry import detect
from joblake_collectors.core.streams import Source

FIELDS = [
    "JobID",
    "JobName",
    "User",
    "State",
    "ExitCode",
    "Start",
    "End",
    "AllocTRES",
    "NodeList",
    "Comment",
]
TIMES = ["2025-03-01T00:00:00", "2025-03-01T01:00:00"]
ROWS = [
    [
        "1",
        "größe",
        "ann",
        "COMPLETED",
        "0:0",
        *TIMES,
        "cpu=2,gres/gpu=1,mem=4G",
        "g[1,3],h2",
        "a note, b",
    ],
    ["1.0", "srun", "", "COMPLETED", "0:0", *TIMES, "cpu=2,gres/gpu=1,mem=4G", "g1", ""],
    ["2_5", 'say "hi"; go', "bob", "CANCELLED by 7", "0:9", *TIMES, "cpu=1", "c1", "two\nlines"],
]


def joined(rows, delimiter="|", end="\n"):
    return "".join(delimiter.join(row) + end for row in rows)


def as_csv(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue()


CLEAN = joined([FIELDS, *ROWS])


@pytest.fixture
def read(tmp_path):
    def read(content, block_bytes=2**20, **options):
        path = tmp_path / "dump"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        source, options = Source(path, block_bytes=block_bytes), ReadOptions(**options)
        chunks = list(detect(source.head(), options).read(source, options))
        rows = [
            row
            for chunk in chunks
            for name in ("slurm_jobs", "slurm_steps")
            for row in (chunk.tables[name].to_pylist() if name in chunk.tables else [])
        ]
        bad_records = [bad for chunk in chunks for bad in chunk.bad_records]
        assert len(rows) + len(bad_records) == sum(chunk.record_count for chunk in chunks)
        rows.sort(key=lambda row: row["line_number"])
        places = ("record_number", "line_number", "record_text")
        return [{k: v for k, v in row.items() if k not in places} for row in rows], bad_records

    return read


def test_the_clean_dump(read):
    (first, step, second), bad_records = read(CLEAN)
    assert bad_records == []
    assert (first["gpu_count"], first["memory_bytes"], first["job_name"]) == (1, 4 * 2**30, "größe")
    assert first["started_at"] == datetime(2025, 3, 1, tzinfo=UTC)
    assert (step["job_id"], step["step_id"]) == ("1", "0")
    assert (second["job_id"], second["exit_signal"], second["user_comment"]) == (
        "2_5",
        9,
        "two\nlines",
    )


SAVED_FORMS = {
    "-p": joined([[*row, ""] for row in (FIELDS, *ROWS)]),
    **{
        f"--delimiter={d!r}": joined([FIELDS, *ROWS], d)
        for d in (",", ";", "\t", "^|^", "|#", "@@", "¦", "SEP")
    },
    "reversed fields": joined([row[::-1] for row in (FIELDS, *ROWS)]),
    "unknown field": joined(
        [[row[0], cell, *row[1:]] for row, cell in zip((FIELDS, *ROWS), "Wxyz", strict=True)]
    ),
    "BOM and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "UTF-16": CLEAN.encode("utf-16"),
    "UTF-16 without a BOM": CLEAN.encode("utf-16-le"),
    "UTF-16, big end first": ("\ufeff" + CLEAN).encode("utf-16-be"),
    "Windows-1252": CLEAN.encode("cp1252"),
    "no last newline": CLEAN[:-1],
    "CSV": as_csv([FIELDS, *ROWS]),
    "quoted CSV": as_csv([FIELDS, *ROWS], quoting=csv.QUOTE_ALL),
    "semicolon CSV": as_csv([FIELDS, *ROWS], delimiter=";"),
    "pipe CSV": as_csv([FIELDS, *ROWS], delimiter="|"),
    "each line in one cell": as_csv(
        [[line] for line in joined([FIELDS, *ROWS], end="\0").split("\0")[:-1]]
    ),
    "header case": joined([[field.upper() for field in FIELDS], *ROWS]),
    "spaced header": joined([["Job ID", " job_name ", *FIELDS[2:]], *ROWS]),
    "spaces in the header": joined([FIELDS], " | ") + joined(ROWS),
    "spaces around pipes": joined([FIELDS, *ROWS], " | "),
    "added columns": joined(
        [["Unnamed: 0", *FIELDS, "Cost 2025"], *(["7", *r, "1"] for r in ROWS)]
    ),
    "title": "GPU jobs, March 2025\n\n$ sacct -a -P -o JobID,JobName,User,State\n" + CLEAN,
    "blank rows": as_csv(
        [["Report", "", ""], [""] * 10, FIELDS, ROWS[0], [""] * 10, [], *ROWS[1:], [""] * 10]
    ),
    "step 1.0 saved as 1": CLEAN.replace("1.0|", "1|").replace("|0:0|", "|0:00|"),
    "epoch": CLEAN.replace(TIMES[0], "1740787200").replace(TIMES[1], "1740790800"),
    "offsets": CLEAN.replace(TIMES[0], "2025-03-01 05:30:00+05:30").replace(
        TIMES[1], TIMES[1] + "Z"
    ),
    "gzip in two members": gzip.compress(CLEAN[:90].encode()) + gzip.compress(CLEAN[90:].encode()),
    "zstd": pa.compress(CLEAN.encode(), "zstd", asbytes=True),
    "joined dumps": joined([FIELDS, *ROWS[:2]])
    + "==> b <==\n\ufeff"
    + joined([FIELDS[::-1], ROWS[2][::-1]], "|#"),
}


@pytest.mark.parametrize("form", SAVED_FORMS)
def test_a_dump_as_people_save_it_reads_like_the_clean_one(read, form):
    def facts(content):
        rows, bad_records = read(content)
        return [row | dict.fromkeys(("may_be_cut", "has_local_times")) for row in rows], bad_records

    assert facts(SAVED_FORMS[form]) == facts(CLEAN)


@pytest.mark.parametrize("delimiter", ["|", ",", "^|^", "@", "\x1f"])
@pytest.mark.parametrize("trailing", [[], [""]], ids=["-P", "-p"])
def test_without_a_header_the_fields_are_given_as_to_sacct(read, delimiter, trailing):
    text = joined([[*row, *trailing] for row in ROWS[:2]], delimiter)
    fields = "jobid%20,jobname,User,state,exit,start,end,alloctres%60,nodelist,comment"
    assert read(text, fields=fields) == (read(CLEAN)[0][:2], [])


def test_the_table_gives_null_for_what_it_cut(read):
    widths = [12, 10, 10, 19, 10]
    rows = [
        ["JobID", "JobName", "State", "Start", "AllocTRES"],
        ["-" * width for width in widths],
        ["12345678", "a\nb", "CANCELLED+", TIMES[0], "billing=1+"],
        ["12345678.ba+", "batch", "OUT_OF_ME+", TIMES[0], "cpu=1"],
        ["12345679", "c++", "RUNNING", TIMES[0], ""],
        ["12345678_10+", "long-name+", "RUNNING", TIMES[0], "cpu=1"],
    ]
    text = "".join(" ".join(map(str.rjust, row, widths)).rstrip() + "\n" for row in rows)
    (first, batch, second), [bad] = read(text)
    assert (first["job_name"], first["state"], first["gpu_count"]) == ("a\nb", "CANCELLED", None)
    assert (batch["step_id"], batch["state"], second["job_name"]) == (
        "batch",
        "OUT_OF_MEMORY",
        "c++",
    )
    assert (bad.line_number, "the table cut it" in bad.reason) == (7, True)


@pytest.mark.parametrize("seed", range(30))
def test_any_free_text_survives_any_block_boundary(read, seed):
    chance = random.Random(seed)
    delimiter = chance.choice(["|", ",", ";", "|#"])
    fields = ["JobID", "State", "Start", "AllocTRES", "NCPUS"]
    fields.insert(chance.randint(1, 5), "JobName")

    def name():
        return (
            "x"
            + "".join(
                chance.choices([delimiter, "\n", " ", "é", "y", "'", "\\"], k=chance.randint(0, 5))
            )
            + "z"
        )

    shape = {"State": "FAILED", "Start": TIMES[0], "AllocTRES": "cpu=2,mem=1G", "NCPUS": "2"}
    jobs = [shape | {"JobID": str(n), "JobName": name()} for n in range(1, 80)]
    text = joined([fields, *([job[field] for field in fields] for job in jobs)], delimiter)
    rows, bad_records = read(
        text.replace("\n", chance.choice(["\n", "\r\n"])), chance.randint(200, 900)
    )
    assert bad_records == []
    assert [(row["job_id"], row["job_name"]) for row in rows] == [
        (j["JobID"], j["JobName"]) for j in jobs
    ]


def test_a_known_user_settles_which_text_holds_the_pipe(read):
    rows, _ = read(
        joined(
            [
                ["JobID", "Start", "JobName", "User", "Comment"],
                *([n, TIMES[0], "job", "ann", c] for n, c in (("1", ""), ("2", "x|y"))),
            ]
        )
    )
    assert (rows[1]["job_name"], rows[1]["user_name"], rows[1]["user_comment"]) == (
        "job",
        "ann",
        "x|y",
    )


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [
        (TIMES[0], "01/03/2025 00:00", 'Start is "01/03/2025 00:00", expected a time'),
        (TIMES[0], "2025-02-30T00:00:00", 'Start is "2025-02-30T00:00:00"'),
        (TIMES[0], "1.74E+09", "spreadsheet"),
        (TIMES[0], "45717", 'Start is "45717"'),
        ("1|größe", "one|größe", 'JobID is "one"'),
        ("cpu=2,gres/gpu=1,mem=4G", "cpu", 'AllocTRES is "cpu"'),
        ("mem=4G|g[1,3],h2|a note, b", "mem=4", "found 8 fields, expected 10"),
    ],
)
def test_a_bad_line_is_set_aside_with_its_place_and_cause(read, old, new, reason):
    rows, [bad] = read(CLEAN.replace(old, new, 1))
    assert (len(rows), bad.line_number) == (2, 2)
    assert reason in bad.reason
    assert new in bad.text


@pytest.mark.parametrize("stray", ["sacct: error: connection reset", f"7,x,ann,{TIMES[0]}"])
def test_a_stray_line_is_not_taken_for_the_last_fields_next_line(read, stray):
    rows, [bad] = read(f"{CLEAN}{stray}\n")
    assert (rows[-1]["user_comment"], bad.line_number) == ("two\nlines", 6)


@pytest.mark.parametrize(
    ("content", "options", "cause"),
    [
        ("JobID|User|State\n1|ann|FAILED\n", {}, "no Start field.*sacct --allusers"),
        (f"User|Start\nann|{TIMES[0]}\n", {}, r"no JobID \(or JobIDRaw\) field"),
        (joined(ROWS), {}, "Name its fields with --fields"),
        (joined(ROWS), {"fields": "JobID,Start"}, "do not fit the 2 fields"),
        (joined(ROWS), {"fields": "JobID,Strat"}, '"Strat", which is no sacct field'),
        ("\n", {}, "empty"),
        (b"PK\x03\x04rest", {}, "save the sheet as CSV"),
    ],
)
def test_a_refusal_names_the_cause(read, content, options, cause):
    with pytest.raises(UnreadableFileError, match=cause):
        read(content, **options)
