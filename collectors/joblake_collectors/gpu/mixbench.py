"""The output of mixbench, whose column maxima are a GPU's measured ceilings.

A run is one record, and is taken whole or not at all: any row that is lost may hold a maximum.
"""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any

from joblake_collectors.core.grids import cells_of
from joblake_collectors.core.reading import (
    BadRecord,
    Chunk,
    Reader,
    ReadOptions,
    UnreadableFileError,
)
from joblake_collectors.core.streams import Source
from joblake_collectors.core.text import decode

_GROUPS = {
    "single precision ops": "fp32_flops",
    "packed single precision ops": "packed_fp32_flops",
    "double precision ops": "fp64_flops",
    "half precision ops": "fp16_flops",
    "integer operations": "integer_ops_per_second",
}
_BANDWIDTH = "bandwidth_bytes_per_second"
_GROUP_ROW = re.compile(
    r'^[ "]*(?:experiment id|operations ratio)[ "]*([,;\t])[ "]*single precision ops',
    re.IGNORECASE | re.MULTILINE,
)
_BANNER = re.compile(r'[ "]*mixbench', re.IGNORECASE)
_RULE = re.compile(r"""[ "']*-{10,}[ ",;\t]*""")
# While the last row still moves this share of the best bandwidth, memory is what limits it.
_MEMORY_BOUND_SHARE = 0.8
# Timings are noisy, but a result further above the memory's own limit came from the cache.
_MOST_OF_STATED_BANDWIDTH = 1.05

_Line = tuple[int, str]


@dataclass
class _Run:
    preamble: list[_Line] = field(default_factory=list)
    table: list[_Line] = field(default_factory=list)
    is_closed: bool = False

    def stated(self, key: str) -> str:
        pattern = re.compile(rf'[ "]*{key}:(.*)', re.IGNORECASE)
        found = [match[1] for _, line in self.preamble if (match := pattern.match(line))]
        return found[-1].strip(' ",;\t') if found else ""


def recognises(head: bytes, options: ReadOptions) -> bool:
    text = _plain(decode(head[:32_768]))
    return bool(_GROUP_ROW.search(text) or re.match(r"mixbench\S* \(", text))


def read(source: Source, options: ReadOptions) -> Iterator[Chunk]:
    chunk, rows = Chunk(), []
    for run in _runs(_plain(source.text())):
        chunk.record_count += 1
        number, text = run.table[0][0], "\n".join(line for _, line in run.preamble + run.table)
        try:
            row = {"gpu_model": _device(run, options)} | _ceilings(run, chunk.notes)
        except ValueError as error:
            chunk.bad_records.append(BadRecord(number, str(error), text))
            continue
        rows.append(row | {"record_number": number, "line_number": number, "record_text": text})
    if not rows:
        reasons = [bad.reason for bad in chunk.bad_records]
        raise UnreadableFileError(
            f"{reasons[0]}." if reasons else "it ends before mixbench's table. Run mixbench again."
        )
    chunk.rows["mixbench_runs"] = rows
    yield chunk


def _plain(text: str) -> str:
    """Output that was copied from a web page is padded with no-break spaces."""
    return text.replace("\N{NO-BREAK SPACE}", " ")


def _runs(text: str) -> Iterator[_Run]:
    run = _Run()
    for number, line in enumerate(text.split("\n"), 1):
        begins_table = bool(_GROUP_ROW.match(line))
        if run.table and (run.is_closed or begins_table or _BANNER.match(line)):
            yield run
            run = _Run()
        if run.table and _RULE.fullmatch(line):
            run.is_closed = True
        elif line.strip(' ",;\t'):
            (run.table if run.table or begins_table else run.preamble).append((number, line))
    if run.table:
        yield run


