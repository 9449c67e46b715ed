// ioredis's own stream methods. Arguments: the server's URL and the protocol's version.

import assert from "node:assert/strict";
import { Redis } from "ioredis";

const [url, protocol] = process.argv.slice(2);
const client = new Redis(url, { protocol: Number(protocol) });
const reader = client.duplicate();
const entry = ["1-0", ["n", "1"]];

await client.xgroup("CREATE", "s", "g", "$", "MKSTREAM");
const read = reader.xreadgroup("GROUP", "g", "a", "BLOCK", 0, "STREAMS", "s", ">");
assert.equal(await client.xadd("s", "1", "n", 1), "1-0");
assert.deepEqual(await read, [["s", [entry]]]);
assert.deepEqual(await client.xpending("s", "g"), [1, "1-0", "1-0", [["a", "1"]]]);
assert.deepEqual(await client.xautoclaim("s", "g", "b", 0, "0"), ["0-0", [entry], []]);
assert.equal(await client.xack("s", "g", "1-0"), 1);
assert.deepEqual(await client.xrange("s", "-", "+"), [entry]);
assert.equal(await client.xread("BLOCK", 1, "STREAMS", "s", "$"), null);
assert.equal(await client.type("s"), "stream");
await assert.rejects(client.xadd("s", "1", "n", 1), /equal or smaller than the target stream top item/);

const replies = await client.multi().xadd("multi", "1", "n", 1).xlen("multi").exec();
assert.deepEqual(replies, [
  [null, "1-0"],
  [null, 1],
]);

await Promise.all([client.quit(), reader.quit()]);
