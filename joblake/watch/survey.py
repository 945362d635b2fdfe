"""Judges the jobs that are running now. It only reads the lake, and keeps no writer waiting.

Slurm's answers stand in for the raw tables, and dbt's compiled models make jobs and holdings of
them. The rollups' queries then tie the lake's latest samples to those.
"""

import tempfile
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import pyarrow as pa

from joblake.build.compiled import Compiled
from joblake.build.sources import create_raw_views, create_settings
from joblake.config.slurm import SlurmSource
from joblake.lake.commits import Commit, read_commits
from joblake.lake.layout import Lake
from joblake.pulls.slurm import connect
from joblake.rollups.day import (
    BIN_SECONDS,
    DAY_SECONDS,
    GPUS,
    LOOK_BACK_SECONDS,
    Day,
    add_recent_loads,
)
from joblake.rollups.session import Session
from joblake.rules.evaluator import Evaluator
from joblake.rules.model import CANCEL
from joblake.watch import gaps
from joblake.watch.findings import Finding, judge, sample_tables
from joblake.watch.producers import heed_every_producer
from joblake.watch.workspace import workspace
from joblake_collectors.core.failures import SourceError
from joblake_collectors.core.reading import ReadOptions, UnreadableFileError
from joblake_collectors.core.registry import READERS
from joblake_collectors.core.streams import Source

_LIVE_TABLES = ("slurm_jobs", "slurm_placements", "slurm_nodes")
# Each divides the rollups' five minutes.
_BIN_CHOICES = (2, 5, 10, 30, 60, BIN_SECONDS)
_BINS_IN_A_WINDOW = 12
_JOBS = """
    select *, epoch(started_at)::bigint as start_second
    from fct_jobs inner join int_job_shapes using (job_key)
    -- The database can hold a job as running that the controller has long forgotten.
    where state = 'RUNNING' and job_key in (select job_key from int_job_nodes)
"""
_WITH_COMMENTS = f"""
    select * exclude (comment) replace (comment as user_comment)
    from ({_JOBS}) inner join comments using (cluster, job_id_raw)
"""
_COMMENTS = pa.schema({"cluster": pa.string(), "job_id_raw": pa.int64(), "comment": pa.string()})
# dbt finds namesakes by their jobs, and here it sees only those of this moment.
_HOLDINGS = """
    select * replace (
        has_namesake or not getvariable('has_every_cluster') or exists (
            from int_node_periods as other
            where other.cluster <> own.cluster and lower(other.node_name) = lower(own.node_name)
        ) as has_namesake
    )
    from int_node_allocations_checked as own
"""


@dataclass(frozen=True)
class Survey:
    now: int
    running_count: int
    findings: list[Finding]
    failures: list[str]

    @property
    def blind_spots(self) -> list[tuple[str, str]]:
        """Each with any advice. Doubts count before a job matches, so that staff learn of them."""
        judged = [one for one in self.findings if not one.exemption]
        doubts = (
            (one.job["job_key"], one.standing_doubt)
            for one in judged
            if one.is_sampled and one.inference.action == CANCEL
        )
        return [
            *gaps.tally("cannot be judged", ((one.job["job_key"], one.gap) for one in judged)),
            *gaps.tally("could only be warned", doubts),
        ]


def survey(lake: Lake, evaluator: Evaluator, now: int) -> Survey:
    """A cluster that does not answer is a failure, and none of its jobs is judged."""
    compiled, watched = Compiled(lake), evaluator.rules.watched
    needs_comments = any(fact.name == "user_comment" for fact in evaluator.rules.watched_facts)
    answers, comments, failures = [], [], []
    for source in lake.config.slurm:
        try:
            comments += _ask_for_comments(lake, source) if needs_comments else []
            answers += _ask(lake, source, now)
        except (SourceError, UnreadableFileError) as error:
            failures.append(f"{source.name}: {error} None of its jobs was judged.")
    watch = lake.config.watch
    since = now - watch.seconds("long_window") - watch.seconds("max_sample_age")
    since -= since % BIN_SECONDS
    days = range(since - since % DAY_SECONDS, now + 1, DAY_SECONDS)
    with lake.readers.joined(), workspace(lake) as session:
        commits = read_commits(lake)
        _create_sources(session, lake, commits, answers, now, days)
        compiled.build(session.connection)
        finest = watch.seconds("short_window") / _BINS_IN_A_WINDOW
        session.set(bin_seconds=max(n for n in _BIN_CHOICES if n <= max(finest, _BIN_CHOICES[0])))
        session.set(now=now, wants_evidence=True, has_every_cluster=not failures)
        session.connection.register("comments", pa.Table.from_pylist(comments, _COMMENTS))
        session.table("jobs", _WITH_COMMENTS if needs_comments else _JOBS)
        session.table("loads", session.query("no_loads"))
        for start in days:
            session.table("holdings", f"{_HOLDINGS} where day_start = {start}")
            for table in sample_tables(evaluator.rules):
                if day := _samples(lake, commits, table, start, since):
                    until = min(now + 1, start + DAY_SECONDS)
                    add_recent_loads(session, day, max(since, start), until)
                    if table == GPUS:
                        heed_every_producer(session, max(since, start), until)
        session.table("moments", session.query("live_moments"))
        [(running_count,)] = session.connection.execute("select count(*) from jobs").fetchall()
        return Survey(now, running_count, list(judge(session, evaluator, watched)), failures)


