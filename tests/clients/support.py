"""Private servers in drop-in mode, from XS_SERVER and XS_MODULE."""

import asyncio
import os
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from redis import Redis

HOST = "127.0.0.1"
ROOT = Path(__file__).parents[2]
# Only a failing test waits this long.
PATIENCE_S = 60
START_ATTEMPTS = 10


def wait_until(condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + PATIENCE_S
    while not condition():
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.02)


async def eventually(condition: Callable[[], object]) -> None:
    await asyncio.to_thread(wait_until, condition)


@dataclass
class Server:
    port: int
    bus_port: int
    admin: Redis

    @property
    def url(self) -> str:
        return f"redis://{HOST}:{self.port}"

    def streams(self) -> set[str]:
        """The names of the streams, which must all be the module's."""
        streams = set(self.admin.scan_iter(_type="stream"))
        assert streams == set(self.admin.scan_iter(_type="xs-stream"))
        return streams

    def has_blocked_reader(self) -> bool:
        return self.admin.info("xs")["xs_blocked_readers"] > 0

    def group(self, key: str) -> dict[str, int]:
        """The figures of a stream's only group."""
        (group,) = self.admin.execute_command("XS.STATS", key)["groups"]
        return group


def free_port() -> int:
    with socket.create_server((HOST, 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def launch(flags: list[str]) -> Iterator[str]:
    """Runs a server, and gives its log once it is ready or has exited."""
    with tempfile.TemporaryDirectory(prefix="xstreams-") as directory:
        log = Path(directory, "server.log")
        log.touch()
        command = [os.environ["XS_SERVER"], "--dir", directory, "--logfile", log, "--save", "", *flags]
        with subprocess.Popen(command) as process:
            try:
                wait_until(lambda: process.poll() is not None or "Ready to accept" in log.read_text())
                yield log.read_text()
                assert "BUG REPORT" not in log.read_text(), log.read_text()
            finally:
                process.kill()


@contextmanager
def start_server(*flags: str) -> Iterator[Server]:
    module = ["--loadmodule", os.environ["XS_MODULE"], "--xs.drop-in", "yes"]
    # Another process may take a port between our look at it and the server's bind.
    for _ in range(START_ATTEMPTS):
        port, bus_port = free_port(), free_port()
        address = ["--bind", HOST, "--port", str(port), "--cluster-port", str(bus_port)]
        with launch([*address, *module, *flags]) as log:
            if "Address already in use" not in log:
                assert "Ready to accept" in log, log
                with Redis(HOST, port, protocol=3, decode_responses=True) as admin:
                    yield Server(port, bus_port, admin)
                return
    raise AssertionError("found no free port")


def run(*command: str | Path) -> str:
    """Runs a program to its successful end, and gives what it printed."""
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=PATIENCE_S)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout
