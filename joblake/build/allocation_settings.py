"""[allocations] as tables for dbt."""

import pyarrow as pa

from joblake.config.allocations import AllocationSettings

_RESET_MONTHS = {"never": None, "monthly": 1, "quarterly": 3, "yearly": 12}
_LIMITS = pa.schema({"cluster": pa.string(), "since_date": pa.date32(), "reset_months": pa.int32()})


def allocation_tables(settings: AllocationSettings) -> dict[str, pa.Table]:
    limits = [
        {"cluster": cluster, "since_date": own.since, "reset_months": _RESET_MONTHS[own.reset]}
        for cluster, own in {k.lower(): v for k, v in settings.slurm_limits.items()}.items()
    ]
    return {
        "burndown": pa.table({"rate_days": pa.array([settings.rate_days], pa.int32())}),
        "slurm_limits": pa.Table.from_pylist(limits, _LIMITS),
    }
