"""The part of a job's report that comes from its nodes' NICs."""

import duckdb

from joblake.formatting import counted, decimal_amount, duration, percent
from joblake.lake.query import Row, fetch
from joblake.reports.blocks import Block, Facts, Table

_SOURCES = {
    "octets": "",
    "packet_sizes": ", estimated from packet sizes",
    "assumed_8192": ", assuming 8,192 bytes a packet",
}
_FINDINGS = {
    "little_pause": "none to speak of",
    "neighbours_pause": "from the switch, since its neighbours paused at the same time",
    "neighbours_quiet": "from the job, since its neighbours did not pause with it",
    "some_neighbours_pause": "origin undetermined: only some of its neighbours paused with it",
    "shared_node": "origin undetermined: other jobs ran on the nodes that paused",
    "no_neighbours": "origin undetermined: no other node on its switch has counters",
    "no_topology": "origin undetermined: its switches are unknown; ingest topology.conf",
    "no_pause_counters": "undetermined: there is no pause time for its NICs",
    "little_coverage": "undetermined: pause counters cover under half of its run",
    "too_short": "undetermined: it paused, but only at the edges of its run",
}
_SHOWN_COUNT = 4


def network_blocks(marts: duckdb.DuckDBPyConnection, job_key: str) -> list[Block]:
    for job in fetch(marts, "select * from fct_job_network where job_key = $key", key=job_key):
        facts = [
            ("Network", _traffic(job)),
            ("NIC balance", _balance(job)),
            ("Packets", _sizes(marts, job_key)),
            ("Congestion", _congestion(job)),
            ("Paused on", _switches(marts, job_key) if job["congestion_origin"] != "none" else ""),
        ]
        return [Facts(facts), _nics(marts, job)]
    return []


def _traffic(job: Row) -> str:
    text = counted(job["nic_count"], f"{job['nic_kind']} NIC")
    if job["throughput_source"]:
        text += (
            f": sent {decimal_amount(job['sent_bytes_per_second'], 'B/s')}, received "
            f"{decimal_amount(job['received_bytes_per_second'], 'B/s')}"
            f"{_SOURCES[job['throughput_source']]}"
        )
    text += f"; counters cover {percent(job['coverage_ratio'])}"
    return f"{text}; other jobs' traffic is included" if job["is_shared"] else text


def _balance(job: Row) -> str:
    if job["imbalance_ratio"] is None:
        return ""
    return f"the mean NIC carried {percent(1 - job['imbalance_ratio'])} of what the busiest did"


def _sizes(marts: duckdb.DuckDBPyConnection, job_key: str) -> str:
    query = f"""
        select * from fct_job_packet_sizes where job_key = $key and packet_ratio >= 0.01
        order by packet_ratio desc, from_bytes limit {_SHOWN_COUNT}
    """
    return ", ".join(map(_size_class, fetch(marts, query, key=job_key)))


def _size_class(found: Row) -> str:
    least, most = found["from_bytes"], found["to_bytes"]
    span = f"{least}+" if most is None else f"{least}" if most == least else f"{least}-{most}"
    return f"{percent(found['packet_ratio'])} of {span} B"


def _congestion(job: Row) -> str:
    text = _FINDINGS[job["congestion_finding"]]
    if job["congestion_origin"] != "none" and job["held_back_ratio"]:
        text = f"held back for {percent(job['held_back_ratio'])} of the time; {text}"
    return text


def _switches(marts: duckdb.DuckDBPyConnection, job_key: str) -> str:
    query = f"""
        select switch_kind, switch_name, sum(minute_count)::bigint as minutes,
            coalesce(sum(minute_count) filter (origin = 'switch'), 0)::bigint as together
        from fct_job_congestion where job_key = $key and switch_name is not null
        group by all order by together desc, minutes desc, switch_name limit {_SHOWN_COUNT}
    """
    found = fetch(marts, query, key=job_key)
    text = ", ".join(
        f"{each['switch_kind']} {each['switch_name']} in {counted(each['minutes'], 'minute')} "
        f"({each['together']:,} with its neighbours)"
        for each in found
    )
    is_rough = any(each["switch_kind"] != "switch" for each in found)
    return text + "; the switch itself is unknown" * is_rough


def _nics(marts: duckdb.DuckDBPyConnection, job: Row) -> Table:
    query = """
        select * from fct_job_nics where job_key = $key and nic_kind = $kind
        order by node_name, device_name
    """
    nics = fetch(marts, query, key=job["job_key"], kind=job["nic_kind"])
    rows = [_cells(f"{nic['node_name']}:{nic['device_name']}", nic, job) for nic in nics]
    if len(nics) > 1:
        rows.insert(0, _cells("all", job, job))
    headings = ("NIC", "Packets sent", "Received", "Total", "Share", "Bytes", "Link use", "Paused")
    return Table(headings, rows, len(headings) - 1)


def _cells(name: str, nic: Row, job: Row) -> list[str]:
    counts = (nic[f"{which}_packet_count"] for which in ("sent", "received", "total"))
    total, whole = nic["total_packet_count"], job["total_packet_count"]
    pauses = [nic[f"{way}_pause_seconds"] for way in ("sent", "received")]
    known = [seconds for seconds in pauses if seconds is not None]
    return [
        name,
        *("" if count is None else f"{count:,}" for count in counts),
        percent(total / whole) if total is not None and whole else "",
        "" if nic["total_bytes"] is None else decimal_amount(nic["total_bytes"], "B"),
        "" if nic["utilization_ratio"] is None else percent(nic["utilization_ratio"]),
        duration(max(known)) if known else "",
    ]