def _ask(lake: Lake, source: SlurmSource, now: int) -> list[tuple[str, pa.Table]]:
    """Rows of raw tables. They pass no gate: `sacct` and `scontrol` must agree on a job instead."""
    slurm = connect(lake, source)
    slurm.check_access()
    observed_at = datetime.fromtimestamp(now, UTC)
    options = ReadOptions(lake.config.timezone, source.cluster, observed_at=observed_at)
    questions = {
        "scontrol-nodes": slurm.nodes,
        "scontrol-jobs": slurm.running_jobs,
        "sacct": slurm.unfinished_jobs,
    }
    rows = []
    for format, ask in questions.items():
        with tempfile.NamedTemporaryFile() as answer:
            ask(Path(answer.name))
            for chunk in READERS[format].read(Source(Path(answer.name)), options):
                for name in chunk.tables.keys() & set(_LIVE_TABLES):
                    table = chunk.tables[name].drop_columns("record_text")
                    file_ids = pa.repeat(f"{source.name} {format}", len(table))
                    rows.append((name, table.add_column(0, "file_id", file_ids)))
    return rows


def _ask_for_comments(lake: Lake, source: SlurmSource) -> list[dict[str, Any]]:
    return [
        {"cluster": source.cluster, "job_id_raw": raw_id, "comment": comment}
        for raw_id, comment in connect(lake, source).running_comments().items()
    ]


def _create_sources(
    session: Session,
    lake: Lake,
    commits: Sequence[Commit],
    answers: list[tuple[str, pa.Table]],
    now: int,
    days: range,
) -> None:
    connection, live = session.connection, defaultdict(list)
    for name, table in answers:
        live[name].append(table)
    starts = [
        at for table in live["slurm_placements"] for at in table["job_started_at"].to_pylist()
    ]
    oldest = min((at.timestamp() for at in starts if at), default=now) - LOOK_BACK_SECONDS
    with_prologs = [
        commit
        for commit in commits
        if "node_cards" in commit.parts
        and datetime.fromisoformat(commit.committed_at).timestamp() >= oldest
    ]
    create_settings(connection, lake)
    create_raw_views(connection, lake, with_prologs, only=["node_cards"])
    connection.execute("create table raw.sample_days as select unnest(?) as day_start", [[*days]])
    for name in (name for name in _LIVE_TABLES if live[name]):
        connection.register("answer", pa.concat_tables(live[name]))
        connection.execute(f"insert into raw.empty_{name} by name from answer")
        connection.execute(
            "insert into raw.files by name "
            "select distinct file_id, to_timestamp(?) as observed_at, "
            "observed_at as committed_at, true as is_pulled, false as has_quarantined from answer",
            [now],
        )
        connection.unregister("answer")


def _samples(
    lake: Lake, commits: Sequence[Commit], table: str, start: int, since: int
) -> Day | None:
    def parts(day_start: int) -> list[dict[str, Any]]:
        key = f"{table}/{datetime.fromtimestamp(day_start, UTC).date()}"
        found = (commit.parts[key] for commit in commits if key in commit.parts)
        return [part for part in found if part["last_at"] >= max(since, start) - LOOK_BACK_SECONDS]

    own, earlier = parts(start), parts(start - DAY_SECONDS)
    row_count = sum(
        part["row_count"]
        * min((part["last_at"] - since + 1) / (part["last_at"] - part["first_at"] + 1), 1)
        for part in own
    )
    own_paths, earlier_paths = ([lake.root / part["path"] for part in p] for p in (own, earlier))
    return Day(table, start, own_paths, earlier_paths, max(round(row_count), 0)) if own else None
