from functools import partial
from types import SimpleNamespace

import pytest

from tests.integration.monitoring import planted
from tests.integration.monitoring.influxdb3 import Influx3
from tests.support import servers


@pytest.fixture(scope="session")
def blocks(tmp_path_factory):
    return servers.make_blocks(tmp_path_factory.mktemp("blocks"), planted.prometheus_samples())


@pytest.fixture(scope="session")
def prometheus(tmp_path_factory, blocks):
    with servers.Prometheus(tmp_path_factory.mktemp("prometheus"), blocks) as server:
        yield server


@pytest.fixture(scope="session")
def victoriametrics(tmp_path_factory):
    with servers.VictoriaMetrics(tmp_path_factory.mktemp("victoriametrics")) as server:
        server.write(planted.prometheus_samples())
        yield server


@pytest.fixture(scope="session")
def influxdb(tmp_path_factory):
    with servers.Influx(tmp_path_factory.mktemp("influxdb")) as server:
        server.write(planted.influx_lines())
        yield server


@pytest.fixture
def influxdb3(influxdb):
    with Influx3(influxdb) as server:
        yield server


@pytest.fixture(autouse=True)
def password(monkeypatch):
    monkeypatch.setenv("MONITOR_PASSWORD", servers.PASSWORD)


@pytest.fixture(params=["prometheus", "victoriametrics", "influxdb"])
def source(request):
    """Each real server in turn, with a proxy before it, and a maker of entries that sign on."""
    server = request.getfixturevalue(request.param)
    kind = "influxdb" if request.param.startswith("influxdb") else "prometheus"
    entry = partial(planted.entry, kind, username=servers.USER, password_env="MONITOR_PASSWORD")
    with servers.Proxy(server) as proxy:
        yield SimpleNamespace(kind=kind, server=server, proxy=proxy, entry=entry)
