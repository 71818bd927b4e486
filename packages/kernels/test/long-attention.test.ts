import { describe, expect, test } from "vitest";
import { openNativeBackend } from "../src/native/backend.js";
import { relativeError } from "./closeness.js";
import { decodersUnderTest } from "./decoding-backends.js";
import { normal } from "./decoding-inputs.js";

/** More than one piece of the work that threads share. */
const LENGTH = 1100;
const heads = { heads: 3, kvHeads: 1, headSize: 32 };
const [IN_WIDTH, OUT_WIDTH] = [5 * 32, 3 * 32];
const blocks = Array.from({ length: 35 }, (_, at) => (11 * at) % 35);
const qkv = normal("qkv", LENGTH * IN_WIDTH);

/** Feeds the sequence's rows `tokens` into the slots from `start`, each at its own position. */
function attend(ops, cache, start, tokens, { window, values = qkv } = {}) {
  const rows = new Float32Array(tokens.length * IN_WIDTH);
  for (const [row, token] of tokens.entries())
    rows.set(values.subarray(token * IN_WIDTH, (token + 1) * IN_WIDTH), row * IN_WIDTH);
  const plan = ops.planAttention([{ rows: tokens.length, start, positions: tokens, blocks }]);
  return ops.read(plan.attend(ops.tensor(rows, [tokens.length, IN_WIDTH]), cache, { heads, window }));
}

const range = (first, end) => Array.from({ length: end - first }, (_, at) => first + at);

describe.each(decodersUnderTest.filter(({ type }) => type === "int4"))("the 8-bit cache of $label", ({ open }) => {
  test.each([undefined, 300])("gives a long sequence the same bits on any threads, window %s", async (window) => {
    const [single, several] = [await open(1), await open(3)];
    const [cache, exact] = ["int8", "fp32"].map((type) => single.cache(heads, blocks.length, type));
    const whole = attend(single, cache, 0, range(0, LENGTH), { window });
    expect(relativeError(whole, attend(single, exact, 0, range(0, LENGTH), { window }))).toBeLessThan(0.02);
    // Rows on both sides of the start of a span and of a piece. The last of each is an alternative to the first.
    for (const tokens of [[LENGTH - 1], [...range(1020, 1031), 1020], [255, 256, 257, 255]]) {
      const expected = tokens.flatMap((token) => [...whole.subarray(token * OUT_WIDTH, (token + 1) * OUT_WIDTH)]);
      expect([...attend(several, cache, tokens[0], tokens, { window })]).toEqual(expected);
    }
  });
});

test("a channel that is always large in the keys does not set the step of the others", async () => {
  const ops = await openNativeBackend({ precision: "fp32" });
  // The queries ignore that channel. Without the rotation, the error is above 0.2.
  const values = qkv.slice(0, 64 * IN_WIDTH).map((value, at) => (at % 32 ? value : at % IN_WIDTH === 96 ? 100 : 0));
  const [rounded, exact] = ["int8", "fp32"].map((type) =>
    attend(ops, ops.cache(heads, blocks.length, type), 0, range(0, 64), { values }),
  );
  expect(relativeError(rounded, exact)).toBeLessThan(0.08);
});
