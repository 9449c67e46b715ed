"""The programs in examples/, which use the XS. names and so need no drop-in mode."""

import os
import subprocess
import sys

import pytest

from support import ROOT, Server, run, wait_until

SNIPPETS = {
    "redis-py": [sys.executable, "examples/redis_py.py"],
    "node-redis": ["node", "examples/node-redis.mjs"],
    "redis-rs": [os.environ["XS_RUST_EXAMPLE"]],
}


@pytest.fixture(autouse=True)
def without_drop_in(server: Server) -> None:
    server.admin.config_set("xs.drop-in", "no")


@pytest.mark.parametrize("client", SNIPPETS)
def test_snippet(server: Server, client: str) -> None:
    for _ in range(2):
        assert run(*SNIPPETS[client], server.url) == "item tea\nitem milk\nitem bread\nacknowledged 3\n"
    assert server.admin.execute_command("XS.LEN", "example:orders") == 3


def test_worker(server: Server) -> None:
    command = [sys.executable, "examples/worker.py", server.url]
    with subprocess.Popen(command, cwd=ROOT, stdout=subprocess.PIPE, text=True) as worker:
        try:
            wait_until(server.has_blocked_reader)
            jobs = ["ann", "5", "ann", "five", "ann", "7", "bob", "9"]
            server.admin.execute_command("XS.MADD", "jobs", "FIELDS", 2, "account", "amount", "VALUES", *jobs)
            wait_until(lambda: server.group("jobs")["acked"] == 3)
        finally:
            worker.terminate()
        charges = worker.communicate()[0].splitlines()
    assert [line for line in charges if "ann" in line] == ["charged ann 5", "charged ann 7"]
    assert charges.index("charged bob 9") < charges.index("charged ann 7")
    ((_id, fields, deliveries, _died_at, reason),) = server.admin.execute_command(
        "XS.DEAD", "LIST", "jobs", "billing", "-", "+"
    )
    assert (fields, deliveries) == (["account", "ann", "amount", "five"], 3)
    assert reason.startswith("ValueError")


def test_a_second_worker_joins_the_group(server: Server) -> None:
    server.admin.execute_command("XS.GROUP", "CREATE", "jobs", "billing", "0", "MKSTREAM")
    with subprocess.Popen([sys.executable, "examples/worker.py", server.url], cwd=ROOT) as worker:
        try:
            wait_until(server.has_blocked_reader)
        finally:
            worker.terminate()
    assert server.admin.execute_command("XS.GROUP", "CFGGET", "jobs", "billing")["orderby"] == "account"
