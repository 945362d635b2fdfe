"""Puts synthetic samples straight into a lake's raw tables, so that no reader is under test."""

import json
import uuid
from collections import defaultdict
from dataclasses import asdict
from datetime import UTC, datetime

import pyarrow as pa
import pyarrow.parquet as pq

from joblake.lake.commits import Commit, sha256_of
from joblake_collectors.telemetry.tables import SAMPLE_TABLES

DAY = 86_400
START = int(datetime(2025, 3, 1, tzinfo=UTC).timestamp())


def sample(second, node="g1", producer="ldms", **values):
    """`second` counts from START."""
    return {"second": second, "node": node, "producer": producer} | values


def add_samples(site, table, rows):
    """As one batch, whose commit record it returns the path of."""
    batch_id, by_day, parts = uuid.uuid4().hex[:24], defaultdict(list), {}
    for row in rows:
        at = START + row["second"]
        day = datetime.fromtimestamp(at, UTC).date()
        by_day[day].append(row | {"sampled_at": round(at * 10**6)})
    for day, own in by_day.items():
        names = {name for row in own for name in row}
        schema = pa.schema(field for field in SAMPLE_TABLES[table] if field.name in names)
        path = site.lake.raw / table / str(day) / f"{batch_id}.parquet"
        path.parent.mkdir(parents=True, exist_ok=True)
        pq.write_table(pa.Table.from_pylist(own, schema), path)
        seconds = [START + row["second"] for row in own]
        parts[f"{table}/{day}"] = {
            "path": str(path.relative_to(site.lake.root)),
            "bytes": path.stat().st_size,
            "sha256": sha256_of(path),
            "row_count": len(own),
            "first_at": min(seconds),
            "last_at": max(seconds),
        }
    record = site.lake.commits / f"{batch_id}.json"
    record.write_text(json.dumps(asdict(Commit(batch_id, "2025-01-01T00:00:00+00:00", [], parts))))
    site.offer()
    return record


def ran(job_id, start, end, nodes="g1", gpus=1, cpus=1, node_count=1, tres="", **fields):
    """A row for `dump`, with times in seconds from START."""
    return {
        "JobID": job_id,
        "User": "ann",
        "State": "COMPLETED",
        "Submit": START + start,
        "Start": START + start,
        "End": START + end,
        "NodeList": nodes,
        "AllocTRES": tres or f"cpu={cpus},gres/gpu={gpus},node={node_count}",
    } | fields


def prolog(job_id, start, node, cards):
    """`cards` are the facts of each, by Slurm's index."""
    listed = [{"slurm_index": index, "processes": []} | card for index, card in cards.items()]
    said = {"joblake_node": 1, "kind": "prolog", "cluster": "main", "node": node}
    return json.dumps(said | {"job_id_raw": job_id, "prolog_at": START + start, "cards": listed})


def placed(job_id, start, places):
    """scontrol's record of a running job. `places` are (node, CPU ids, GPU indexes)."""
    lines = (
        f"  Nodes={node} CPU_IDs={','.join(map(str, cpus))} Mem=1 "
        + (f"GRES=gpu:{len(gpus)}(IDX:{','.join(map(str, gpus))})" if gpus else "GRES=")
        for node, cpus, gpus in places
    )
    head = f"JobId={job_id} JobName=x\n UserId=a(1) GroupId=g(1) JobState=RUNNING"
    return "\n".join([f"{head} StartTime={START + start}", *lines, " MinCPUsNode=1\n\n"])


def node_snapshot(name, gpus=4, cpus=8, more="Sockets=1 ThreadsPerCore=1"):
    return f"NodeName={name} Arch=x CPUTot={cpus} Gres=gpu:{gpus} RealMemory=1 {more}\n"
