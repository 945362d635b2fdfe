"""`dcgmi dmon`. It prints no time or host, but a recorder may have put them before each line."""

import re
from collections.abc import Iterator

from joblake_collectors.core.reading import Chunk, Reader, ReadOptions, UnreadableFileError
from joblake_collectors.core.streams import Source
from joblake_collectors.core.text import decode
from joblake_collectors.telemetry.logs import Log, prefix_labels

_HEADER = re.compile(r"(?i)#\s?Entity\s+(.*)")
_ROW = re.compile(r"(.*?)\b(GPU(?:-I|-CI)?)\s+(\d+)\s+((?:[-\d.]|N/[AW]).*)")
_ERROR = re.compile(r"\bError\b.*")
_SIGNS = re.compile(
    rb"(?m)^[^\n|]{0,80}#\s?(?i:Entity)\s|^[^\n|]{0,80}Unable to connect to host engine"
    rb"|^[^\n|]{0,80}\bGPU \d+(?: +(?:[\d.]+|N/A))+ *$"
)


def recognises(head: bytes, options: ReadOptions) -> bool:
    return bool(_SIGNS.search(head[:8192]))


def read(source: Source, options: ReadOptions) -> Iterator[Chunk]:
    log, has_header = Log(source, options, "dcgmi"), bool(_HEADER.search(decode(source.head())))
    for number, line in log.lines(_ROW):
        if header := _HEADER.search(line):
            log.use_header(header[1])
        elif error := _ERROR.search(line):
            log.aside.notes.append(f"dcgmi reported: {error[0].strip()}")
        elif (row := _ROW.match(line)) and not line.startswith("#"):
            if not log.fields and not has_header:
                raise UnreadableFileError(
                    "it has no #Entity header. Name the columns with --fields, "
                    "as they were given to dcgmi dmon -e."
                )
            _add_row(log, number, line, *row.groups())
        elif re.search(r"\bGPU\b", line) and not line.startswith("#"):
            log.refuse(number, "expected GPU, its number and its values", line)
        yield from log.finished()
    yield from log.finished(is_at_end=True)


def _add_row(
    log: Log, number: int, line: str, prefix: str, entity: str, entity_id: str, rest: str
) -> None:
    if entity == "GPU-CI" and log.fields:  # A part of a GPU instance, which has a row of its own.
        log.aside.passed_over_count += 1
        return
    # An instance's number is DCGM's own, and says nothing of its card.
    labels = {"gpu_index": entity_id, "mig_instance": ""}
    if entity == "GPU-I":
        labels = {"gpu_index": "", "mig_instance": f"entity-{entity_id}"}
    log.add(number, line, labels | prefix_labels(prefix), rest.split())


READER = Reader("dcgmi", recognises, read, gives_samples=True, may_grow=True, ends_lines=True)
