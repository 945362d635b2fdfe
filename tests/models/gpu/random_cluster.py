"""A seeded cluster with shared nodes, and what a sample-by-sample calculation says of its jobs."""

import random
from collections import defaultdict
from dataclasses import dataclass

from tests.support.samples import DAY, node_snapshot, placed, prolog, ran, sample
from tests.support.site import dump

STEP = 120
END = 3 * DAY
CARDS = range(4)
# Each node has another kind of evidence of who held which card.
NODES = ("prolog1", "label1", "index1", "bare1")
NVML_INDEX = {0: 2, 1: 0, 2: 3, 3: 1}


@dataclass(frozen=True)
class Job:
    job_id: int
    start: int
    end: int
    nodes: tuple[str, ...]
    cards: tuple[int, ...]

    def runs_on(self, node, second):
        return node in self.nodes and self.start <= second < self.end


class Cluster:
    def __init__(self, seed):
        self._chance = random.Random(seed)
        self.jobs = list(self._make_jobs())
        # By (job, node, device, metric), the values that are the job's.
        self.truth = defaultdict(list)
        self.samples = defaultdict(list)
        for node in NODES:
            self._sample_node(node)

    def _make_jobs(self):
        chance, free_at = self._chance, {(node, card): 0 for node in NODES for card in CARDS}
        for job_id in range(1, 200):
            nodes = chance.choice([NODES[:2], *((node,) for node in NODES)])
            cards = tuple(sorted(chance.sample(CARDS, chance.choice((1, 1, 2, 4)))))
            held = [(node, card) for node in nodes for card in cards]
            start = max(map(free_at.get, held)) + chance.choice((0, 0, chance.randrange(9000)))
            end = start + chance.randrange(200, chance.choice((900, 9000, 20_000, 2 * DAY)))
            if end < END:
                free_at |= dict.fromkeys(held, end)
                yield Job(job_id, start, end, nodes, cards)

    def files(self, jobs):
        rows = [
            ran(
                job.job_id,
                job.start,
                job.end,
                ",".join(job.nodes),
                *[len(job.cards) * len(job.nodes)] * 2,
                len(job.nodes),
            )
            for job in jobs
        ]
        starts = [
            prolog(job.job_id, job.start, "prolog1", {c: {"uuid": f"GPU-{c}"} for c in job.cards})
            for job in jobs
            if "prolog1" in job.nodes
        ]
        places = [
            placed(job.job_id, job.start, [("index1", job.cards, job.cards)])
            for job in jobs
            if "index1" in job.nodes
        ]
        nodes = "".join(node_snapshot(node, 4, 4) for node in NODES)
        return [text for text in (dump(*rows), "\n".join(starts), "".join(places), nodes) if text]

    def _sample_node(self, node):
        chance = self._chance
        sent, ticks, last = 2**32 - 10**7, {card: [0, 0, 0] for card in CARDS}, None
        outage = chance.randrange(END)
        for second in range(chance.randrange(STEP), END, STEP):
            if outage <= second < outage + 3000:
                continue
            running = [job for job in self.jobs if job.runs_on(node, second)]
            # A rate is a job's only if all of its interval is.
            rated = [job for job in running if last == second - STEP and last >= job.start]
            for card in CARDS:
                owner = next((job for job in running if card in job.cards), None)
                self._sample_card(node, card, second, owner, len(running))
                rises = [chance.randrange(1, 5000) for _ in range(3)]
                ticks[card] = [sum(pair) for pair in zip(ticks[card], rises, strict=True)]
                if node == "index1":
                    modes = ("user_milliseconds", "system_milliseconds", "idle_milliseconds")
                    counters = dict(zip(modes, ticks[card], strict=True))
                    self.samples["cpu_samples"].append(sample(second, node, core=card, **counters))
                    if owner in rated:
                        key = (owner.job_id, node, f"cpu{card}", "cpu_user_ratio")
                        self.truth[key].append(rises[0] / sum(rises))
            rise, used = chance.randrange(10**6), chance.randrange(2**36)
            is_reset = sent > 2 * 10**6 + 2 and sent < 2**31 and chance.random() < 0.02
            sent = rise if is_reset else (sent + rise) % 2**32
            port = {"device": "ib0", "kind": "infiniband"}
            self.samples["nic_samples"].append(sample(second, node, **port, sent_bytes=sent))
            self.samples["memory_samples"].append(sample(second, node, memory_used_bytes=used))
            for job in running:
                self.truth[job.job_id, node, "node", "node_memory_used_bytes"].append(used)
            for job in rated:
                key = (job.job_id, node, "ib0", "infiniband_sent_bytes_per_second")
                self.truth[key].append(rise / STEP)
            last = second

    def _sample_card(self, node, card, second, owner, job_count):
        chance = self._chance
        load = chance.choice((0, chance.randint(1, 100), chance.randint(60, 70))) / 100
        # Only the busiest cards can be told to be those of a node's only job.
        load = max(load, 0.01 * (node == "bare1")) if owner else 0
        values = {"gpu_utilization_ratio": load, "power_watts": round(50 + 300 * load, 3)}
        if node != "bare1" and chance.random() < 0.05:
            values["gpu_utilization_ratio"] = None
        index = NVML_INDEX[card] if node == "prolog1" else card
        identity = {"gpu_index": index}
        if node == "prolog1":
            identity["gpu_uuid"] = f"GPU-{card}"
        if node == "label1" and owner:
            identity["job_id"] = str(owner.job_id)
        host = f"{node.upper()}.example.org:9400"
        self.samples["gpu_samples"].append(sample(second, host, **identity, **values))
        if node == "prolog1" and second % 1200 < STEP:
            # A second producer sees the same card less often, by its index alone.
            rival = {"gpu_index": index, "power_watts": 1.0}
            self.samples["gpu_samples"].append(sample(second + 1, node, "dcgmi", **rival))
        if owner and (node != "bare1" or job_count == 1):
            for metric, value in values.items():
                if value is not None:
                    self.truth[owner.job_id, node, f"gpu{index}", metric].append(value)
