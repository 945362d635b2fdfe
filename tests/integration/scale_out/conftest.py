import ipaddress

import pytest
from distributed import utils

from tests.support.site import CHECKOUT


@pytest.fixture(scope="module", autouse=True)
def _only_loopback():
    """Left to itself, Dask asks for the route to a public address."""
    real = utils._get_ip

    def guarded(host, port, family):
        assert ipaddress.ip_address(host).is_loopback, f"Dask looked for the way to {host}"
        return real(host, port, family)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(utils, "_get_ip", guarded)
        patch.setenv("PYTHONPATH", str(CHECKOUT))  # For the workers, which import the probes.
        yield
