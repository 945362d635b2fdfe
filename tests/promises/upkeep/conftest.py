import pytest

from tests.support import centre


@pytest.fixture(scope="session")
def built(tmp_path_factory, manifest):
    """The centre's lake with a batch for each file, and its marts. Tests change only copies."""
    folder = tmp_path_factory.mktemp("centre")
    lake = centre.new_lake(folder / "lake")
    for name, text in centre.files().items():
        centre.add(lake, folder, {name: text})
    return lake, centre.build(lake, manifest)


@pytest.fixture
def lake(built, tmp_path):
    return centre.copied(built[0], tmp_path / "lake")


@pytest.fixture
def marts(built):
    return built[1]
