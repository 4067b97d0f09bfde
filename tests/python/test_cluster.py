import os
import sys

import psutil
import pytest

import clusters


@pytest.fixture(scope="module")
def client():
    with clusters.local_client(2) as client:
        yield client


def test_the_cluster_stays_on_loopback_and_its_guard_would_tell(client):
    def is_guarded():
        """The event is only announced to the guard: there is no socket."""
        refusals, os.environ["EBBTIDE_TEST_REFUSALS"] = os.environ["EBBTIDE_TEST_REFUSALS"], os.devnull
        try:
            sys.audit("socket.connect", None, ("elsewhere", 80))
        except RuntimeError:
            return True
        finally:
            os.environ["EBBTIDE_TEST_REFUSALS"] = refusals
        return False

    assert [is_guarded(), *client.run(is_guarded).values()] == [True] * 3
    with pytest.raises(AssertionError, match="elsewhere"), clusters.guarded(), pytest.raises(RuntimeError):
        sys.audit("socket.connect", None, ("elsewhere", 80))
    processes = [psutil.Process(), *psutil.Process().children()]
    assert {socket.laddr.ip for process in processes for socket in process.net_connections()} == {clusters.HOST}
