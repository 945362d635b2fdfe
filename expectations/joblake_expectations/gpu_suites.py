"""The suites of epilogs, Jobstats and the node collector."""

from joblake_expectations.rules import TEN_YEARS_SECONDS, Rule, among, between

_PROCESS = (
    between("gpu_utilization_percent", 0, 100, "gpuUtilization is outside 0 to 100"),
    between("duration_milliseconds", 0, TEN_YEARS_SECONDS * 1000, "time is out of range"),
    between("max_memory_bytes", 0, 2**43, "maxMemoryUsage is more than any card has"),
)

GPU_SUITES: dict[str, tuple[Rule, ...]] = {
    "gpu_reports": (
        among("is_truncated", [False], "the GPU records were cut short, so use is a lower bound"),
    ),
    "gpu_processes": _PROCESS,
    "jobstats_nodes": (
        between("cpu_milliseconds", 0, None, "total_time is negative"),
        between("used_memory_bytes", 0, None, "used_memory is negative"),
    ),
    "jobstats_gpus": (
        between("utilization_percent", 0, 100, "gpu_utilization is outside 0 to 100"),
        between("used_memory_bytes", 0, None, "gpu_used_memory is negative"),
    ),
    "node_cards": (
        between("memory_bytes", 1, 2**43, "the card has more memory than any, or none"),
        between("hooks_apart_seconds", 0, None, "the node's clock went back in the job", "warn"),
        among("is_wrapped", [False], "the driver dropped processes, so use is a lower bound"),
    ),
    "node_processes": _PROCESS,
}
