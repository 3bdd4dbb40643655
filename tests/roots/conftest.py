import pytest

from tests.roots.proposals import Origin


@pytest.fixture
def origin(tmp_path):
    return Origin(tmp_path)
