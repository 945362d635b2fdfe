import pytest

from fuzz.targets import result_of


@pytest.fixture
def read(tmp_path):
    """What joblake makes of a text or bytes that is saved under the name of a sample."""

    def read(sample, content, **options):
        content = content if isinstance(content, bytes) else content.encode()
        return result_of(sample, content, tmp_path, **options)

    return read
