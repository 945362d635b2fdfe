"""Where InfluxDB 3 answers otherwise than InfluxDB 1. Some of test_pulls.py runs on it too."""

import pytest

from joblake.lake.commits import read_commits
from joblake_collectors.telemetry.influx_live import chunks_of
from tests.integration.monitoring import planted
from tests.integration.monitoring.planted import (
    HOUR,
    START,
    assert_has_all,
    entry,
    lake_with,
    pull_until,
    raw,
)
from tests.support import servers


@pytest.mark.parametrize("separator", [b"", b"\n", b"\r\n"])
def test_chunks_are_found_wherever_a_block_ends(separator):
    chunks = [
        b'{"results":[{"series":[{"tags":{"a":"}{","b":"}{\\"results\\":"}}],"partial":true}]}',
        b'{"results":[{"statement_id":0}]}',
        b'{"error":"json: unsupported value: +Inf"}',
    ]
    body = b"".join(chunk + separator for chunk in chunks)
    for size in range(1, len(body) + 1):
        blocks = (body[at : at + size] for at in range(0, len(body), size))
        assert [chunk.strip() for chunk in chunks_of(blocks)] == chunks


@pytest.mark.parametrize(
    ("cut", "said"),
    [
        (lambda body: body[: body.rindex(b'{"results"')], "as partial"),
        (lambda body: body[:-20], "broke off"),
        (lambda body: body[: body.rindex(b'{"results"') + 4], "broke off"),
        (lambda body: b"", "is empty"),
    ],
)
def test_an_answer_that_a_proxy_ends_early_is_not_taken_for_whole(influxdb3, tmp_path, cut, said):
    def spoil(request, body):
        if request.query.startswith("SELECT") and b"n03" in body:
            return 200, cut(body), {}

    with servers.Proxy(influxdb3) as proxy:
        lake = lake_with(tmp_path, entry("influxdb", proxy.url))
        proxy.tamper = spoil
        [failure] = pull_until(lake, START + HOUR)
    assert (said in failure, read_commits(lake)) == (True, []), failure


def test_an_answer_cut_before_its_first_chunk_is_not_taken_for_an_empty_one(influxdb3, tmp_path):
    with servers.Proxy(influxdb3) as proxy:
        lake = lake_with(tmp_path, entry("influxdb", proxy.url))
        proxy.tamper = lambda r, body: (200, b"", {}) if "chunked" in r.parameters else None
        assert pull_until(lake, START + HOUR) == []
    assert_has_all(lake, "influxdb", until=START + HOUR)


@pytest.mark.parametrize(
    "settings",
    [
        {"exclude": {"index": "1"}},
        {"match": {"index": ["0", ""]}},
        {"match_pattern": {"index": "0?"}},
    ],
)
def test_a_measurement_without_a_chosen_tag_has_it_empty(influxdb3, tmp_path, settings):
    lake = lake_with(tmp_path, entry("influxdb", influxdb3.url, window_minutes=1440, **settings))
    assert pull_until(lake, planted.END) == []
    assert raw(lake, "gpu_samples", "distinct gpu_index") == [(0,)]
    assert planted.core_rows(lake) == planted.CORE_ROWS
