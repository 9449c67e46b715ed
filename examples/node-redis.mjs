// Appends a batch, reads it as a group and acknowledges it, with node-redis. Replaces the key example:orders.
//
//   node examples/node-redis.mjs redis://127.0.0.1:6380

import { createClient } from "redis";

/** @typedef {[id: string, fields: string[]]} Entry */

const KEY = "example:orders";

const client = await createClient({ url: process.argv[2], RESP: 3 }).connect();
await client.del(KEY);
await client.sendCommand(["XS.GROUP", "CREATE", KEY, "packers", "0", "MKSTREAM", "LEASE", "30000"]);
await client.sendCommand(["XS.ADD", KEY, "*", "item", "tea"]);
await client.sendCommand(["XS.MADD", KEY, "FIELDS", "1", "item", "VALUES", "milk", "bread"]);

/** @type {Record<string, Entry[]>} */
const streams = await client.sendCommand(["XS.READGROUP", "GROUP", "packers", "me", "COUNT", "100", "STREAMS", KEY, ">"]);
for (const [, fields] of streams[KEY]) {
  console.log(fields.join(" "));
}
const acknowledged = await client.sendCommand(["XS.ACK", KEY, "packers", ...streams[KEY].map(([id]) => id)]);
console.log(`acknowledged ${acknowledged}`);
await client.close();
