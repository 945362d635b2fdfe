"""`scontrol --details show jobs`: the cores and cards of running jobs, which sacct never has."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

from joblake_collectors.core.reading import (
    BadRecord,
    Chunk,
    Reader,
    ReadOptions,
    UnreadableFileError,
)
from joblake_collectors.core.streams import Source
from joblake_collectors.core.tables import from_rows
from joblake_collectors.slurm import blocks, hostlists, scalars

_OPENING = r"JobId=\d{1,10} (?:\w+=\S+ ){0,8}?JobName="
_NO_JOBS = b"No jobs in the system"
# The name stands before this, and the other free text after the nodes.
_AFTER_THE_NAME = re.compile(r"\sUserId=\S+\(\d+\) GroupId=")
_PLACEMENT = re.compile(r"\sNodes=(\S+) CPU_IDs=(\S*) Mem=(\d+)(?: GRES(?:_IDX)?=(\S*))?")
_HOST_LIST = re.compile(r"(?:[\w.,-]|\[[\d,-]+\])+")
_HOLDING_STATES = ("RUNNING", "SUSPENDED")


def recognises(head: bytes, options: ReadOptions) -> bool:
    return head.strip() == _NO_JOBS or blocks.starts_with_record(head, _OPENING)


def read(source: Source, options: ReadOptions) -> Iterator[Chunk]:
    records = list(blocks.records(source.text(), "JobId"))
    found: list[tuple[int, str, list[dict[str, Any]]]] = []
    chunk = Chunk(record_count=len(records))
    for number, text in records:
        try:
            found.append((number, text, _placements(text, options)))
        except ValueError as error:
            chunk.bad_records.append(BadRecord(number, str(error), text))
    # A job's name or comment may hold lines that look like another job's record.
    versions = {(_attempt(own), repr(own)) for _, _, own in found if own}
    version_counts = Counter(attempt for attempt, _ in versions)
    rows = []
    for number, text, own in found:
        if own and version_counts[_attempt(own)] > 1:
            chunk.bad_records.append(BadRecord(number, "the job is listed in two places", text))
            continue
        place = {"record_number": number, "line_number": number, "record_text": text}
        rows += [place | row for row in own]
    chunk.tables = {"slurm_placements": from_rows("slurm_placements", rows)}
    yield chunk


def _attempt(rows: list[dict[str, Any]]) -> tuple[Any, Any]:
    return rows[0]["job_id_raw"], rows[0]["job_started_at"]


def _placements(text: str, options: ReadOptions) -> list[dict[str, Any]]:
    if not re.match(_OPENING, text):
        raise ValueError("the record does not begin with a JobId and a JobName")
    after_name, end = _AFTER_THE_NAME.search(text), text.rfind("MinCPUsNode=")
    if after_name is None or end < after_name.end():
        raise ValueError("the job has no UserId or no MinCPUsNode; the file may have been cut")
    body = text[after_name.start() :].partition("MinCPUsNode=")[0]
    said = blocks.pairs(body)
    if said.get("JobState") not in _HOLDING_STATES:
        return []
    if "DerivedExitCode" not in said and not _PLACEMENT.search(body):
        raise UnreadableFileError(
            "it does not say which cores and cards the jobs hold. Export again with: "
            "scontrol --details show jobs"
        )
    job = {
        "cluster": options.cluster,
        "job_id_raw": int(text.split(maxsplit=1)[0].removeprefix("JobId=")),
        "job_started_at": scalars.instant("StartTime", said.get("StartTime"), options.timezone),
    }
    return [job | _on_nodes(*values) for values in _PLACEMENT.findall(body)]


def _on_nodes(node_list: str, cpu_ids: str, memory: str, gres: str) -> dict[str, Any]:
    if not _HOST_LIST.fullmatch(node_list):
        raise ValueError(f'Nodes is "{node_list}", expected a list such as gpu[01-04]')
    hostlists.check_size(node_list)
    cards = [entry for entry in scalars.gres_entries(gres) if re.match(r"gpu[:(]", entry)]
    listed = [re.search(r"\(IDX:([^)]*)\)", entry) for entry in cards]
    indexes = [at for ids in listed if ids for at in scalars.id_list("IDX", ids[1])]
    return {
        "node_list": node_list,
        "cpu_ids": scalars.id_list("CPU_IDs", cpu_ids),
        "memory_bytes": scalars.mebibytes("Mem", memory),
        # Cards without a File in gres.conf are only counted.
        "gpu_indexes": sorted(indexes) if all(listed) else None,
        "gres": gres or None,
    }


READER = Reader("scontrol-jobs", recognises, read)
