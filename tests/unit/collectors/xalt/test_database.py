"""Exports of a synthetic XALT database, in each form that MySQL's tools write."""

import csv
import io
import json
import zlib

import pytest

from joblake.lake.commits import read_commits
from tests.support.site import dump, job
from tests.support.xalt_records import MIDNIGHT, PYTHON, SECRET, json_lines, run

RUN_COLUMNS = (
    "run_id job_id run_uuid syshost start_time end_time run_time probability num_gpus user "
    "exec_path module_name cmdline"
)


def compressed(*command):
    text = json.dumps([*command, f"--token={SECRET}"]).encode()
    return len(text).to_bytes(4, "little") + zlib.compress(text)


def run_row(number, executable, *arguments, module=None):
    times = (MIDNIGHT + 10, MIDNIGHT + 70.25, 60.65, 0.5)
    command = compressed(executable, *arguments)
    return (
        number,
        str(number),
        f"u{number}",
        "main",
        *times,
        0,
        "ann",
        executable,
        module,
        command,
    )


# In mysqldump's order, which puts the variables' values before their names.
TABLES = {
    "join_run_env": (
        "join_id env_id run_id env_value",
        [(1, 1, 4, SECRET.encode()), (2, 2, 4, b"gcc/13:lammps/2024")],
    ),
    "join_run_object": ("join_id obj_id run_id", [(1, 7, 2)]),
    "xalt_env_name": ("env_id env_name", [(1, "API_KEY"), (2, "LOADEDMODULES")]),
    "xalt_function": ("func_id function_name", [(1, "MPI_Init")]),
    "xalt_object": ("obj_id object_path syshost", [(7, "/opt/lib/libgromacs.so.9", "main")]),
    "xalt_pkg": ("pkg_id run_id program pkg_name pkg_path", [(1, 1, "python", "torch", None)]),
    "xalt_run": (
        RUN_COLUMNS,
        [
            run_row(1, PYTHON, "train.py"),
            run_row(2, "/home/ann/it's (my), \\md"),
            run_row(3, "/opt/apps/bin/tool", module="cp2k/2025.1"),
            run_row(4, "/home/ann/a.out"),
        ],
    ),
}
EXPECTED = [
    ("1", PYTHON, "train.py", "PyTorch", "package"),
    ("2", "/home/ann/it's (my), \\md", None, "GROMACS", "library"),
    ("3", "/opt/apps/bin/tool", None, "CP2K", "module"),
    ("4", "/home/ann/a.out", None, "LAMMPS", "module"),
]


def escaped(value, specials):
    text = value if isinstance(value, bytes) else str(value).encode()
    for special, letter in {b"\\": b"\\", b"\0": b"0", b"\n": b"n", **specials}.items():
        text = text.replace(special, b"\\" + letter)
    return text


def batch_output(columns, rows):
    cells = [[b"NULL" if v is None else escaped(v, {b"\t": b"t"}) for v in row] for row in rows]
    return b"".join(b"\t".join(row) + b"\n" for row in [columns.encode().split(), *cells])


def spreadsheet(columns, rows):
    def cell(value):
        if isinstance(value, bytes):
            return "0x" + value.hex().upper()
        return str(value).replace(".", ",") if isinstance(value, float) else value

    text = io.StringIO()
    cells = [list(map(cell, row)) for row in rows]
    csv.writer(text, delimiter=";").writerows([["Export"], columns.upper().split(), *cells])
    return text.getvalue().encode("utf-8-sig")


def mysqldump(between=b","):
    def literal(value):
        if isinstance(value, str | bytes):
            return b"'%s'" % escaped(value, {b"'": b"'", b"\r": b"r"})
        return b"NULL" if value is None else str(value).encode()

    text = b"-- MySQL dump 10.13\n"
    for name, (columns, rows) in TABLES.items():
        listed = "".join(f"  `{column}` blob,\n" for column in columns.split())
        text += f"CREATE TABLE `{name}` (\n{listed}  KEY `k` (`a`)\n);\n".encode()
        tuples = between.join(b"(%s)" % b",".join(map(literal, row)) for row in rows)
        text += b"INSERT INTO `%s` VALUES %s;\nUNLOCK TABLES;\n" % (name.encode(), tuples)
    return text


def files(site, form):
    return [site.write(form(*table), f"{name}.txt") for name, table in TABLES.items()]


@pytest.mark.parametrize("form", [batch_output, spreadsheet, mysqldump])
def test_each_form_gives_the_same_runs(site, form):
    exports = [mysqldump(), mysqldump(b",\n")] if form is mysqldump else files(site, form)
    site.add(dump(*map(job, range(1, 5))), *exports)
    columns = "xalt_job_id, executable, script, application, evidence"
    assert site.values(f"select {columns} from fct_application_runs order by all") == EXPECTED
    figures = "select distinct run_seconds, run_weight, job_key is null from fct_application_runs"
    assert site.values(figures) == [(60.65, 2, False)]
    for table in ("xalt_runs", "xalt_run_details"):
        assert SECRET not in str(site.values(f"select * from raw.{table}"))


def test_a_row_and_a_record_of_one_run_merge_and_two_databases_do_not_mix(site):
    record = run(1, PYTHON, "train.py", start=9.6, end=70.25, run_uuid="u1")
    other = batch_output(RUN_COLUMNS, [(2, "9", "elsewhere", *run_row(2, "/x/b.out")[3:])])
    site.add(*files(site, batch_output), json_lines(record), other)
    query = "select xalt_job_id, epoch(started_at), application from fct_application_runs"
    found = {
        job_id: (round(start - MIDNIGHT, 1), name) for job_id, start, name in site.values(query)
    }
    assert len(site.values(query)) == 5
    assert (found["1"], found["9"]) == ((9.6, "PyTorch"), (10, "b.out"))


def test_variables_without_their_names_are_refused_unread(site):
    [outcome] = site.offer(batch_output(*TABLES["join_run_env"]))
    assert "join xalt_env_name using (env_id)" in outcome.rejection
    assert read_commits(site.lake) == []


def test_a_cut_dump_and_a_rounded_time_are_quarantined(site):
    rounded = spreadsheet(*TABLES["xalt_run"]).replace(b"%d" % (MIDNIGHT + 10), b"1,74E+09", 1)
    cut, sheet = site.offer(mysqldump()[:-60], rounded)
    assert [bad.reason for bad in cut.bad_records] == ["the row is cut off, or has a stray quote"]
    assert [(bad.line_number, bad.reason) for bad in sheet.bad_records] == [
        (3, 'start_time is "1,74E+09": a spreadsheet has rounded it')
    ]
    assert [outcome.record.row_counts["xalt_runs"] for outcome in (cut, sheet)] == [3, 3]


def test_rows_that_sum_several_runs_get_a_warning(site):
    rows = [(*run_row(number, "/a"), summed) for number, summed in enumerate((0, 40, 50))]
    [outcome] = site.offer(batch_output(f"{RUN_COLUMNS} sum_runs", rows))
    [warning] = outcome.warnings
    assert warning.startswith("sum_runs is above 1, first on line 3.")


def test_an_export_without_a_header_takes_fields(site):
    rows = batch_output(*TABLES["xalt_run"]).partition(b"\n")[2]
    [outcome] = site.offer(rows, fields=RUN_COLUMNS.replace(" ", ","))
    assert outcome.record.row_counts == {"xalt_runs": 4}
