"""Where VictoriaMetrics answers otherwise than Prometheus. test_pulls.py runs on it too."""

import pytest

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


@pytest.mark.parametrize(
    "limit",
    [
        # It finds this out while it answers, and puts the error after a 200 and a "success".
        "-search.maxSamplesPerSeries=2000",
        # This bounds the list of hosts too. The default of 300,000 is 300 nodes of 128 cores.
        "-search.maxUniqueTimeseries=20",
        "-search.maxExportSeries=20",
    ],
)
def test_it_is_asked_for_less_at_each_of_its_limits(tmp_path, limit):
    with servers.VictoriaMetrics(tmp_path, limit) as server:
        server.write(planted.prometheus_samples())
        lake = lake_with(tmp_path, entry("prometheus", server.url))
        assert pull_until(lake, START + HOUR) == []
        # By now the first hour is counted again.
        assert pull_until(lake, planted.END) == []
    assert_has_all(lake, "prometheus")


def test_samples_written_late_are_caught(tmp_path):
    def sample(host, minute):
        return "node_memory_MemTotal_bytes", {"instance": host}, (START + 60 * minute) * 1000, 1

    with servers.VictoriaMetrics(tmp_path) as server:
        server.write([sample("a", 10), sample("a", 70)])
        lake = lake_with(tmp_path, entry("prometheus", server.url))
        assert pull_until(lake, START + 2 * HOUR) == []
        server.write([sample("b", 0)])
        assert pull_until(lake, START + 6 * HOUR) == []
    columns = f"node, (epoch(sampled_at) - {START}) / 60"
    assert raw(lake, "memory_samples", columns) == [("a", 10), ("a", 10), ("a", 70), ("b", 0)]