def _device(run: _Run, options: ReadOptions) -> str:
    if any(re.match(r'[ "]*mixbench-cpu', line) for _, line in run.preamble):
        raise ValueError("mixbench-cpu measures no GPU. Run mixbench-cuda or mixbench-hip")
    name = run.stated("device")
    if run.stated("platform"):  # OpenCL adds the vendor.
        name = name.rpartition("/")[0] or name
    if not re.search(r"\w", name := name.strip() or options.gpu_model or ""):
        raise ValueError("the output does not name its device. Give it with --gpu-model")
    return name


def _ceilings(run: _Run, notes: list[str]) -> dict[str, Any]:
    if not run.is_closed or len(run.table) < 3:
        raise ValueError(
            f"the table stops at line {run.table[-1][0]} without its last rows and closing "
            "dashes, so its maxima would be too low. Ingest the output of a whole run"
        )
    ceilings, bandwidths = {}, []
    for group, rates, moved in _columns(run.table):
        # A precision that the card lacks takes no time, and is printed as inf.
        if not all(map(math.isfinite, rates + moved)) or not max(rates):
            continue
        bandwidths.append(max(moved))
        if moved[-1] > _MEMORY_BOUND_SHARE * max(moved):
            notes.append(f"{group} never reach their ceiling in this table, and give none")
        else:
            ceilings[_GROUPS[group]] = max(rates)
    if not ceilings:
        raise ValueError("no column of the table reaches a ceiling. Run mixbench again")
    limit = re.match(r"[1-9]\d*(?:\.\d+)?", run.stated("memory bandwidth"))
    if limit and max(bandwidths) > _MOST_OF_STATED_BANDWIDTH * float(limit[0]):
        notes.append(
            f"{max(bandwidths):g} GB/s is more than the memory's stated {limit[0]}, so it was "
            "probably the cache's, and is left out"
        )
    else:
        ceilings[_BANDWIDTH] = max(bandwidths)
    return {name: float(Decimal(str(giga)).scaleb(9)) for name, giga in ceilings.items()}


def _columns(table: list[_Line]) -> Iterator[tuple[str, list[float], list[float]]]:
    """Each known group's name, its GFLOPS or GIOPS, and its GB/sec."""
    delimiter = _GROUP_ROW.findall(table[0][1])[0]
    groups, units = (_cells(line.lower(), delimiter) for _, line in table[:2])
    groups = [name for name in groups[1:] if name]
    rates_at = [at for at, unit in enumerate(units) if unit in ("gflops", "giops")]
    moved_at = [at for at, unit in enumerate(units) if unit == "gb/sec"]
    if not len(groups) == len(rates_at) == len(moved_at):
        raise ValueError(
            f"line {table[1][0]} does not give GFLOPS and GB/sec for each group above it. "
            "Ingest the output as mixbench wrote it"
        )
    rows = [_numbers(line, delimiter, len(units)) for line in table[2:]]
    for group, rate, moved in zip(groups, rates_at, moved_at, strict=True):
        if group in _GROUPS:
            yield group, [row[rate - 1] for row in rows], [row[moved - 1] for row in rows]


def _cells(line: str, delimiter: str) -> list[str]:
    return [cell.strip() for cell in cells_of(line.rstrip(f" {delimiter}"), delimiter)]


def _numbers(line: _Line, delimiter: str, cell_count: int) -> list[float]:
    """All but the first cell, which numbers the experiment."""
    cells = _cells(line[1], delimiter)
    try:
        if len(cells) == cell_count:
            return [float(_with_point(cell, delimiter)) for cell in cells[1:]]
    except ValueError:
        pass
    raise ValueError(
        f'line {line[0]} is not a row of {cell_count} numbers ("{line[1].strip()[:60]}"), and a '
        "maximum may be lost with it. Ingest the output as mixbench wrote it"
    )


def _with_point(cell: str, delimiter: str) -> str:
    """mixbench groups no digits, so a comma in a sheet that uses semicolons is the decimal one."""
    return cell.replace(",", ".") if delimiter == ";" else cell


READER = Reader("mixbench", recognises, read)
