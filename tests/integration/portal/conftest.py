import shutil

import pytest

from joblake.build.graph import marts
from joblake.lake.layout import CONFIG_NAME, Lake
from tests.integration.portal import centre
from tests.support.portal_client import Portal, serving


@pytest.fixture(scope="session")
def publish(manifest):
    return lambda site: site.publish(*(mart["name"] for mart in marts(manifest)))


@pytest.fixture(scope="session")
def planted(new_site, publish):
    return publish(centre.plant(new_site(settings=centre.SETTINGS)))


@pytest.fixture(scope="module")
def lake(planted, tmp_path_factory):
    """A copy, which a file's tests may change."""
    return Lake.open(shutil.copytree(planted.root, tmp_path_factory.mktemp("portal") / "lake"))


@pytest.fixture(scope="module")
def portal(lake):
    with serving(lake.root) as address:
        yield Portal(address)


@pytest.fixture
def unshared(planted, tmp_path):
    """A copy without a shared secret."""
    root = shutil.copytree(planted.root, tmp_path / "lake")
    settings = root / CONFIG_NAME
    settings.write_text(settings.read_text().replace('\nsecret_env = "PORTAL_SECRET"', ""))
    return Lake.open(root)
