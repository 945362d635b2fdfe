"""What an NVML epilog and Jobstats would have recorded for a synthetic job."""

import base64
import gzip
import json
from dataclasses import replace
from typing import Any

from joblake.demo.centre import EPILOG_CLUSTER, LARCH_MIG
from joblake.demo.workload import Card, Job
from joblake_collectors.node.driver import MOST_FINISHED

NODE_WITHOUT_ACCOUNTING = "bg12"

_COMMENT_LIMIT_BYTES = 65_535
_MIB = 2**20


def admin_comment(job: Job) -> str:
    if job.partition.cluster != EPILOG_CLUSTER:
        return _jobstats(job)
    # AdminComment has no append, so of a job's nodes only the last to write is left.
    records = process_records(job, job.nodes[-1])
    return json.dumps(records)[1:-1][:_COMMENT_LIMIT_BYTES]


def epilog_reports(job: Job) -> list[dict[str, Any]]:
    return [
        {
            "cluster": job.partition.cluster,
            "job_id_raw": job.raw_id,
            "start": job.start,
            "node": node,
            "gpus": ",".join(str(card.index) for card in job.cards if card.node == node),
            "records": process_records(job, node),
        }
        for node in job.nodes
    ]


def node_reports(job: Job) -> list[dict[str, Any]]:
    """As joblake's own epilog writes them."""
    return [
        {
            "joblake_node": 1,
            "kind": "epilog",
            "cluster": job.partition.cluster,
            "node": node,
            "job_id_raw": job.raw_id,
            "prolog_at": job.start,
            "epilog_at": job.end + 1,
            "read_at": job.end + 1,
            "cards": [_reported_card(job, card) for card in job.cards if card.node == node],
        }
        for node in job.nodes
    ]


def _reported_card(job: Job, card: Card) -> dict[str, Any]:
    # Planted: this node's driver was reloaded without persistence mode, and keeps no records.
    is_off = card.node == NODE_WITHOUT_ACCOUNTING
    own = [] if is_off else process_records(replace(job, cards=(card,)), card.node)
    names = ("pid", "startTime", "time", "gpuUtilization", "memoryUtilization")
    return {
        "slurm_index": card.index,
        "uuid": f"GPU-synthetic-{card.node}-{card.index}",
        "minor": card.index,
        "nvml_index": card.index,
        "model": "NVIDIA A100-SXM4-40GB",
        "memory_bytes": job.partition.gpu_memory_mib * _MIB,
        "matched_by": "gres_conf",
        "unmeasured_reason": "accounting_off" if is_off else None,
        "recording_since": job.start,
        "gathered_count": max(len(own) - MOST_FINISHED, 0),
        "processes": [[*(p[name] for name in names), card.memory_mib * _MIB, 0] for p in own],
    }


def process_records(job: Job, node: str) -> list[dict[str, Any]]:
    milliseconds = job.elapsed * 1000 // job.processes_per_card
    return [
        {
            "pid": 1000 + (job.raw_id * 7 + card.index * 500 + number) % 4_000_000,
            "startTime": job.start * 10**6 + number * milliseconds * 1000 + card.index,
            "time": milliseconds,
            "gpuUtilization": card.utilization_percent,
            "serial": f"1322020{node[-2:]}{card.index:04}",
            "maxMemoryUsage": float(card.memory_mib),
            "memoryUtilization": card.utilization_percent // 3,
        }
        for card in job.cards
        if card.node == node and card.utilization_percent
        for number in range(job.processes_per_card)
    ]


def _jobstats(job: Job) -> str:
    if job.elapsed < 60:
        return "JS1:Short"
    share = 1 / len(job.nodes)
    nodes = {
        node: {
            "total_memory": int(job.memory_mib * _MIB * share),
            "used_memory": int(job.memory_mib * _MIB * job.memory_share * share),
            "total_time": round(job.cpus * job.elapsed * job.cpu_share * share, 1),
            "cpus": job.cpus // len(job.nodes),
            **_jobstats_cards(job, [card for card in job.cards if card.node == node]),
        }
        for node in job.nodes
    }
    summary = json.dumps({"nodes": nodes, "total_time": job.elapsed, "gpus": len(job.cards)})
    return "JS1:" + base64.b64encode(gzip.compress(summary.encode(), mtime=0)).decode()


def _jobstats_cards(job: Job, cards: list[Card]) -> dict[str, dict[str, float]]:
    if not cards:
        return {}
    maps: dict[str, dict[str, float]] = {
        "gpu_total_memory": {str(c.index): job.partition.gpu_memory_mib * _MIB for c in cards},
        "gpu_used_memory": {str(c.index): c.memory_mib * _MIB for c in cards},
    }
    if job.partition is not LARCH_MIG:  # NVML has no utilization for a slice.
        maps["gpu_utilization"] = {str(c.index): c.utilization_percent for c in cards}
    return maps
