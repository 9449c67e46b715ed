"""redis-py's own stream methods."""

import asyncio

import pytest
import redis.asyncio
from redis import Redis, RedisCluster, ResponseError

from support import HOST, PATIENCE_S, Server, eventually

pytestmark = pytest.mark.parametrize("protocol", [2, 3])


def tour(client: Redis | RedisCluster, key: str) -> list[object]:
    """Calls every stream method that all servers have, and gives what does not depend on the time."""
    results = [
        client.xgroup_create(key, "g", id="0", mkstream=True),
        [client.xadd(key, {"n": n}, id=f"{n}-0") for n in range(1, 6)],
        client.xlen(key),
        client.xrange(key, "(1", "+", count=2),
        client.xrevrange(key, count=1),
        client.xread({key: "4"}),
        client.xread({key: "$"}, block=1),
        client.xgroup_createconsumer(key, "g", "idle"),
        client.xreadgroup("g", "a", {key: ">"}, count=3),
        client.xack(key, "g", "1-0"),
        client.xpending(key, "g"),
        [row["message_id"] for row in client.xpending_range(key, "g", "-", "+", 10)],
        client.xclaim(key, "g", "b", 0, ["2-0"]),
        client.xautoclaim(key, "g", "c", 0),
        client.xinfo_groups(key),
        [(row["name"], row["pending"]) for row in client.xinfo_consumers(key, "g")],
        [client.xinfo_stream(key)[field] for field in ("length", "first-entry", "last-generated-id")],
        client.xinfo_stream(key, full=True)["entries"],
        client.xgroup_delconsumer(key, "g", "c"),
        client.xgroup_setid(key, "g", "$"),
        client.xdel(key, "5-0"),
        client.xtrim(key, maxlen=2, approximate=False),
        client.type(key),
    ]
    with pytest.raises(ResponseError, match="BUSYGROUP"):
        client.xgroup_create(key, "g")
    return [*results, client.xgroup_destroy(key, "g")]


def assert_tour_is_native(client: Redis | RedisCluster, server: Server, key: str) -> None:
    server.admin.config_set("xs.drop-in", "no")
    expected = tour(client, key)
    client.delete(key)
    server.admin.config_set("xs.drop-in", "yes")
    assert tour(client, key) == expected
    assert server.streams() == {key}


def test_sync(server: Server, protocol: int) -> None:
    with Redis.from_url(server.url, protocol=protocol) as client:
        assert_tour_is_native(client, server, "s")


def test_pipelines_and_scripts(server: Server, protocol: int) -> None:
    with Redis.from_url(server.url, protocol=protocol) as client:
        for key, transaction in (("plain", False), ("multi", True)):
            pipeline = client.pipeline(transaction=transaction)
            assert pipeline.xadd(key, {"n": 1}, id="1").xlen(key).execute() == [b"1-0", 1]
        append = client.register_script("return redis.call('XADD', KEYS[1], '1', 'n', ARGV[1])")
        assert append(["script"], [1]) == b"1-0"
    assert server.streams() == {"plain", "multi", "script"}


@pytest.mark.anyio
async def test_asyncio(server: Server, protocol: int) -> None:
    url = server.url
    async with redis.asyncio.Redis.from_url(url, protocol=protocol, socket_timeout=PATIENCE_S) as client:
        await client.xgroup_create("s", "g", mkstream=True)
        read = asyncio.create_task(client.xreadgroup("g", "a", {"s": ">"}, block=0))
        await eventually(server.has_blocked_reader)
        entry = (await client.xadd("s", {"n": 1}), {b"n": b"1"})
        assert await read == ([[b"s", [entry]]] if protocol == 2 else {b"s": [[entry]]})
        assert await client.xack("s", "g", entry[0]) == 1
    assert server.streams() == {"s"}


def test_cluster(cluster: list[Server], protocol: int) -> None:
    with RedisCluster(HOST, cluster[0].port, protocol=protocol) as client:
        for node, key in zip(cluster, ("b", "a"), strict=True):
            assert_tour_is_native(client, node, key)
        assert client.pipeline().xlen("a").xlen("b").execute() == [2, 2]
        assert set(client.scan_iter(_type="stream")) == {b"a", b"b"}
