"""A worker on redis-py. The server does the retries, the dead letters and the ordering, so run any number.

python examples/worker.py redis://127.0.0.1:6380
valkey-cli -p 6380 XS.ADD jobs '*' account ann amount 5
"""

import sys
import uuid

from redis import Redis, ResponseError

KEY, GROUP = "jobs", "billing"
# A batch has 30 s. A failed job waits 0.2 s, then 0.4 s, and its third failure makes it a dead letter.
# The jobs of one account run one at a time, in order.
POLICY = ("LEASE", 30_000, "BACKOFF", 200, 10_000, "MAXDELIVER", 3, "ORDERBY", "account")


def charge(job: dict[str, str]) -> None:
    """Runs again if a worker dies before it acknowledges, so real work here must be safe to repeat."""
    print("charged", job["account"], int(job["amount"]), flush=True)


def join_group(client: Redis) -> None:
    try:
        client.execute_command("XS.GROUP", "CREATE", KEY, GROUP, "0", "MKSTREAM")
    except ResponseError as error:
        if "BUSYGROUP" not in str(error):
            raise
    client.execute_command("XS.GROUP", "CFGSET", KEY, GROUP, *POLICY)


def work(client: Redis, me: str) -> None:
    read = ("XS.READGROUP", "GROUP", GROUP, me, "COUNT", 10, "BLOCK", 2000, "STREAMS", KEY, ">")
    while True:
        streams: dict[str, list[tuple[str, list[str]]]] = client.execute_command(*read) or {}
        for job_id, fields in streams.get(KEY, []):
            # With CONSUMER, a worker that outlived its lease cannot settle another's delivery.
            try:
                charge(dict(zip(fields[::2], fields[1::2], strict=True)))
            except Exception as error:
                options = ("CONSUMER", me, "REASON", repr(error))
                client.execute_command("XS.NACK", KEY, GROUP, "FAIL", "IDS", 1, job_id, *options)
            else:
                client.execute_command("XS.ACK", KEY, GROUP, "CONSUMER", me, job_id)


if __name__ == "__main__":
    with Redis.from_url(sys.argv[1], protocol=3, decode_responses=True) as connection:
        join_group(connection)
        work(connection, uuid.uuid4().hex)
