"""Finds the jobs whose end a window will never bring.

A job that was running in one window is in the next, running or ended. It is in neither if its
end reached the database late, or was set by `sacctmgr show runawayjobs`, which dates it back.
Nor is a job that was held while it waited, so that is asked for until it is released or cancelled.
An end in the future is no end yet: whoever mends it dates it back too.
"""

import duckdb

from joblake.build.sources import part_literal
from joblake.lake.commits import read_commits
from joblake.lake.layout import Lake

# The next pull asks for a vanished job, so this need only outlast a few that were cut off.
_RECENT_PULL_COUNT = 12


def vanished_job_ids(lake: Lake, source_name: str, now: int) -> list[int]:
    """Raw ids that an earlier pull saw unfinished, and that the newest window does not have."""
    pulled = [
        (file.pull, file.file_id, commit)
        for commit in read_commits(lake)
        for file in commit.files
        if file.pull and file.pull.source == source_name and file.format == "sacct"
        # Not those made while the clock was ahead.
        if file.pull.asked_at <= now
    ]
    ends = sorted(pull.end for pull, _, _ in pulled if pull.end)
    if not ends:
        return []
    newest_at = max(pull.asked_at for pull, _, _ in pulled if pull.end == ends[-1])
    # A long backfill must not push the last routine pulls out of sight.
    minutes = sorted({pull.asked_at // 60 for pull, _, _ in pulled if not pull.is_backfill})
    oldest_at = min(minutes[-_RECENT_PULL_COUNT:], default=newest_at // 60) * 60
    recent = [found for found in pulled if found[0].asked_at >= oldest_at]
    paths = {part_literal(lake, c, "slurm_jobs") for _, _, c in recent if "slurm_jobs" in c.parts}
    if not paths:
        return []
    query = f"""
        select distinct job_id_raw
        from read_parquet([{", ".join(paths)}], union_by_name = true, hive_partitioning = false)
        where file_id in $recent and not contains(job_id, '[')
        group by job_id_raw, submitted_at
        having count(*) filter (epoch(ended_at) <= $now) = 0 and not bool_or(file_id in $newest)
        order by job_id_raw
    """
    newest = [
        file_id for pull, file_id, _ in recent if (pull.end, pull.asked_at) == (ends[-1], newest_at)
    ]
    with duckdb.connect(config={"autoinstall_known_extensions": False}) as connection:
        parameters = {"recent": [file_id for _, file_id, _ in recent], "newest": newest, "now": now}
        return [raw_id for (raw_id,) in connection.execute(query, parameters).fetchall()]
