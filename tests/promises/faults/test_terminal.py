"""Users' text stays text on a terminal, and is exact in a pipe."""

import contextlib
import csv
import io
import json
import os
import pty
import subprocess

import pytest

from joblake.ingest.messages import problem_lines
from tests.support.site import CHECKOUT, JOBLAKE, dump, job, joblake

NAME = "x\x1b[2J\x1b]52;c;AAAA\x07"
QUERY = "select job_name, 'a' || chr(155) || chr(13) as more from fct_jobs"


@pytest.fixture(scope="module")
def lake(new_site):
    return new_site().add(CHECKOUT / "tests/fixtures/faults/terminal-escapes.txt").publish()


def on_terminal(*arguments, lake):
    screen, device = pty.openpty()
    command = [JOBLAKE, *arguments, "--lake", lake.root]
    plain = os.environ | {"TERM": "dumb"}  # So that joblake writes no codes of its own.
    shown = b""
    with subprocess.Popen(command, stdout=device, stderr=device, env=plain):
        os.close(device)
        with contextlib.suppress(OSError):  # Linux ends a terminal's output with EIO.
            while block := os.read(screen, 4096):
                shown += block
    os.close(screen)
    return shown.decode().replace("\r\n", "\n")


@pytest.mark.parametrize(
    "arguments",
    [
        *(("sql", QUERY, "--format", format) for format in ("csv", "json", "table")),
        ("sql", "select job_name::integer from fct_jobs"),
        ("sql", "select 1", "--format", "csv", NAME),
    ],
    ids=["csv", "json", "table", "an error", "a library's message"],
)
def test_no_control_character_reaches_a_terminal(lake, arguments):
    shown = on_terminal(*arguments, lake=lake)
    assert "]52;c;AAAA" in shown
    assert shown.replace("\n", "").isprintable()


def test_a_pipe_gets_the_text_itself(lake):
    as_csv, as_json = (
        joblake("sql", "select job_name from fct_jobs", "--format", format, lake=lake.root).stdout
        for format in ("csv", "json")
    )
    assert list(csv.DictReader(io.StringIO(as_csv))) == json.loads(as_json) == [{"job_name": NAME}]


def test_what_the_daemon_logs_of_a_file_is_text(site):
    [outcome] = site.offer(dump(job(1), job(2), job(3, Start=NAME)))
    said = " ".join(problem_lines(outcome))
    assert "]52;c;AAAA" in said and said.isprintable()
