"""The roofline on values worked out from the paper's equations, and on a real H100's recording.

Each job has its own node in one lake. Peaks are those of NVIDIA's data sheets.
"""

import csv
import random
import re
import shutil
from collections import Counter
from datetime import datetime
from statistics import fmean

import pytest

from joblake.lake.layout import CONFIG_NAME, Lake
from joblake.reports.input_warnings import input_warnings
from joblake.reports.job import job_report
from joblake_collectors.telemetry.mapping import load_mapping
from tests.support.samples import DAY, START, add_samples, prolog, ran, sample
from tests.support.site import GIB, dump, pick

HOUR = 3600
A100, H100 = "NVIDIA A100-SXM4-40GB", "NVIDIA H100 80GB HBM3"
FP64, FP32, FP16_TENSOR, BANDWIDTH, BOOST = 9.7e12, 19.5e12, 312e12, 1555e9, 1410
PAPERS = ("active_sample_ratio", "mean_fp64_flops", "mean_arithmetic_intensity")
PAPERS += ("memory_bound_ratio",)
SETTINGS = """
[clusters.main.partitions.named]
gpu_model = "NVIDIA A100-SXM4-40GB"

[[tensor_precisions]]
job_name = "train*"
precision = "bf16"

[[tensor_precisions]]
job_name = "tf32"
precision = "tf32"
"""


def card(node, *phases, start=0, end=HOUR, model=A100, **facts):
    """A sample a minute, taking the phases in turn. Their names stand for DCGM's activities."""
    quiet = dict.fromkeys(("dram", "fp64", "fp32", "fp16", "tensor"), 0) | {"gr_engine": 1}
    return [
        sample(second, node, **{"gpu_index": 0, "gpu_model": model} | facts)
        | {f"{name}_active_ratio": v for name, v in (quiet | phases[n % len(phases)]).items()}
        for n, second in enumerate(range(start, end, 60))
    ]


def noisy_phases(count):
    chance = random.Random(5)
    names = ("gr_engine", "dram", "fp64", "fp32")
    return [
        {n: chance.choice([0, *[chance.randrange(1, 1000) / 1000] * 4]) for n in names}
        for _ in range(count)
    ]


NOISY = noisy_phases(240)
BUSY = {"fp64": 0.5, "dram": 0.25}
TENSOR = {"tensor": 0.8, "dram": 0.2}
UNSEEN = dict.fromkeys(("fp64", "fp32", "fp16"))
CASES = {
    "paper": card(
        "paper", BUSY, {"fp64": 0.1, "dram": 0.8}, {"fp64": 0.3}, {"gr_engine": 0, "fp64": 0.9}
    ),
    "clocked": card("clocked", {"fp32": 0.6, "dram": 0.3}, end=1800, sm_clock_mhz=705)
    + card("clocked", {"fp32": 0.6, "dram": 0.3}, start=1800),
    "utilization": card("utilization", BUSY | {"gr_engine": None}, end=900, gpu_utilization_ratio=1)
    + card("utilization", BUSY | {"gr_engine": None}, start=900, gpu_utilization_ratio=0),
    "undeclared": card("undeclared", TENSOR),
    "training": card("training", TENSOR),
    "train-counted": card("train-counted", TENSOR | {"tensor_dfma": 0.8, "tensor_hmma": 0}),
    "tf32": card("tf32", TENSOR | {"tensor_hmma": 0.8}),
    "both": card("both", TENSOR | {"tensor_hmma": 0.4, "tensor_dfma": 0.4}),
    "train-hopper": card("train-hopper", TENSOR, model=H100, sm_clock_mhz=1830),
    "fp8": card("fp8", TENSOR | {"tensor_hmma": 0.05}),
    "stranger": card("stranger", BUSY, model="Acme X1"),
    "nameless": card("nameless", BUSY, model=None),
    "typed": card("typed", BUSY, model=None, gpu_memory_total_bytes=40 * GIB),
    "other-type": card("other-type", BUSY, model=None),
    "by-default": card("by-default", BUSY, model=None),
    "collected": card("collected", BUSY, model=None),
    "sliced": card("sliced", BUSY, mig_instance="1"),
    "idle": card("idle", {"gr_engine": 0}),
    "glimpsed": card("glimpsed", {"gr_engine": 0}, end=600),
    "streaming": card("streaming", {"fp64": 0.05, "dram": 0.9}, power_watts=250),
    "exporter": card("exporter", UNSEEN | {"dram": 0.55}),
    "spinning": card("spinning", {"dram": 0.9, "fp64": 0.05}, {}, {}),
    "blanks": card(
        "blanks",
        TENSOR | {"tensor": 0.97},
        UNSEEN | {"tensor": None, "dram": 0.97},
        {"tensor": 0.97, "dram": None},
    ),
    "split": card("split", {"fp64": 0.9, "dram": 0.55})
    + [
        sample(at, "split", "dmon", gpu_index=0, gr_engine_active_ratio=1, dram_active_ratio=0.55)
        for at in range(0, HOUR, 20)
    ],
    "two": card("two", BUSY) + card("two", BUSY, model=H100, gpu_index=1),
    "two-producers": card("two-producers", {"fp32": 0.6}, sm_clock_mhz=705)
    + [
        sample(at, "two-producers", "sampler", gpu_index=0, sm_clock_mhz=705)
        for at in range(5, HOUR, 20)
    ],
    "unprofiled": [sample(0, "unprofiled", gpu_index=0, gpu_utilization_ratio=1)],
    "noisy": card("noisy", *NOISY, start=DAY - 2 * HOUR, end=DAY + 2 * HOUR),
}
FIELDS = {
    "typed": {"tres": "cpu=1,gres/gpu=1,gres/gpu:a100=1,node=1"},
    "other-type": {"tres": "cpu=1,gres/gpu=1,gres/gpu:acme=1,node=1", "Partition": "named"},
    "by-default": {"Partition": "named"},
    "stranger": {"Partition": "named"},
    "two": {"gpus": 2},
    "noisy": {"start": DAY - 2 * HOUR, "end": DAY + 2 * HOUR},
}
IDS = {name: number for number, name in enumerate(CASES, 1)}


