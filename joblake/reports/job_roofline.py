"""The part of a job's report that comes from its cards' profiling counters."""

import duckdb

from joblake.formatting import counted, decimal_amount, percent, size
from joblake.lake.query import Row, fetch
from joblake.reports.blocks import Block, Facts, Table

_PIPES = {"fp64": "FP64", "fp32": "FP32", "fp16": "FP16", "tensor": "Tensor"}
_VERDICTS = {
    "compute": "compute-bound",
    "memory": "memory-bound",
    "idle": "idle",
    None: "the counters do not say what bounds it",
}
_ACTIVITIES = {"SM": "sm", "FP64": "fp64", "FP32": "fp32", "Tensor": "tensor", "DRAM": "dram"}


def roofline_blocks(marts: duckdb.DuckDBPyConnection, job_key: str) -> list[Block]:
    for job in fetch(marts, "select * from fct_job_roofline where job_key = $key", key=job_key):
        if not job["sample_count"]:
            return [Facts([("Roofline", f"none. {job['hint']}")])]
        facts = [("Roofline", _verdict(job)), ("FP64 alone", _papers_figures(job))]
        facts += [(label, _pipe(job, pipe)) for pipe, label in _PIPES.items()]
        facts += [("Bandwidth", _bandwidth(job)), ("Peaks", _peaks(job)), ("Hint", job["hint"])]
        return [Facts(facts), _cards(marts, job)]
    return []


def _verdict(job: Row) -> str:
    text = (
        "the cards were shared with other jobs" if job["is_shared"] else _VERDICTS[job["bound_by"]]
    )
    if job["bound_by"] in ("compute", "memory"):
        text += f", at {percent(job['roof_ratio'])} of its roof"
        text += "" if job["has_every_counter"] else " or more"
    return (
        f"{text}; active in {percent(job['active_sample_ratio'])} of "
        f"{counted(job['sample_count'], 'sample')}, which cover {percent(job['coverage_ratio'])}"
    )


def _intensity(operations_per_byte: float | None) -> str:
    return "" if operations_per_byte is None else f" at {operations_per_byte:,.2f} FLOP/byte"


def _papers_figures(job: Row) -> str:
    if job["mean_fp64_flops"] is None:
        return ""
    text = f"{decimal_amount(job['mean_fp64_flops'], 'FLOP/s')} a GPU"
    text += _intensity(job["mean_arithmetic_intensity"])
    if job["busiest_pipe"] not in ("fp64", None):
        return f"{text}, which misses most of its arithmetic"
    if job["memory_bound_ratio"] is not None:
        text += f", memory-bound in {percent(job['memory_bound_ratio'])} of active samples"
    return text


def _pipe(job: Row, pipe: str) -> str:
    if (job[f"{pipe}_activity_ratio"] or 0) < 0.005:
        return ""
    text = f"{percent(job[f'{pipe}_activity_ratio'])} active"
    if pipe == "tensor":
        text += f", precision {job['tensor_precision']}"
        text += " as declared" * (job["tensor_precision_source"] == "declared")
    if job[f"{pipe}_scaled_flops"] is not None:
        text += f": {decimal_amount(job[f'{pipe}_scaled_flops'], 'FLOP/s')} a GPU"
        text += _intensity(job[f"{pipe}_scaled_intensity"])
        if pipe == "tensor" and job["tensor_precision"] == "fp16":
            text += ", or half that if it is TF32" * (job["tensor_precision_source"] == "counters")
    return text


def _bandwidth(job: Row) -> str:
    if job["dram_activity_ratio"] is None:
        return ""
    text = f"{percent(job['dram_activity_ratio'])} active"
    if job["dram_bytes_per_second"] is not None:
        text += f": {decimal_amount(job['dram_bytes_per_second'], 'B/s')} a GPU"
    return text


def _peaks(job: Row) -> str:
    if job["gpu_model"] is None or not job["active_sample_count"]:
        return ""
    text = job["gpu_model"] + " (not all confirmed)" * bool(job["has_unconfirmed_peak"])
    if job["clock_scaled_ratio"] == 0:
        return f"{text}, at boost: without the SM clock, rates can be too high"
    return (
        f"{text}, scaled by the SM clock in {percent(job['clock_scaled_ratio'])} of active samples"
    )


def _cards(marts: duckdb.DuckDBPyConnection, job: Row) -> Table:
    query = """
        select * from fct_job_gpu_roofline where job_key = $key
        order by node_name, len(device_name), device_name
    """
    cards = fetch(marts, query, key=job["job_key"])
    rows = [_cells(f"{card['node_name']}:{card['device_name']}", card) for card in cards]
    if len(cards) > 1:
        memories = [card["max_memory_bytes"] for card in cards if card["max_memory_bytes"]]
        whole = {"max_memory_bytes": max(memories, default=None), "mean_power_watts": None}
        watts = (
            "select mean_value from fct_job_metrics where job_key = $key and metric = 'power_watts'"
        )
        for power in fetch(marts, watts, key=job["job_key"]):
            whole["mean_power_watts"] = power["mean_value"]
        rows.insert(0, _cells("all", job | whole))
    headings = ("Card", "Active", *_ACTIVITIES, "Bound by", "Peak memory", "Power")
    return Table(headings, rows, len(headings) - 1)


def _cells(name: str, card: Row) -> list[str]:
    shares = (card[f"{activity}_activity_ratio"] for activity in _ACTIVITIES.values())
    return [
        name,
        percent(card["active_sample_ratio"]),
        *("" if share is None else percent(share) for share in shares),
        card["bound_by"] or "",
        "" if card["max_memory_bytes"] is None else size(card["max_memory_bytes"]),
        "" if card["mean_power_watts"] is None else f"{card['mean_power_watts']:,.0f} W",
    ]
