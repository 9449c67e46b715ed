// node-redis's own stream methods. Arguments: the server's URL and the protocol's version.

import assert from "node:assert/strict";
import { createClient } from "redis";

const [url, protocol] = process.argv.slice(2);
const client = await createClient({ url, RESP: Number(protocol) }).connect();
const reader = await client.duplicate().connect();
const entry = { id: "1-0", message: { n: "1" } };

/**
 * The client's objects have no prototype.
 * @param {unknown} reply
 * @param {unknown} expected
 */
function check(reply, expected) {
  assert.deepEqual(structuredClone(reply), expected);
}

await client.xGroupCreate("s", "g", "$", { MKSTREAM: true });
const read = reader.xReadGroup("g", "a", { key: "s", id: ">" }, { BLOCK: 0 });
check(await client.xAdd("s", "1", { n: "1" }), "1-0");
check(await read, [{ name: "s", messages: [entry] }]);
check((await client.xPending("s", "g")).consumers, [{ name: "a", deliveriesCounter: 1 }]);
check((await client.xAutoClaim("s", "g", "b", 0, "0")).messages, [entry]);
check(await client.xAck("s", "g", "1-0"), 1);
check(await client.xRange("s", "-", "+"), [entry]);
check(await client.xRead({ key: "s", id: "$" }, { BLOCK: 1 }), null);
check((await client.xInfoStream("s"))["last-entry"], entry);
check((await client.xInfoGroups("s"))[0].lag, 0);
check(await client.multi().xAdd("multi", "1", { n: "1" }).xLen("multi").exec(), ["1-0", 1]);
// Not every server has XDELEX of its own.
check(await client.xDelEx("s", "1-0", "ACKED"), [1]);

await Promise.all([client.close(), reader.close()]);
