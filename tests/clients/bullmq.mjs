// BullMQ writes its events to a stream from Lua, and reads them with a blocking XREAD. Argument: the server's URL.

import assert from "node:assert/strict";
import { on } from "node:events";
import { Queue, QueueEvents, Worker } from "bullmq";

const { hostname, port } = new URL(process.argv[2]);
const connection = { host: hostname, port: Number(port) };

/**
 * @param {import("bullmq").Job<number[]>} job
 * @returns {Promise<number>}
 */
async function sum(job) {
  assert.ok(job.attemptsMade > 0, "the first attempt fails");
  return job.data.reduce((total, term) => total + term);
}

const queue = new Queue("sums", { connection });
const events = new QueueEvents("sums", { connection, lastEventId: "0" });
const completions = on(events, "completed");
const worker = new Worker("sums", sum, { connection });

for (const term of [1, 2, 3]) {
  const job = await queue.add("sum", [10, term], { attempts: 2 });
  const [{ jobId, returnvalue }] = (await completions.next()).value;
  assert.deepEqual([jobId, returnvalue], [job.id, 10 + term]);
}
assert.ok((await queue.trimEvents(0)) > 0);

await Promise.all([worker.close(), events.close(), queue.close()]);
