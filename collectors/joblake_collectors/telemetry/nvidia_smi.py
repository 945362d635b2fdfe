"""`nvidia-smi --query-gpu=... --format=csv`, with or without its header and units."""

import re
from collections.abc import Iterator

from joblake_collectors.core.reading import Chunk, Reader, ReadOptions, UnreadableFileError
from joblake_collectors.core.streams import Source
from joblake_collectors.core.text import decode
from joblake_collectors.telemetry.catalogue import normal, vocabulary
from joblake_collectors.telemetry.columns import Layout
from joblake_collectors.telemetry.delimited import (
    Dialect,
    cells_of,
    find_header,
    header_of,
    read_delimited,
)

_DATA_ROW = re.compile(rb"\d{4}/\d\d/\d\d \d\d:\d\d:\d\d\.\d{3}, |[^\n|]*\d (?:%|MiB|W), ")
# Of --query-accounted-apps and --query-compute-apps, whose rows are processes.
_PROCESS_FIELDS = {"max_memory_usage", "used_gpu_memory"}


def _bare(name: str) -> str:
    return normal(re.sub(r"\[.*\]", "", name))


def _is_header(cells: list[str]) -> bool:
    known = vocabulary("nvidia-smi").metrics
    return any(name in known or name in _PROCESS_FIELDS for name in map(_bare, cells))


def recognises(head: bytes, options: ReadOptions) -> bool:
    if find_header(head, _is_header) or _is_header(cells_of(options.fields or "")):
        return True
    return bool(_DATA_ROW.match(head))


def read(source: Source, options: ReadOptions) -> Iterator[Chunk]:
    head = source.head()
    header = header_of(source, _is_header, options.fields)
    if header is None:
        count = len(cells_of(decode(head.lstrip().partition(b"\n")[0])))
        raise UnreadableFileError(
            f"it has no header. Name its {count} columns with --fields, as they were given to "
            "nvidia-smi --query-gpu: timestamp,index,utilization.gpu and so on."
        )
    names = vocabulary("nvidia-smi", options.mapping)

    def layout(cells: list[str]) -> Layout:
        return Layout(list(map(_bare, cells)), names, options, source.bookmark)

    yield from read_delimited(source, Dialect(_is_header, layout, True), header)


READER = Reader("nvidia-smi", recognises, read, gives_samples=True, may_grow=True, ends_lines=True)
