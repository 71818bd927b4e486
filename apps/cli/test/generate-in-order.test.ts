import { setImmediate } from "node:timers/promises";
import { expect, test } from "vitest";
import { generateInOrder } from "../src/commands/generate-in-order.js";

/** Runs five prompts, two at a time. Requests end one in each turn of the event loop, in the order given. */
async function run(exactBatches, endings) {
  const [events, ends, results] = [[], new Map(), []];
  let text = "";
  const generate = ([id], _request, onToken) =>
    new Promise((resolve) => {
      events.push(`+${id}`);
      ends.set(id, () => {
        events.push(`-${id}`);
        onToken({ text: `${id} ` });
        resolve(id);
      });
    });
  const prompts = [..."abcde"].map((echo, id) => ({ ids: [id], echo }));
  const reading = (async () => {
    const show = (piece) => (text += piece.text);
    for await (const result of generateInOrder({ exactBatches, generate }, prompts, {}, 2, show)) results.push(result);
  })();
  for (const id of endings) {
    await setImmediate();
    ends.get(id)();
  }
  await reading;
  expect([results, text]).toEqual([[0, 1, 2, 3, 4], "a0 b1 c2 d3 e4 "]);
  return events.join(" ");
}

test("where batches are exact, a prompt starts as soon as there is room", async () => {
  expect(await run(true, [0, 2, 1, 3, 4])).toBe("+0 +1 -0 +2 -2 -1 +3 +4 -3 -4");
});

test("where they change the rounding, prompts start in waves, whichever ends first", async () => {
  expect(await run(false, [0, 1, 3, 2, 4])).toBe("+0 +1 -0 -1 +2 +3 -3 -2 +4 -4");
});
