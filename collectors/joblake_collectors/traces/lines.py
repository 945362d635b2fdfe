"""A trace's lines, and the name that it goes by."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from joblake_collectors.core.reading import ReadOptions
from joblake_collectors.core.streams import Source, decode_array

# Helios gives each cluster's log the same name, in a folder named for the cluster.
_NAMED_BY_FOLDER = "cluster_log"
_SUFFIXES = re.compile(r"(\.(swf|csv|tsv|txt|json|gz|zst|bz2))+$", re.IGNORECASE)


def numbered_lines(source: Source) -> Iterator[tuple[pa.Array, NDArray[np.int64], bool]]:
    """Blocks of lines. A last line without an end is a block of its own, and is marked."""
    count = 0
    unended: list[bytes] = []
    for block in source.line_blocks(unended.append):
        yield decode_array(block), np.arange(len(block)) + count + 1, bool(unended)
        count += len(block)


def trace_name(file_name: str) -> str:
    path = Path(file_name)
    stem = _SUFFIXES.sub("", path.name) or path.name
    return (path.absolute().parent.name or stem) if stem == _NAMED_BY_FOLDER else stem


def with_trace_name(file_name: str, options: ReadOptions) -> ReadOptions:
    """A trace belongs to no cluster, so the lake's name for one is no part of its identity."""
    return replace(options, trace=trace_name(file_name), cluster=None)
