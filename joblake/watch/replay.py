"""The passes that a watch would have made, from the rollups. None sees a later sample."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from itertools import groupby
from pathlib import Path

import pyarrow as pa

from joblake.config.actions import WatchSettings
from joblake.lake.layout import Lake
from joblake.rollups.day import DAY_SECONDS
from joblake.rollups.session import Session
from joblake.rollups.store import Store
from joblake.rules.evaluator import Evaluator
from joblake.rules.model import CANCEL
from joblake.watch.findings import Finding, judge, sample_tables
from joblake.watch.policy import Act, Key, Ledger, Notice, decide

_OUTCOMES = pa.schema(
    {"job_key": pa.string(), "inference": pa.string()}
    | {"warned_second": pa.int64(), "cancelled_second": pa.int64(), "has_recovered": pa.bool_()}
)
_FOLLOWED = "bool_or(verdict) over (partition by job_key) or job_key in (from followed)"


@dataclass
class Replay:
    """Takes every warning as delivered at once, and cancelling as switched on."""

    settings: WatchSettings
    ledger: Ledger = field(default_factory=Ledger)
    first_warned_at: dict[Key, int] = field(default_factory=dict)
    cancelled_at: dict[Key, int] = field(default_factory=dict)
    cancelled_jobs: set[str] = field(default_factory=set)
    recovered: set[Key] = field(default_factory=set)
    # By job, why it could only be warned.
    obstacles: dict[str, str] = field(default_factory=dict)
    day_count: int = 0
    halted_pass_count: int = 0

    def make_pass(self, findings: list[Finding], now: int) -> None:
        gone = [one for one in findings if one.job["job_key"] in self.cancelled_jobs]
        self.recovered |= {one.key for one in gone if one.verdict is False}
        # The cancelled would no longer have been there to count towards a halt.
        sampled = Counter(_group(one) for one in gone if one.is_sampled)
        matched = Counter(_group(one) for one in gone if one.is_sampled and one.verdict)
        present = (
            replace(
                one,
                sampled_count=one.sampled_count - sampled[_group(one)],
                matched_count=one.matched_count - matched[_group(one)],
            )
            if gone
            else one
            for one in findings
            if one.job["job_key"] not in self.cancelled_jobs
        )
        steps = decide(present, self.ledger, self.settings, now)
        self.halted_pass_count += any(step.act is Act.HALT for step in steps)
        for step in steps:
            key, moment = step.finding.key, step.finding.moment
            if step.act in (Act.WARN, Act.GIVE_NOTICE):
                deadline = now + self.settings.seconds("grace")
                self.ledger.warn(
                    key, Notice(now, None if step.act is Act.WARN else deadline, moment)
                )
                self.first_warned_at.setdefault(key, now)
                if step.act is Act.WARN and step.finding.inference.action == CANCEL:
                    self.obstacles[key[0]] = step.reason
            elif step.act is Act.CONFIRM:
                self.ledger.notices[key].confirmed_until = moment
            elif step.act is Act.WITHDRAW:
                del self.ledger.notices[key]
            elif step.act is Act.CANCEL:
                self.cancelled_at[key] = now
                self.cancelled_jobs.add(key[0])

    def outcomes(self) -> pa.Table:
        rows = (
            (*key, at, self.cancelled_at.get(key), key in self.recovered)
            for key, at in self.first_warned_at.items()
        )
        named = [dict(zip(_OUTCOMES.names, row, strict=True)) for row in rows]
        return pa.Table.from_pylist(named, _OUTCOMES)


def _group(finding: Finding) -> tuple[str, str]:
    return finding.job["cluster"], finding.inference.name


def _days(
    session: Session, lake: Lake, evaluator: Evaluator, replay: Replay
) -> Iterator[list[Finding]]:
    """Every watched rule is replayed, since they share the cap and end each other's jobs."""
    watched, store = evaluator.rules.watched, Store(lake.root)
    loads: dict[int, list[Path]] = {}
    for table in sample_tables(evaluator.rules):
        for day, rollup in store.read(table).items():
            start = int(datetime.fromisoformat(day).replace(tzinfo=UTC).timestamp())
            loads.setdefault(start, []).extend(rollup.paths("loads"))
    session.set(pass_seconds=replay.settings.seconds("every"), wants_evidence=False)
    session.table(
        "past_jobs",
        """
        select
            *, epoch(started_at)::bigint as start_second,
            start_second + elapsed_seconds + coalesce(suspended_seconds, 0) as end_second
        from fct_jobs inner join fct_job_shapes using (job_key)
        where start_second between getvariable('first_second') and getvariable('last_second')
        """,
    )
    reach = replay.settings.seconds("long_window") + DAY_SECONDS
    for start in sorted(day for day in loads if loads[day]):
        is_that_day = f"start_second < {start + DAY_SECONDS} and end_second > {start}"
        session.table("jobs", f"from past_jobs where {is_that_day}")
        if not session.connection.execute("from jobs limit 1").fetchall():
            continue
        session.set(day_start=start)
        session.view_of("loads", (p for at in loads if 0 <= start - at <= reach for p in loads[at]))
        session.table("moments", session.query("past_moments"))
        followed = [job_key for job_key, _ in replay.first_warned_at]
        session.connection.register(
            "followed", pa.table([pa.array(followed, pa.string())], ["job_key"])
        )
        yield list(judge(session, evaluator, watched, _FOLLOWED))


def replayed(session: Session, lake: Lake, evaluator: Evaluator) -> Replay:
    """Of the jobs that started between the session's first_second and last_second."""
    replay = Replay(lake.config.watch.model_copy(update={"cancel": True}))
    for findings in _days(session, lake, evaluator, replay):
        replay.day_count += 1
        findings.sort(key=lambda finding: finding.passed_at)
        for now, own in groupby(findings, lambda finding: finding.passed_at):
            replay.make_pass(list(own), now)
    return replay