@pytest.fixture(scope="module")
def lake(new_site):
    site = new_site(settings=SETTINGS)
    usual = {"start": 0, "end": HOUR, "Partition": "gpu"}
    site.add(dump(*(ran(IDS[n], nodes=n, JobName=n, **usual | FIELDS.get(n, {})) for n in CASES)))
    site.add(prolog(IDS["collected"], 0, "collected", {0: {"uuid": "GPU-1", "model": A100}}))
    jobless = card("jobless", BUSY, end=600)
    add_samples(site, "gpu_samples", [row for rows in (*CASES.values(), jobless) for row in rows])
    return site


def rows(lake, name, mart="fct_job_roofline"):
    return lake.rows(f"from {mart} where job_key like 'main:{IDS[name]}:%' order by all")


def figures(lake, name, *columns):
    [row] = rows(lake, name)
    return pick(row, *columns)


def near(*values):
    return pytest.approx(values, rel=1e-5)


def test_the_papers_equations(lake):
    intensities = [0.5 * FP64 / (0.25 * BANDWIDTH), 0.1 * FP64 / (0.8 * BANDWIDTH)]
    assert intensities[0] > FP64 / BANDWIDTH > intensities[1]
    assert figures(lake, "paper", *PAPERS) == near(0.75, 0.3 * FP64, fmean(intensities), 1 / 3)


def test_noisy_samples_over_midnight_equal_a_direct_calculation(lake):
    active = [phase for phase in NOISY if phase["gr_engine"] >= 0.01]
    intensities = [p["fp64"] * FP64 / (p["dram"] * BANDWIDTH) for p in active if p["dram"]]
    assert figures(lake, "noisy", *PAPERS, "fp32_scaled_flops", "roof_ratio") == near(
        len(active) / len(NOISY),
        fmean(phase["fp64"] * FP64 for phase in active),
        fmean(intensities),
        sum(intensity < FP64 / BANDWIDTH * (1 - 1e-9) for intensity in intensities) / len(active),
        fmean(phase["fp32"] * FP32 for phase in active),
        fmean(max(phase["fp64"], phase["fp32"], phase["dram"]) for phase in active),
    )


