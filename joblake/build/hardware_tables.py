"""The shipped GPU models, the site's own, and its declared precisions, as tables for dbt."""

from collections.abc import Iterator, Mapping, Sequence
from decimal import Decimal
from typing import Any

import pyarrow as pa

from joblake.config.hardware import GpuModel, TensorPrecision, model_named, shipped_models

# Each setting's column in dim_gpu_models, and the power of ten between their units.
_FIGURES = {
    "boost_clock_mhz": ("boost_clock_mhz", 0),
    "tensor_clock_mhz": ("tensor_clock_mhz", 0),
    "bandwidth_gb_per_second": ("bandwidth_bytes_per_second", 9),
    "fp64_tflops": ("fp64_flops", 12),
    "fp32_tflops": ("fp32_flops", 12),
    "fp16_tflops": ("fp16_flops", 12),
    "tensor_fp64_tflops": ("tensor_fp64_flops", 12),
    "tensor_tf32_tflops": ("tensor_tf32_flops", 12),
    "tensor_fp16_tflops": ("tensor_fp16_flops", 12),
    "tensor_int8_tops": ("tensor_int8_flops", 12),
}
_TEXT = pa.string()
_NAME_COLUMNS = pa.schema({"gpu_model": _TEXT, "origin": _TEXT, "gpu_name": _TEXT})
_FIGURE_COLUMNS = pa.schema(
    {
        "gpu_model": _TEXT,
        "origin": _TEXT,
        "figure": _TEXT,
        "amount": pa.float64(),
        "is_unconfirmed": pa.bool_(),
    }
)
_PRECISION_COLUMNS = pa.schema(
    {"entry_number": pa.int64(), "declared_precision": _TEXT}
    | dict.fromkeys("cluster partition_name account user_name job_name".split(), _TEXT)
)


def hardware_tables(
    models: Mapping[str, GpuModel], precisions: Sequence[TensorPrecision]
) -> dict[str, pa.Table]:
    entries = [
        *(("shipped", name, model, model.unconfirmed) for name, model in shipped_models().items()),
        *(("setting", name, model, []) for name, model in models.items()),
    ]
    names, figures = [], []
    for origin, name, model, unconfirmed in entries:
        owner = {"gpu_model": model_named(name), "origin": origin}
        names += [owner | {"gpu_name": other} for other in (name, *model.names)]
        figures += [owner | figure for figure in _figures(model, unconfirmed)]
    declared = [
        entry.model_dump()
        | {"entry_number": number, "declared_precision": entry.precision}
        | {"partition_name": entry.partition, "user_name": entry.user}
        for number, entry in enumerate(precisions, 1)
    ]
    return {
        "gpu_names": pa.Table.from_pylist(names, _NAME_COLUMNS),
        "gpu_figures": pa.Table.from_pylist(figures, _FIGURE_COLUMNS),
        "tensor_precisions": pa.Table.from_pylist(declared, _PRECISION_COLUMNS),
    }


def _figures(model: GpuModel, unconfirmed: Sequence[str]) -> Iterator[dict[str, Any]]:
    for setting, (column, exponent) in _FIGURES.items():
        if (value := getattr(model, setting)) is not None:
            # In decimal, so that 8.2 TFLOP/s is 8.2e12 to the last digit.
            amount = float(Decimal(str(value)).scaleb(exponent))
            yield {"figure": column, "amount": amount, "is_unconfirmed": setting in unconfirmed}
