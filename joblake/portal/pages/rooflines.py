"""Roofline heatmaps, of one job or of the whole system."""

from itertools import groupby

from joblake.formatting import counted
from joblake.lake.query import Row
from joblake.portal import charts
from joblake.portal.blocks import Block, Chart, Missing
from joblake.portal.visit import Visit

CELL = "pipe, gpu_model, from_flops, from_intensity"

_PIPES = {"fp64": "FP64", "fp32": "FP32", "fp16": "FP16", "tensor": "Tensor"}
_TENSOR_ROOFS = {"tensor_fp16": "FP16 roof", "tensor_tf32": "TF32 roof", "tensor_fp64": "FP64 roof"}


def heatmaps(visit: Visit, cells: list[Row]) -> list[Block]:
    """One for each model and pipe. The cells are in that order."""
    models = {row["gpu_model"]: row for row in visit.rows("select * from dim_gpu_models")}
    drawn: list[Block] = []
    left_out = 0
    for (model, pipe), found in groupby(cells, lambda cell: (cell["gpu_model"], cell["pipe"])):
        own = list(found)
        placed = [cell for cell in own if cell["from_flops"] and cell["from_intensity"]]
        left_out += _samples(own) - _samples(placed)
        if placed:
            drawn.append(_heatmap(placed, models.get(model, {}), f"{model}, {_PIPES[pipe]}", pipe))
    if left_out:
        reason = "no arithmetic, no DRAM activity, or a GPU model or precision that is unknown"
        drawn.append(Missing(f"Not drawn: {counted(left_out, 'active sample')} with {reason}."))
    return drawn


def _samples(cells: list[Row]) -> int:
    return sum(cell["sample_count"] for cell in cells)


def _heatmap(cells: list[Row], peaks: Row, title: str, pipe: str) -> Chart:
    names = _TENSOR_ROOFS if pipe == "tensor" else {pipe: f"{_PIPES[pipe]} roof"}
    roofs = {
        text: peaks[f"{name}_flops"] for name, text in names.items() if peaks.get(f"{name}_flops")
    }
    figure = charts.heatmap(cells, roofs, peaks.get("bandwidth_bytes_per_second"))
    caption = (
        f"{counted(_samples(cells), 'active sample')}. Under the slope memory bandwidth is the "
        "limit, and under the flat part arithmetic is."
    )
    return Chart(title, figure, caption)
