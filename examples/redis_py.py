"""Appends a batch, reads it as a group and acknowledges it, with redis-py. Replaces the key example:orders.

python examples/redis_py.py redis://127.0.0.1:6380
"""

import sys

from redis import Redis

KEY = "example:orders"

client = Redis.from_url(sys.argv[1], protocol=3, decode_responses=True)
client.delete(KEY)
client.execute_command("XS.GROUP", "CREATE", KEY, "packers", "0", "MKSTREAM", "LEASE", 30_000)
client.execute_command("XS.ADD", KEY, "*", "item", "tea")
client.execute_command("XS.MADD", KEY, "FIELDS", 1, "item", "VALUES", "milk", "bread")

streams = client.execute_command("XS.READGROUP", "GROUP", "packers", "me", "COUNT", 100, "STREAMS", KEY, ">")
entries: list[tuple[str, list[str]]] = streams[KEY]
for _, fields in entries:
    print(*fields)
print("acknowledged", client.execute_command("XS.ACK", KEY, "packers", *(entry[0] for entry in entries)))
