"""Python frameworks that keep their queues in streams, with no word of the module in the application."""

import asyncio
from collections import Counter

import pytest
from faststream.redis import RedisBroker, StreamSub
from taskiq.api import run_receiver_task
from taskiq_redis import RedisAsyncResultBackend, RedisStreamBroker

from support import PATIENCE_S, Server, eventually

pytestmark = pytest.mark.anyio


def order_service(url: str, attempts: Counter[str]) -> RedisBroker:
    """Fails the order "flaky" once, and "poison" every time."""
    broker = RedisBroker(url, logger=None)

    @broker.subscriber(stream=StreamSub("orders", group="billing", consumer="worker"))
    async def bill(order: str) -> None:
        attempts[order] += 1
        if order == "poison" or (order == "flaky" and attempts[order] == 1):
            raise ValueError(order)

    return broker


async def test_faststream(server: Server) -> None:
    attempts: Counter[str] = Counter()
    async with order_service(server.url, attempts) as broker:
        await broker.start()
        for order in ("flaky", "good"):
            await broker.publish(order, stream="orders")
        await eventually(lambda: server.group("orders")["acked"] == 1)
    assert attempts == {"flaky": 1, "good": 1}
    assert server.group("orders")["pending"] == 1
    assert server.streams() == {"orders"}


async def test_faststream_gains_retries_and_dead_letters_from_one_command(server: Server) -> None:
    attempts: Counter[str] = Counter()
    async with order_service(server.url, attempts) as broker:
        await broker.start()
        server.admin.execute_command(
            "XS.GROUP", "CFGSET", "orders", "billing", "LEASE", 1000, "MAXDELIVER", 3
        )
        poison = await broker.publish("poison", stream="orders")
        await broker.publish("flaky", stream="orders")
        await eventually(lambda: attempts["poison"] == 3)
        await eventually(lambda: [server.group("orders")[name] for name in ("acked", "dead")] == [1, 1])
    # A stall longer than the lease can cost the flaky order another attempt.
    assert attempts["flaky"] >= 2
    assert attempts["poison"] == 3
    dead_letters = server.admin.execute_command(
        "XS.DEAD", "LIST", "orders", "billing", "-", "+", NEVER_DECODE=True
    )
    ((entry_id, _fields, deliveries, _died_at, reason),) = dead_letters
    assert (entry_id, deliveries, reason) == (poison, 3, b"lease-expired")


async def test_taskiq(server: Server) -> None:
    broker = RedisStreamBroker(server.url).with_result_backend(RedisAsyncResultBackend(server.url))

    @broker.task
    async def double(number: int) -> int:
        return 2 * number

    await broker.startup()
    worker = asyncio.create_task(run_receiver_task(broker))
    tasks = [await double.kiq(number) for number in range(5)]
    results = [await task.wait_result(timeout=PATIENCE_S) for task in tasks]
    assert [result.return_value for result in results] == [0, 2, 4, 6, 8]
    await eventually(lambda: server.group("taskiq")["acked"] == 5)
    worker.cancel()
    await broker.shutdown()
    assert server.streams() == {"taskiq"}
