"""The raw tables of epilogs, Jobstats and the node collector."""

import pyarrow as pa

from joblake_collectors.core.columns import COUNT, FLAG, INSTANT, TEXT, raw_schema

# A report from AdminComment has the record number of its job's row, and no ids of its own.
GPU_REPORTS = raw_schema(
    origin=TEXT,
    cluster=TEXT,
    job_id=TEXT,
    job_started_at=INSTANT,
    node=TEXT,
    card_count=COUNT,
    gpu_model=TEXT,
    process_count=COUNT,
    is_truncated=FLAG,
)

GPU_PROCESSES = raw_schema(
    process_number=COUNT,
    card=TEXT,
    pid=COUNT,
    started_at=INSTANT,
    duration_milliseconds=COUNT,
    gpu_utilization_percent=pa.float64(),
    memory_utilization_percent=pa.float64(),
    max_memory_bytes=COUNT,
)

JOBSTATS_NODES = raw_schema(
    node=TEXT,
    wall_seconds=COUNT,
    cpu_count=COUNT,
    cpu_milliseconds=COUNT,
    used_memory_bytes=COUNT,
    total_memory_bytes=COUNT,
)

JOBSTATS_GPUS = raw_schema(
    node=TEXT,
    card=TEXT,
    utilization_percent=pa.float64(),
    used_memory_bytes=COUNT,
    total_memory_bytes=COUNT,
)

# A record is one file of the node collector: a job's cards on one node, at its start or its end.
NODE_CARDS = raw_schema(
    cluster=TEXT,
    node=TEXT,
    job_id_raw=COUNT,
    hook=TEXT,
    prolog_at=INSTANT,
    epilog_at=INSTANT,
    read_at=INSTANT,
    slurm_index=COUNT,
    uuid=TEXT,
    serial=TEXT,
    minor=COUNT,
    nvml_index=COUNT,
    model=TEXT,
    memory_bytes=COUNT,
    matched_by=TEXT,
    has_order_doubt=FLAG,
    unmeasured_reason=TEXT,
    recording_since_at=INSTANT,
    is_wrapped=FLAG,
    lost_count=COUNT,
    leftover_count=COUNT,
    process_count=COUNT,
    gathered_count=COUNT,
)

NODE_PROCESSES = raw_schema(
    slurm_index=COUNT,
    pid=COUNT,
    started_at=INSTANT,
    duration_milliseconds=COUNT,
    gpu_utilization_percent=COUNT,
    memory_utilization_percent=COUNT,
    max_memory_bytes=COUNT,
    is_running=FLAG,
)

GPU_TABLES = {
    "gpu_reports": GPU_REPORTS,
    "gpu_processes": GPU_PROCESSES,
    "jobstats_nodes": JOBSTATS_NODES,
    "jobstats_gpus": JOBSTATS_GPUS,
    "node_cards": NODE_CARDS,
    "node_processes": NODE_PROCESSES,
}
