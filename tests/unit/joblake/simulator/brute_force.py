"""A scheduler written for plainness, which shares no code with the simulator."""

import math
from dataclasses import dataclass
from fractions import Fraction


@dataclass(eq=False)
class Job:
    submit: int
    run: int
    estimate: int
    needs: tuple[int, int, int]
    user: int = 0
    name: int = 0
    stem: int = 0
    has_request: bool = True
    is_ml: bool = False
    start: int | None = None
    prediction: int | None = None


class BruteForce:
    def __init__(self, jobs, capacity, scheduler):
        self.jobs, self.capacity, self.scheduler = jobs, capacity, scheduler
        self.order = {job: at for at, job in enumerate(jobs)}
        self.now = -1

    def run(self):
        while any(job.start is None for job in self.jobs):
            ends = [job.start + job.run for job in self.started()]
            self.now = min(t for t in ends + [job.submit for job in self.jobs] if t > self.now)
            for job in self.jobs:
                if job.submit == self.now:
                    job.prediction = self.predicted(job)
            self.make_pass()
        return [job.start for job in self.jobs]

    def started(self):
        return [job for job in self.jobs if job.start is not None]

    def size(self, job):
        return max(job.needs[1] if self.capacity[1] else job.needs[0], 1)

    def predicted(self, job):
        if self.scheduler.predictor != "history":
            return job.run if self.scheduler.predictor == "perfect" else job.estimate
        ended = [other for other in self.started() if other.start + other.run <= self.now]
        for trait in (
            lambda j: (j.user, j.name, self.size(j)),
            lambda j: (j.user, j.stem),
            lambda j: j.user,
            lambda j: None,
        ):
            if runs := [other.run for other in ended if trait(other) == trait(job)]:
                return min(sum(runs) // len(runs), job.estimate if job.has_request else math.inf)
        return job.estimate if job.has_request else 0

    def usage(self, user):
        half_life = self.scheduler.half_life_days * 86_400

        def weight(moment):
            return 0.5 ** ((self.now - min(moment, self.now)) / half_life)

        own = (job for job in self.started() if job.user == user)
        total = sum(self.size(j) * (weight(j.start + j.run) - weight(j.start)) for j in own)
        return round(total * half_life / math.log(2))

    def rank(self, job):
        policy = (job.is_ml and self.scheduler.ml_policy) or self.scheduler.policy
        wait, size = self.now - job.submit, self.size(job)
        score = {
            "fcfs": lambda: job.submit,
            "largest": lambda: -size,
            "qssf": lambda: job.prediction,
            "qssf-area": lambda: job.prediction * size,
            "wfp3": lambda: -(Fraction(wait, job.estimate) ** 3) * size,
            "unicef": lambda: -wait / job.estimate / math.log2(max(size, 2)),
            "fair-share": lambda: self.usage(job.user),
        }[policy]()
        return score, self.order[job]

    def free(self, at=None):
        """Now, or as the scheduler expects it to be at a later time."""
        running = [job for job in self.started() if job.start + job.run > self.now]
        held = [job.needs for job in running if at is None or job.start + job.estimate > at]
        return [total - sum(n[part] for n in held) for part, total in enumerate(self.capacity)]

    def first(self, waiting):
        is_apart = self.scheduler.ml_policy not in (None, self.scheduler.policy)
        choices = {is_apart and job.is_ml: job for job in reversed(waiting)}
        return min(choices.values(), key=self.order.get, default=None)

    def make_pass(self):
        waiting = [job for job in self.jobs if job.start is None and job.submit <= self.now]
        waiting.sort(key=self.rank)
        while (head := self.first(waiting)) and within(head.needs, self.free()):
            head.start = self.now
            waiting.remove(head)
        if head and self.scheduler.backfill == "easy":
            self.backfill(head, waiting)

    def backfill(self, head, waiting):
        dues = sorted(job.start + job.estimate for job in self.started())
        shadow = next(at for at in dues if at > self.now and within(head.needs, self.free(at)))
        while True:
            free = self.free()
            extra = [have - need for have, need in zip(self.free(shadow), head.needs, strict=True)]
            harmless = [
                job
                for job in waiting
                if within(job.needs, free)
                and (self.now + job.estimate <= shadow or within(job.needs, extra))
            ]
            if not (job := self.first(harmless)):
                return
            job.start = self.now
            waiting.remove(job)


def within(needs, free):
    return all(need <= have for need, have in zip(needs, free, strict=True))
