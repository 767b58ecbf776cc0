import pytest

from fixtures import (backend, pools, pytest_addoption, pytest_configure,  # noqa: F401
                      pytest_generate_tests, pytest_runtest_setup, start_daemon)


@pytest.fixture
def pool(pools):  # noqa: F811
    return pools(2)
