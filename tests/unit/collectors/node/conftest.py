import shutil
import tempfile
from pathlib import Path

import pytest

from joblake import node_app
from tests.support import standin
from tests.support.node_rig import Node, Stepd, stop


@pytest.fixture(scope="session")
def library(tmp_path_factory):
    if not standin.can_build():
        pytest.skip("needs gcc, to build the stand-in for NVIDIA's driver library")
    return standin.build_library(tmp_path_factory.mktemp("library"))


@pytest.fixture(scope="session")
def app(tmp_path_factory):
    path = tmp_path_factory.mktemp("app") / "joblake-node"
    node_app.build(path)
    return path


@pytest.fixture(scope="session")
def bytecode(app, library, tmp_path_factory):
    """What a node's first hook compiles, which would otherwise be most of each test's time."""
    first = Node(tmp_path_factory.mktemp("first"), app, library)
    first.prolog(1)
    first.run("check")
    return list(first.state.glob("*.code"))


@pytest.fixture
def new_node(app, library, bytecode):
    # Not under tmp_path, which other users cannot enter, and which is long for a socket's name.
    with tempfile.TemporaryDirectory() as name:
        nodes = []

        def make(**options):
            folder = Path(name) / str(len(nodes))
            folder.mkdir()
            nodes.append(Node(folder, app, library, **options))
            nodes[-1].state.mkdir(mode=0o700)
            for path in bytecode:
                shutil.copy(path, nodes[-1].state)
            return nodes[-1]

        yield make
        for node in nodes:
            node.close()


@pytest.fixture
def node(new_node):
    return new_node()


@pytest.fixture
def start(node):
    node.configure(sample_seconds=0.1, rotate_seconds=0.2, retry_seconds=0.2)
    started = []

    def start_sampler():
        started.append(node.start("sample"))
        return started[-1]

    yield start_sampler
    for sampler in started:
        if sampler.returncode is None:
            stop(sampler)


@pytest.fixture
def stepd(tmp_path):
    started = []

    def start(job_id, step="batch", cpu_seconds=0, memory_bytes=0):
        started.append(Stepd(tmp_path, f"{job_id}.{step}", cpu_seconds, memory_bytes))
        return started[-1]

    yield start
    for each in started:
        each.end()
