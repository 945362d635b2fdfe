"""The raw tables of benchmarks and topologies. A row of either is a whole record."""

import pyarrow as pa

_TEXT = pa.string()
_PLACE = {"record_number": pa.int64(), "line_number": pa.int64()}
_CEILINGS = """bandwidth_bytes_per_second fp64_flops fp32_flops packed_fp32_flops fp16_flops
    integer_ops_per_second""".split()

HARDWARE_TABLES = {
    "mixbench_runs": pa.schema(
        _PLACE | {"gpu_model": _TEXT} | dict.fromkeys(_CEILINGS, pa.float64())
    ),
    # A switch of Slurm's topology, or a row of the site's table, which may have an xname instead.
    "switch_members": pa.schema(
        _PLACE
        | {
            "cluster": _TEXT,
            "origin": _TEXT,
            "switch_name": _TEXT,
            "switch_kind": _TEXT,
            "node_names": pa.list_(_TEXT),
            "device_name": _TEXT,
            "xname": _TEXT,
            "child_switches": pa.list_(_TEXT),
            "parent_switches": pa.list_(_TEXT),
        }
    ),
}
