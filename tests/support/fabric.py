"""Synthetic Cassini counters of nodes on one switch, with noise and a planted cause of pauses."""

import random
from collections.abc import Callable

from tests.support.samples import ran, sample

RUN = (600, 4200)
_END = 4800

# For each: whether the job's own nodes pause, and whether its neighbours do, in each third of
# the run; and the origin that is then right.
SCENARIOS = {
    "job": ("-x-", "---", "job"),
    "switch": ("-x-", "-x-", "switch"),
    # The job causes a short spell, and the switch one that is twice as long.
    "both": ("xxx", "-xx", "switch"),
    "quiet": ("---", "---", "none"),
    "no_neighbours": ("-x-", None, "undetermined"),
    "another_time": ("x--", "--x", "job"),
    "reset": ("---", "---", "none"),
    "reset_in_pause": ("-x-", "-x-", "switch"),
    "one_noisy_neighbour": ("-x-", "---", "job"),
}


def counters(node, device, pause_at: Callable[[float], float], chance, step=30, reset_at=None):
    """Samplers are out of step, miss samples, and see small pauses and rare spikes at all times."""
    rows, cycles, packets = [], chance.randrange(10**13), chance.randrange(10**11)
    for second in range(chance.randrange(step), _END, step):
        if reset_at and second - step <= reset_at < second:
            cycles = packets = 0
        share = pause_at(second - step / 2) * chance.lognormvariate(0, 0.5)
        share += chance.expovariate(1000) + 0.05 * (chance.random() < 0.005)
        cycles += int(min(share, 1) * step * 1e9)
        packets += chance.randrange(10**6)
        if chance.random() > 0.03:
            counts = {"sent_pause_cycles_class_0": cycles, "sent_packets_class_0": packets}
            rows.append(sample(second, node, device=device, kind="slingshot", **counts))
    return rows


class Scenario:
    def __init__(self, kind, seed, job_id):
        chance, (own, others, self.origin) = random.Random(f"{kind}{seed}"), SCENARIOS[kind]
        self.kind, self.job_id, self.switch = kind, job_id, f"s{job_id}"
        own_count, strength = chance.randint(1, 4), chance.uniform(0.04, 0.4)
        other_count = 0 if others is None else chance.randint(4 if "noisy" in kind else 2, 6)
        nodes = [f"{self.switch}n{number}" for number in range(own_count + other_count)]
        self.topology = f"SwitchName={self.switch} Nodes={','.join(nodes)}\n"
        self.jobs = [ran(job_id, *RUN, ",".join(nodes[:own_count]), node_count=own_count)]
        # Every other neighbour has a job, and the rest are idle.
        self.jobs += [
            ran(job_id + number, 0, _END, node)
            for number, node in enumerate(nodes[own_count::2], 1)
        ]
        self.samples, step = [], chance.choice([20, 30, 60])
        for number, node in enumerate(nodes):
            thirds = own if number < own_count else others
            if "noisy" in kind and node == nodes[-1]:
                thirds = "xxx"
            felt = strength * chance.uniform(0.5, 1.5)
            reset_at = chance.uniform(1900, 2900) if "reset" in kind else None
            pause_at = _in_thirds(thirds, felt)
            self.samples += counters(node, "cxi0", pause_at, chance, step, reset_at)


def _in_thirds(thirds, strength):
    def pause_at(second):
        third = int((second - RUN[0]) * 3 // (RUN[1] - RUN[0]))
        return strength * (0 <= third < 3 and thirds[third] == "x")

    return pause_at
