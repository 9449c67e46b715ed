from collections.abc import Iterator

import pytest

from support import HOST, Server, start_server, wait_until


@pytest.fixture
def server() -> Iterator[Server]:
    with start_server() as server:
        yield server


@pytest.fixture
def cluster() -> Iterator[list[Server]]:
    """Two primaries with half of the slots each."""
    with start_server("--cluster-enabled", "yes") as low, start_server("--cluster-enabled", "yes") as high:
        low.admin.execute_command("CLUSTER ADDSLOTSRANGE", 0, 8191)
        high.admin.execute_command("CLUSTER ADDSLOTSRANGE", 8192, 16383)
        low.admin.execute_command("CLUSTER MEET", HOST, high.port, high.bus_port)
        wait_until(lambda: all(node.admin.cluster("INFO")["cluster_state"] == "ok" for node in (low, high)))
        yield [low, high]


@pytest.fixture
def anyio_backend() -> str:
    return "asyncio"
