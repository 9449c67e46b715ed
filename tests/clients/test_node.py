"""Runs the JavaScript programs, which make their own assertions."""

import pytest

from support import Server, run


@pytest.mark.parametrize("protocol", ["2", "3"])
@pytest.mark.parametrize("program", ["ioredis.mjs", "node-redis.mjs"])
def test_client(server: Server, program: str, protocol: str) -> None:
    run("node", f"tests/clients/{program}", server.url, protocol)
    assert server.streams() == {"s", "multi"}


def test_bullmq(server: Server) -> None:
    run("node", "tests/clients/bullmq.mjs", server.url)
    assert server.streams() == {"bull:sums:events"}
