import pytest

from tests.support.servers.sshd import Sshd


@pytest.fixture(scope="module")
def sshd():
    with Sshd() as server:
        yield server
