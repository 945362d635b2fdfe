"""The rollups take a card's load from one producer. To be called idle, it must be so in all."""

from joblake.rollups.session import Session

_ANY = "select 1 from series group by device_id having min(producer_id) < max(producer_id) limit 1"
_RAISE_PEAKS = """
    update temp.loads set peak_load = seen.peak_load
    from (
        select
            claims.job_key, claims.node_name, devices.device_name,
            sampled_us // (getvariable('bin_seconds') * 1000000) as bin,
            least(round(max(activity) * 1000000), 1000000) as peak_load
        from (
            select
                device_id, sampled_us,
                greatest(unpack(columns('^(gpu_utilization|gr_engine_active|sm_active)_ratio$')))
                    as activity
            from tagged
            where activity > 0
        ) as busy
        inner join claims using (device_id)
        inner join devices using (device_id)
        where sampled_us >= from_second * 1000000 and sampled_us < to_second * 1000000
        group by all
    ) as seen
    where
        loads.scope = 'gpu' and loads.peak_load < seen.peak_load
        and loads.job_key = seen.job_key and loads.node_name = seen.node_name
        and loads.device_name = seen.device_name and loads.bin = seen.bin
"""


def heed_every_producer(session: Session, since: int, until: int) -> None:
    """Of the cards' samples that have just been added to `loads`."""
    if session.connection.execute(_ANY).fetchall():
        session.set(chunk_start=since, chunk_end=until)
        session.connection.execute(_RAISE_PEAKS)
