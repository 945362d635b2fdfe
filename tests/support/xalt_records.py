"""Synthetic XALT records, laid out as XALT lays out its own."""

import base64
import binascii
import itertools
import json
import zlib

MIDNIGHT = 1_740_787_200  # 2025-03-01T00:00Z, the day of `tests.site.job`.
SECRET = "hunter2-s3cr3t"
PYTHON = "/usr/bin/python3.11"

_numbers = itertools.count()


def run(job_id, executable, *arguments, start=0, end=3600, libraries=(), env=None, **facts):
    """An end record, or with `end=None` a start record. Times are seconds after midnight."""
    numbers = {name: facts.pop(name) for name in ("probability", "num_gpus") if name in facts}
    return {
        "crc": "0xFFFF",
        "cmdlineA": [executable, *arguments, f"--token={SECRET}"],
        "libA": [[path, "0"] for path in ("/usr/lib64/libc.so.6", *libraries)],
        "envT": {"API_KEY": SECRET, "LOADEDMODULES": "gcc/13"} | (env or {}),
        "userT": {
            "syshost": "main",
            "run_uuid": f"uuid-{next(_numbers)}",
            "exec_path": executable,
            "user": "ann",
            "job_id": str(job_id),
        }
        | facts,
        "userDT": {
            "start_time": MIDNIGHT + start,
            "end_time": 0 if end is None else MIDNIGHT + end,
            "run_time": 0 if end is None else end - start,
            "probability": 1.0,
            "num_tasks": 1.0,
            "num_gpus": 0.0,
        }
        | numbers,
    }


def python(job_id, script, *packages, folder="/opt/apps/python", **facts):
    """A run's record, and those of its packages."""
    record = run(job_id, PYTHON, script, **facts)
    return [
        record,
        *(
            {
                "program": "python",
                "xalt_run_uuid": record["userT"]["run_uuid"],
                "package_name": name,
                "package_path": f"{folder}/{name}/__init__.py",
            }
            for name in packages
        ),
    ]


def payload(record):
    text = json.dumps(record, separators=(",", ":"), ensure_ascii=False).encode()
    return text.replace(b"0xFFFF", b"0x%04X" % binascii.crc_hqx(text, 0xFFFF), 1)


def json_lines(*records):
    return b"".join(payload(record) + b"\n" for record in records)


def syslog(record, version=4, size=100, host="n1"):
    """Its lines."""
    text = payload(record)
    checksum = b" crc:" + text[8:14] if version == 4 else b""
    text = base64.b64encode(zlib.compress(text)) if version == 2 else text
    chunks = [text[at : at + size] for at in range(0, len(text), size)]
    key = record["userT"]["run_uuid"]
    heading = f"Mar  1 01:00:00 {host} XALT_LOGGING_main: V:{version} kind:run key:run_fini_{key}"
    return [
        b"%s%s idx:%02d nb:%d syshost:main value:%s\n"
        % (heading.encode(), checksum, index, len(chunks), chunk)
        for index, chunk in enumerate(chunks)
    ]