def test_each_sample_is_in_the_cell_that_holds_its_point(lake):
    def is_within(value, low, high):
        if value is None or low is None:
            return value is low
        return value == low == 0 or low <= value * (1 + 1e-7) < high

    cells, found = rows(lake, "noisy", "fct_job_roofline_bins"), Counter()
    for phase in (phase for phase in NOISY if phase["gr_engine"] >= 0.01):
        busiest = max(("fp64", "fp32"), key=phase.get)
        for roofline, pipe in (("paper", "fp64"), ("busiest_pipe", busiest)):
            flops = phase[pipe] * {"fp64": FP64, "fp32": FP32}[pipe]
            intensity = flops / (phase["dram"] * BANDWIDTH) if phase["dram"] else None
            [number] = (
                number
                for number, cell in enumerate(cells)
                if pick(cell, "roofline", "pipe") == (roofline, pipe)
                and is_within(flops, cell["from_flops"], cell["to_flops"])
                and is_within(intensity, cell["from_intensity"], cell["to_intensity"])
            )
            found[number] += 1
    assert [found[n] for n in range(len(cells))] == [cell["sample_count"] for cell in cells]


def test_heatmaps_sum_to_their_samples(lake):
    total = "sum(sample_count) filter (roofline = 'busiest_pipe')"
    binned = dict(lake.values(f"select job_key, {total} from fct_job_roofline_bins group by all"))
    counted = dict(lake.values("select job_key, active_sample_count from fct_job_roofline"))
    without_a_pipe = {key: n - binned.get(key, 0) for key, n in counted.items()}
    assert {int(key.split(":")[1]): n for key, n in without_a_pipe.items() if n} == {
        IDS["blanks"]: 20,
        IDS["split"]: 180,
    }
    active = [
        row
        for own in CASES.values()
        for row in own
        if "fp64_active_ratio" in row
        and (row["gr_engine_active_ratio"] or row.get("gpu_utilization_ratio", 0)) >= 0.01
    ]
    with_fp64 = sum(row["fp64_active_ratio"] is not None for row in active)
    assert lake.values(
        "select roofline, sum(sample_count) from rpt_roofline_heatmap group by all order by 1"
    ) == [("busiest_pipe", len(active) - 20 + 10), ("paper", with_fp64 + 10)]


def test_utilization_filters_where_engine_activity_is_absent(lake):
    assert figures(lake, "utilization", *PAPERS[:2]) == near(0.25, 0.5 * FP64)


def test_the_clock_scales_the_samples_that_have_one(lake):
    flops = 0.6 * FP32 * (705 / BOOST + 1) / 2
    columns = ("fp32_scaled_flops", "fp32_scaled_intensity", "clock_scaled_ratio")
    assert figures(lake, "clocked", *columns) == near(flops, flops / (0.3 * BANDWIDTH), 0.5)
    assert figures(lake, "two-producers", "fp32_scaled_flops") == near(0.6 * FP32 * 705 / BOOST)
    slowed = [
        c for c in rows(lake, "two-producers", "fct_job_roofline_bins") if c["pipe"] == "fp32"
    ]
    assert [c["from_flops"] <= 0.3 * FP32 < c["to_flops"] for c in slowed] == [True]


@pytest.mark.parametrize(
    ("name", "precision", "source", "peak"),
    [
        ("undeclared", "unknown", None, None),
        ("fp8", "unknown", None, None),
        ("training", "bf16", "declared", FP16_TENSOR),
        # The data sheet's rate holds at 1,830 MHz, below the card's boost.
        ("train-hopper", "bf16", "declared", 989e12),
        ("train-counted", "fp64", "counters", 19.5e12),
        ("tf32", "tf32", "counters", 156e12),
        ("both", "mixed", "counters", (FP16_TENSOR + 19.5e12) / 2),
    ],
)
def test_tensor_work_has_a_rate_only_with_a_precision(lake, name, precision, source, peak):
    [row] = rows(lake, name)
    assert pick(row, "tensor_precision", "tensor_precision_source") == (precision, source)
    assert row["tensor_scaled_flops"] == (peak and pytest.approx(0.8 * peak))
    assert ("precision" in (row["hint"] or "")) == (peak is None)
    assert pick(row, "bound_by", "busiest_pipe", "compute_activity_ratio", "mean_fp64_flops") == (
        "compute",
        "tensor",
        0.8,
        0,
    )


@pytest.mark.parametrize("name", ["typed", "by-default", "collected"])
def test_samples_without_a_model_get_it_from_elsewhere(lake, name):
    assert figures(lake, name, "mean_fp64_flops") == near(0.5 * FP64)


