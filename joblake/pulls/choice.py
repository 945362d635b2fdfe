"""Which of the configured live sources a command or a run means. No name given means all."""

from collections.abc import Sequence

from joblake.config.monitoring import MonitoringSource
from joblake.errors import JoblakeError
from joblake.lake.layout import CONFIG_NAME, Lake

MONITORING_KINDS = ("prometheus", "influxdb")
KINDS = ("slurm", *MONITORING_KINDS)


def chosen_monitors(
    lake: Lake, kind: str | None = None, clusters: Sequence[str] = ()
) -> list[MonitoringSource]:
    sources = [*lake.config.prometheus, *lake.config.influxdb]
    wanted = {name.lower() for name in clusters}
    return [
        source
        for source in sources
        if kind in (None, source.kind) and (not wanted or cluster_of(lake, source) in wanted)
    ]


def configured_clusters(lake: Lake) -> dict[str, set[str]]:
    """By each kind of source that has an entry. A server may be of no cluster, which is ""."""
    found = {"slurm": {source.cluster for source in lake.config.slurm}}
    for kind in MONITORING_KINDS:
        found[kind] = {cluster_of(lake, source) for source in chosen_monitors(lake, kind)}
    return {kind: clusters for kind, clusters in found.items() if clusters}


def backfill_choice(
    lake: Lake, kinds: Sequence[str], clusters: Sequence[str]
) -> dict[str, list[str]]:
    """The kinds of source to pull, each with those of the named clusters that it has."""
    if unknown := [kind for kind in kinds if kind not in KINDS]:
        raise JoblakeError(f'there is no source "{unknown[0]}". Use {", ".join(KINDS)}.')
    found = {k: known for k, known in configured_clusters(lake).items() if k in (kinds or KINDS)}
    if lacking := [kind for kind in kinds if kind not in found] or ([] if found else KINDS):
        sections = " or ".join(f"[[{kind}]]" for kind in lacking)
        raise JoblakeError(f"there is nothing to pull. Add a {sections} to {CONFIG_NAME}.")
    known, wanted = set().union(*found.values()) - {""}, {name.lower() for name in clusters}
    if unknown := [name for name in clusters if name.lower() not in known]:
        raise JoblakeError(
            f"no {' or '.join(f'[[{kind}]]' for kind in found)} entry in {CONFIG_NAME} has the "
            f'cluster "{unknown[0]}". They have: {", ".join(sorted(known)) or "none"}.'
        )
    return {kind: sorted(has & wanted) for kind, has in found.items() if has & wanted or not wanted}


def cluster_of(lake: Lake, source: MonitoringSource) -> str:
    return (source.cluster or lake.config.cluster or "").lower()
