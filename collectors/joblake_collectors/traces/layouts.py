"""What the columns of each published CSV layout mean."""

from collections.abc import Callable
from dataclasses import dataclass

import pyarrow.compute as pc

from joblake_collectors.core.reading import ReadOptions
from joblake_collectors.traces.cells import Cells, floored, positive
from joblake_collectors.traces.tables import Columns

# Lumos and Philly call a job killed whether its user or its time limit did it.
OUTCOMES = {
    **dict.fromkeys(("pass", "completed", "succeeded"), "completed"),
    **dict.fromkeys(("failed", "node_fail", "out_of_memory"), "failed"),
    **dict.fromkeys(("killed", "cancelled"), "cancelled"),
    "timeout": "timeout",
}


@dataclass(frozen=True)
class Layout:
    """A header is of this layout if it has all of `marks`. Each of `needs` lists alternatives."""

    marks: frozenset[str]
    needs: tuple[tuple[str, ...], ...]
    columns: Callable[[Cells, ReadOptions], Columns]


def _lumos(cells: Cells, options: ReadOptions) -> Columns:
    has_nodes = "node_num" in cells
    id_column = next((name for name in ("job", "", "unnamed:_0") if name in cells), "job")
    is_ml = pc.greater(cells.number("gpu_num"), 0).fill_null(False)
    return {
        "unit": "nodes" if has_nodes else "gpus",
        "clock_start_second": 0,
        "job_id": cells.label(id_column),
        # The logs of supercomputers have time limits, and those of ML clusters none.
        "kind": "hpc" if "wall_time" in cells else pc.if_else(is_ml, "ml", "hpc"),
        "user_name": cells.label("user"),
        "outcome": cells.choice("new_status", OUTCOMES),
        "submit_second": cells.whole("submit_time"),
        "wait_seconds": cells.whole("wait_time"),
        "run_seconds": cells.whole("run_time"),
        "requested_seconds": positive(cells.whole("wall_time")),
        "size": pc.coalesce(cells.whole("node_num"), cells.whole("gpu_num")),
    }


def _alibaba(cells: Cells, options: ReadOptions) -> Columns:
    created, scheduled = cells.number("creation_time"), cells.number("scheduled_time")
    spans = {
        "wait_seconds": pc.subtract(scheduled, created),
        "run_seconds": pc.subtract(cells.number("deletion_time"), scheduled),
    }
    return {
        "unit": "gpus",
        "job_id": cells.label("name"),
        "kind": "ml",
        "outcome": cells.choice("pod_phase", OUTCOMES),
        "submit_second": floored(created),
        "size": cells.whole("num_gpu"),
        **{name: floored(pc.if_else(pc.less(s, 0), None, s)) for name, s in spans.items()},
    }


def _helios(cells: Cells, options: ReadOptions) -> Columns:
    return {
        "unit": "gpus",
        "clock_start_second": 0,
        "job_id": cells.label("job_id"),
        "kind": "ml",
        "user_name": cells.label("user"),
        "job_name": cells.text("jobname"),
        "outcome": cells.choice("state", OUTCOMES),
        "submit_second": cells.instant("submit_time", options.timezone),
        "wait_seconds": cells.whole("queue"),
        "run_seconds": cells.whole("duration"),
        "size": cells.whole("gpu_num"),
    }


LAYOUTS = {
    "lumos": Layout(frozenset({"submit_time", "run_time"}), (("node_num", "gpu_num"),), _lumos),
    "alibaba": Layout(
        frozenset({"num_gpu", "creation_time"}), (("deletion_time",), ("scheduled_time",)), _alibaba
    ),
    "helios": Layout(frozenset({"submit_time", "gpu_num"}), (("duration",),), _helios),
}