@pytest.mark.parametrize(
    ("name", "hint"),
    [("stranger", "Acme X1"), ("other-type", "acme"), ("nameless", "gpu_model"), ("sliced", "MIG")],
)
def test_an_unknown_model_gives_nulls_and_a_hint(lake, name, hint):
    [row] = rows(lake, name)
    assert pick(row, *PAPERS, "fp64_activity_ratio", "bound_by") == (1, *[None] * 3, 0.5, "compute")
    assert hint in row["hint"]
    assert hint in "\n".join(job_report(lake.connection, str(IDS[name]), None))
    assert {cell["from_flops"] for cell in rows(lake, name, "fct_job_roofline_bins")} == {None}


def test_doctor_names_the_unknown_models(lake):
    assert any("Acme X1" in " ".join(doubt) for doubt in input_warnings(lake.connection))


def test_a_verdict_needs_evidence(lake):
    names = ("idle", "glimpsed", "streaming", "exporter")
    assert [figures(lake, name, "bound_by")[0] for name in names] == ["idle", None, "memory", None]
    assert rows(lake, "unprofiled") == []
    assert "1004-1008" in figures(lake, "exporter", "hint")[0]
    assert figures(lake, "spinning", "bound_by", "roof_ratio") == ("memory", 0.3)


def test_counters_that_are_not_all_in_one_sample_still_count(lake):
    assert figures(lake, "blanks", "roof_ratio") == (0.97,)
    assert figures(lake, "split", "bound_by", "roof_ratio") == ("compute", 0.9)
    assert figures(lake, "split", "mean_fp64_flops") == near(0.9 * FP64)


def test_each_card_has_its_own_peaks(lake):
    cards = rows(lake, "two", "fct_job_gpu_roofline")
    assert tuple(card["mean_fp64_flops"] for card in cards) == near(0.5 * FP64, 0.5 * 34e12)
    assert figures(lake, "two", "mean_fp64_flops") == near((FP64 + 34e12) / 4)
    assert figures(lake, "two", "gpu_model") == ("mixed",)
    [streaming] = rows(lake, "streaming", "fct_job_gpu_roofline")
    assert pick(streaming, "mean_power_watts", "dram_bytes_per_second") == near(
        250, 0.9 * BANDWIDTH
    )


def test_peaks_and_jobs_can_come_after_the_samples_have_gone(site):
    add_samples(site, "gpu_samples", card("g1", BUSY, end=2 * HOUR, model="Acme X1"))
    heatmap = "select sum(sample_count) from rpt_roofline_heatmap where from_flops > 0"
    assert site.add(dump(ran(1, 0, HOUR))).values(heatmap) == [(None,)]
    shutil.rmtree(site.lake.raw / "gpu_samples")
    with (site.lake.root / CONFIG_NAME).open("a") as config:
        config.write('[gpu_models."Acme X1"]\nfp64_tflops = 10\nbandwidth_gb_per_second = 1000\n')
    site.lake = Lake.open(site.lake.root)
    site.add(dump(ran(2, HOUR, 2 * HOUR)))
    found = site.rows("from fct_job_roofline order by job_key")
    assert [pick(row, *PAPERS, "is_exact") for row in found] == [
        (1, 5e12, 20, 0, True),
        (1, 5e12, 20, 0, False),
    ]
    assert site.values(heatmap) == [(240,)]


def test_a_real_h100s_matrix_product_gives_its_measured_rate(new_site, shared):
    folder = shared / "samples" / "dcgm_ground_truth"
    measured = float(
        re.search(r"tflops=(\S+)", (folder / "h100-dgemm.measured.txt").read_text())[1]
    )
    recorded = list(csv.DictReader((folder / "h100-dgemm.csv").read_text().splitlines()))
    first = int(datetime.fromisoformat(recorded[0]["timestamp"]).timestamp()) - START
    site = new_site(settings='[[tensor_precisions]]\nprecision = "fp64"\n')
    activities = "".join(f'{n}_active = "{n}_active_ratio"\n' for n in ("tensor", "dram", "fp64"))
    mapping = site.write(
        f'[columns]\n{activities}sm_clock_mhz = "sm_clock_mhz"\n'
        'gpu_util_pct = "gpu_utilization_ratio %"\n'
    )
    site.add(folder / "h100-dgemm.csv", node="g1", gpu_model=H100, mapping=load_mapping(mapping))
    row = site.add(dump(ran(1, first, first + len(recorded) + 1))).row("from fct_job_roofline")
    assert row["tensor_scaled_flops"] == pytest.approx(measured * 1e12, rel=0.03)
    assert pick(row, "mean_fp64_flops", "bound_by", "clock_scaled_ratio") == (0, "compute", 1)
