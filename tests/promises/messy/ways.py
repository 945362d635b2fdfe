"""Ways in which editors, Windows, spreadsheets and other tools save the same content."""

import bz2
import csv
import gzip
import io
import json
import re

import pyarrow as pa

from fuzz.targets import SAMPLES


def text_of(sample, old="", new=""):
    """With the first `old` replaced."""
    text = SAMPLES[sample].read_text(encoding="utf-8")
    assert old in text
    return text.replace(old, new, 1)


OF_ANY_TEXT = {
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "CR": lambda text: text.replace("\n", "\r"),
    "mixed line ends": lambda text: text.replace("\n", "\r\n", 1),
    "blank lines at the end": lambda text: text + "\n  \n",
    "BOM": lambda text: text.encode("utf-8-sig"),
    "UTF-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
}
OF_DATA = {
    "Windows-1252": lambda text: text.encode("cp1252"),
    "gzip": lambda text: gzip.compress(text.encode()),
    "bzip2, fastest": lambda text: bz2.compress(text.encode(), 1),
    "zstd": lambda text: pa.compress(text.encode(), "zstd", asbytes=True),
}
OF_SETTINGS = {
    "no last line end": str.rstrip,
    "pasted from a page": lambda text: re.sub(r"(?<=[=:]) |(?m:^ )", "\N{NO-BREAK SPACE}", text),
    "comments": lambda text: f"# Ours.\n\n{text}# End.\n",
}


def _dumped(text, **style):
    return "".join(json.dumps(json.loads(line), **style) + "\n" for line in text.splitlines())


OF_JSON = {
    "no last line end": str.rstrip,
    "indented, with escapes": lambda text: _dumped(text, indent="\t"),
    "sorted keys": lambda text: _dumped(text, sort_keys=True),
}


def _as_sheet(change=lambda rows: rows, **dialect):
    def save(text):
        own = "|" if "|" in text else ","
        rows = list(csv.reader(io.StringIO(text), delimiter=own, skipinitialspace=True))
        saved = io.StringIO()
        csv.writer(saved, **{"delimiter": own} | dialect).writerows(change(rows))
        return saved.getvalue()

    return save


OF_TABLES = {
    "commas": _as_sheet(delimiter=","),
    "semicolons": _as_sheet(delimiter=";"),
    "tabs": _as_sheet(delimiter="\t"),
    "all quoted": _as_sheet(quoting=csv.QUOTE_ALL),
    "header in capitals": _as_sheet(lambda rows: [list(map(str.upper, rows[0])), *rows[1:]]),
    "columns reversed": _as_sheet(lambda rows: [row[::-1] for row in rows]),
    "an empty last column": _as_sheet(lambda rows: [[*row, ""] for row in rows]),
    "empty rows": _as_sheet(lambda rows: [*rows[:2], [], *rows[2:], [""] * len(rows[0])]),
    "spaces after values": _as_sheet(lambda rows: [rows[0], [f"{c} " for c in rows[1]], *rows[2:]]),
    "a title": _as_sheet(lambda rows: [["Spring export"], [], *rows]),
    "a line for Excel": lambda text: "sep=;\n" + _as_sheet(delimiter=";")(text),
}

# These cannot always be undone. Then the message must have these words.
UNCLEAR = {
    "no last line end": (str.rstrip, r"has no (line )?end"),
    "a code fence": (lambda text: f"```\n{text}```\n", r"```|line \d|:1:"),
    "no-break spaces": (lambda text: text.replace(" ", "\N{NO-BREAK SPACE}"), r"no-break"),
    "dates day first": (
        lambda text: re.sub(r"(\d{4})[-/](\d\d)[-/](\d\d)", r"\3/\2/\1", text),
        r"\d\d/\d\d/\d{4}|at line \d",
    ),
}
