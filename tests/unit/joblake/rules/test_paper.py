"""The example of the HPC TaskMaster paper, Tables 6 to 9, under the shipped rules.

The paper gives indicators, so each load here is one minus its indicator. Its prose lists other sets
than its rules give, and its Table 9 marks inference 4 for task 2 against Table 8's values.
"""

import pytest

from joblake.rules import queries
from joblake.rules.loading import load_rules
from tests.unit.joblake.rules.facts import Judged, rules_from

NUMBERS = {
    "uneven_allocation": 1,
    "gromacs_few_cores": 2,
    "inefficient_jupyter": 3,
    "inefficient_gpus": 4,
    "inefficient_cpus": 5,
}
BOTH = {"state": "COMPLETED", "node_count": 1, "is_uneven": False, "applications": ["GROMACS"]}
TASKS = [
    BOTH
    | {"job_key": "1", "node_types": ["type_a"], "cpu_count": 16, "gpu_count": 2}
    | {"elapsed_seconds": 552, "cpu_load_ratio": 1 - 0.699, "gpu_load_ratio": 1 - 0.849}
    | {"gpu_load_by_gpu": {"gpu3": 1 - 0.853, "gpu4": 1 - 0.846}}
    | {"gpu_memory_ratio": 1 - 0.778, "gpu_memory_by_gpu": {"gpu3": 1 - 0.779, "gpu4": 1 - 0.778}}
    # Table 7 leaves out the cores between the first and the last.
    | {
        "cpu_load_by_core": {
            f"cpu{n}": 1 - {1: 0.706, 16: 0.695}.get(n, 0.699) for n in range(1, 17)
        }
    },
    BOTH
    | {"job_key": "2", "node_types": ["type_b"], "cpu_count": 3, "gpu_count": 1}
    | {"elapsed_seconds": 513, "cpu_load_ratio": 1 - 0.007, "gpu_load_ratio": 1 - 0.206}
    | {"gpu_memory_ratio": 1 - 0.127}
    | {"cpu_load_by_core": {"cpu1": 1 - 0.011, "cpu2": 1 - 0.006, "cpu3": 1 - 0.004}},
]
EVERY_DEVICE = """
inferences:
  inefficient_gpus: {when: {elapsed_seconds: {min: "0:05:00"}, gpu_low_load: {all: gpus, min: 0.5}}}
  inefficient_cpus: {when: {elapsed_seconds: {max: 1:30:00}, cpu_low_load: {all: cores, min: 0.5}}}
"""


@pytest.mark.parametrize("changes", ["", EVERY_DEVICE], ids=["overall", "by device"])
def test_task_1_matches_2_4_and_5_and_task_2_matches_2(tmp_path, changes):
    judged = Judged(rules_from(tmp_path, changes), TASKS)
    shown = {
        task: [(NUMBERS[row["inference"]], row["priority"], row["is_top"]) for row in rows]
        for task, rows in judged.matches().items()
    }
    assert shown == {"1": [(2, 5, True), (4, 10, False), (5, 11, False)], "2": [(2, 5, True)]}
    assert None not in [found[name] for found in judged.verdicts().values() for name in NUMBERS]


def test_the_indicators_are_those_of_tables_7_and_8():
    rows = Judged(load_rules([]), TASKS).rows(queries.indicators)
    found = {(row["job_key"], row["indicator"]): row for row in rows}
    assert found["1", "gpu_low_load"]["by_gpu"] == {"gpu3": 0.853, "gpu4": 0.846}
    assert found["1", "gpu_memory_low_use"]["by_gpu"] == {"gpu3": 0.779, "gpu4": 0.778}
    assert found["1", "cpu_low_load"]["indicator_ratio"] == 0.699
    assert found["1", "core_low_load"]["indicator_ratio"] == 0.706
    assert found["2", "cpu_low_load"]["by_core"] == {"cpu1": 0.011, "cpu2": 0.006, "cpu3": 0.004}
    assert found["2", "cpu_good_load"]["indicator_ratio"] == 0.993


def test_all_of_tables_4_and_5_ship():
    rules = load_rules([])
    assert (len(rules.tags), len(rules.indicators)) == (20, 19)
