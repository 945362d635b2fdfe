import pytest

from tests.support.sample_store import Store


@pytest.fixture
def store(tmp_path):
    return Store(tmp_path)
