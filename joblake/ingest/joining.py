"""Joins the many small files of the node collector and of XALT, so that the lake records one input.

A cluster leaves tens of thousands a day, and every command that writes reads those records.
"""

import gzip
import json
import re
import zlib
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from joblake.ingest.inputs import Input
from joblake_collectors.core.reading import ReadOptions
from joblake_collectors.xalt import xalt_json

# Fewer are left as they are, so that messages name them.
_FEWEST_FILES = 20
_LARGEST_FILE_BYTES = 4 * 2**20
_NAMES = re.compile(r".+\.\d{16}\.json|.+\.(?:cards|jobs)\.\d{16}\.csv\.gz")
_XALT_NAMES = re.compile(r"(?:run|link|pkg)\..+\.json")
_REPORT_START = b'{"joblake_node":1,'
_SAMPLES_START = b"time,cluster,node,"


def join_spooled(inputs: Iterable[Input], folder: Path) -> dict[Input, list[Input]]:
    """What to ingest, each with the inputs that it stands for. A doubtful file stays alone."""
    every = list(inputs)
    spooled = [g for g in every if any(n.fullmatch(g.path.name) for n in (_NAMES, _XALT_NAMES))]
    paths: dict[tuple[bytes, Input], Path] = {}
    members: dict[tuple[bytes, Input], list[Input]] = defaultdict(list)
    for given in spooled if len(spooled) >= _FEWEST_FILES else ():
        if (parts := _header_and_lines(given.path)) is None:
            continue
        key = (parts[0], replace(given, path=Path(), name="", is_watched=False))
        with paths.setdefault(key, folder / f"joined-{len(paths)}").open("ab") as file:
            file.write(parts[1] if members[key] else b"".join(parts))
        members[key].append(given)
    joined = {
        replace(key[1], path=paths[key], name=f"{own[0].name} and {len(own) - 1:,} more"): own
        for key, own in members.items()
    }
    taken = {given for own in joined.values() for given in own}
    return joined | {given: [given] for given in every if given not in taken}


def _header_and_lines(path: Path) -> tuple[bytes, bytes] | None:
    try:
        with (gzip.open if path.suffix == ".gz" else open)(path, "rb") as file:
            content = file.read(_LARGEST_FILE_BYTES + 1)
        if len(content) > _LARGEST_FILE_BYTES:
            return None
        if content.startswith(_REPORT_START) and json.loads(content):
            return b"", content.strip() + b"\n"
        # An empty first line keeps them apart from the reports, which another reader reads.
        if xalt_json.recognises(content, ReadOptions()) and json.loads(content):
            return b"\n", content.strip() + b"\n"
    except (OSError, EOFError, ValueError, RecursionError, zlib.error):
        return None
    header, line_end, lines = content.partition(b"\n")
    is_whole = header.startswith(_SAMPLES_START) and content.endswith(b"\n")
    return (header + line_end, lines) if is_whole else None
