import pytest

from tests.integration.slurm.cluster import why_it_cannot_run


@pytest.fixture(scope="session", autouse=True)
def _needs_slurm():
    if reason := why_it_cannot_run():
        pytest.skip(reason)
