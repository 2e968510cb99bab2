import pytest

from tests.cluster.stack import has_spare_loopback_addresses, running_stack


@pytest.fixture(scope="session")
def shared_stack(tmp_path_factory):
    if not has_spare_loopback_addresses():
        pytest.skip("the replicas need 127.0.0.2 and 127.0.0.3")
    with running_stack(tmp_path_factory.mktemp("stack"), ["fused", "walsa"]) as stack:
        yield stack


@pytest.fixture
def stack(shared_stack):
    shared_stack.heal()
    return shared_stack
