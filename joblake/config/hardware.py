"""[gpu_models], [[tensor_precisions]] and [network]: facts of the hardware that no sample has."""

import re
import tomllib
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator

from joblake.config.values import Name, Section, as_list

SHIPPED_MODELS = Path(__file__).with_name("gpu_models.toml")


def gpu_name_key(name: str) -> str:
    """As the dbt macro of this name, for the checks that must come before any build."""
    return re.sub(r"nvidia|tesla|geforce|[\W_]", "", name.lower())


def _names_a_model(name: str) -> str:
    if not gpu_name_key(name):
        raise ValueError('give the name of a model, such as "H100 SXM"')
    return name


def _amount(unit: str, low: float, high: float) -> AfterValidator:
    """The limits catch a figure in another unit."""

    def check(value: float) -> float:
        if not low <= value <= high:
            raise ValueError(f"give {unit}, from {low:,g} to {high:,g}")
        return value

    return AfterValidator(check)


def _lower(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


GpuName = Annotated[Name, AfterValidator(_names_a_model)]
LinkSpeed = Annotated[float, _amount("Gbit/s", 0.1, 10_000)]
_Clock = Annotated[float, _amount("MHz", 100, 10_000)]
_Rate = Annotated[float, _amount("TFLOP/s", 0.001, 1000)]
_TensorRate = Annotated[float, _amount("dense TFLOP/s or TOP/s", 0.1, 50_000)]


class GpuModel(Section):
    names: Annotated[list[GpuName], BeforeValidator(as_list)] = []
    boost_clock_mhz: _Clock | None = None
    tensor_clock_mhz: _Clock | None = None
    bandwidth_gb_per_second: Annotated[float, _amount("GB/s", 25, 100_000)] | None = None
    fp64_tflops: _Rate | None = None
    fp32_tflops: _Rate | None = None
    fp16_tflops: _Rate | None = None
    tensor_fp64_tflops: _Rate | None = None
    tensor_tf32_tflops: _TensorRate | None = None
    tensor_fp16_tflops: _TensorRate | None = None
    tensor_int8_tops: _TensorRate | None = None


class ShippedGpuModel(GpuModel):
    unconfirmed: list[str] = []


class TensorPrecision(Section):
    precision: Annotated[Literal["fp64", "tf32", "fp16", "bf16", "int8"], BeforeValidator(_lower)]
    cluster: Name | None = None
    partition: Name | None = None
    account: Name | None = None
    user: Name | None = None
    job_name: Name | None = None


class NetworkSettings(Section):
    pause_clock_ghz: Annotated[float, _amount("GHz", 0.01, 100)] = 1
    infiniband_tick_ns: Annotated[float, _amount("nanoseconds", 0.01, 10_000)] | None = None
    slingshot_gbps: LinkSpeed = 200


@cache
def shipped_models() -> dict[str, ShippedGpuModel]:
    entries = tomllib.loads(SHIPPED_MODELS.read_text(encoding="utf-8"))
    return {name: ShippedGpuModel(**entry) for name, entry in entries.items()}


def model_named(name: str) -> str:
    """The shipped model that an entry of this name corrects, else the new one that it adds."""
    for model, shipped in shipped_models().items():
        if gpu_name_key(name) in map(gpu_name_key, (model, *shipped.names)):
            return model
    return name


def without_shared_names(entries: dict[str, GpuModel]) -> dict[str, GpuModel]:
    owners: dict[str, str] = {}
    for entry, model in entries.items():
        for name in (entry, model_named(entry), *model.names):
            if (owner := owners.setdefault(gpu_name_key(name), entry)) != entry:
                raise ValueError(
                    f'"{owner}" and "{entry}" both stand for "{name}". Join the two entries, '
                    "or leave the name to one"
                )
    return entries


GpuModels = Annotated[dict[GpuName, GpuModel], AfterValidator(without_shared_names)]
TensorPrecisions = Annotated[list[TensorPrecision], BeforeValidator(as_list)]
