"""Signs that samples, GPU peaks or the topology are wrong, as in input_warnings.py."""

from joblake.lake.layout import CONFIG_NAME

_RESTART = "Restart the monitoring on those nodes."
# By reason: what the samples have, and the remedy.
_DISTRUSTED = {
    "profiling_stuck": ("profiling counters stuck at zero on a busy GPU", _RESTART),
    "utilization_stuck": ("a utilization stuck at zero on a GPU that draws much power", _RESTART),
    "power_stuck": ("a GPU's power stuck at zero", _RESTART),
    "blank_activity": (
        "many blanks in a MIG slice's activity, so that the rest would read too low",
        "Retract those files and ingest them again, if the blanks were readings just over 1.",
    ),
    "mixed_gpus": (
        "several GPUs that nothing tells apart",
        "Record each GPU's index, or name its column or label in a mapping.",
    ),
    "wrong_date": ("a date before 2010 or in the future", "Set the clocks of those nodes."),
}

HARDWARE_WARNINGS = (
    *(
        (
            "select cluster, count(distinct host) as n, min(host) as host from rpt_telemetry_hosts "
            f"where contains(distrust_reasons, '{reason}') group by cluster",
            f"{{cluster}}: hosts whose samples have {fault}: {{n:,}}, such as {{host}}",
            f"Those readings are not used. {remedy} rpt_telemetry_hosts lists the hosts.",
        )
        for reason, (fault, remedy) in _DISTRUSTED.items()
    ),
    (
        "select gpu_model, array_to_string(outlying_figures, ', ') as figures from dim_gpu_models "
        "where outlying_figures <> []",
        "{gpu_model}: far from the shipped peaks: {figures}",
        f"In {CONFIG_NAME}, give rates without sparsity. Run mixbench on a whole card that is "
        "otherwise idle, and check the name that --gpu-model gave it.",
    ),
    (
        "select gpu_model from dim_gpu_models "
        "where fp64_flops is null or bandwidth_bytes_per_second is null",
        "{gpu_model}: no roofline, for lack of a peak FP64 rate or bandwidth",
        f"Under [gpu_models] in {CONFIG_NAME}, give fp64_tflops and bandwidth_gb_per_second. To "
        "correct a shipped model, use its name in dim_gpu_models.",
    ),
    (
        "select coalesce(cluster, 'no named cluster') as cluster, count(distinct node_name) as n, "
        "min(node_name) as node from dim_switch_links where is_disputed group by all",
        "{cluster}: nodes on which topologies without a date, or of one date, disagree: {n:,}, "
        "such as {node}",
        "The fuller file is used. Ingest each again with --observed-at, and the time from which "
        "it applied.",
    ),
    (
        "select coalesce(cluster, 'no named cluster') as cluster, min(node_name) as node from "
        "dim_switch_links as links where link_source <> 'node_name' group by links.cluster "
        "having exists (from fct_jobs where node_list is not null) and not exists (from fct_jobs "
        "as jobs semi join fct_job_switches using (job_key) "
        "where coalesce(jobs.cluster = links.cluster, true))",
        "{cluster}: no job ran on a node of its topology, such as {node}",
        "Name the nodes exactly as Slurm does, and ingest the file with its --cluster.",
    ),
)
