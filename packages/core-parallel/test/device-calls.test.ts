import { expect, test } from "vitest";
import { bytesSentFor, callsOnShares } from "../src/collectives/device-tensors.js";
import { evenSpans } from "../src/index.js";

const tensor = { size: 6 };
const slot = (first, count) => ({ tensor, first, count });

test("equal shares take one call, at the offset where NCCL works in place", () => {
  const shared = { tensor, shares: evenSpans(6, 3) };
  const [scatter, gather] = ["reduceScatter", "allGather"].map((kind) => callsOnShares(kind, shared, 1));
  expect(scatter).toEqual([{ kind: "reduceScatter", source: slot(0, 6), target: slot(2, 2) }]);
  expect(gather).toEqual([{ kind: "allGather", source: slot(2, 2), target: slot(0, 6) }]);
  expect(bytesSentFor(scatter[0], 3)).toBe(4 * 4);
});

test("unequal shares take a call each, whose root alone has both buffers", () => {
  const shared = { tensor, shares: evenSpans(6, 2, 4) };
  const own = { tensor: { size: 2 }, first: 0, count: 2 };
  expect(callsOnShares("reduceScatter", shared, 1, own)).toEqual([
    { kind: "reduce", source: slot(0, 4), rank: 0 },
    { kind: "reduce", source: slot(4, 2), target: own, rank: 1 },
  ]);
  expect(callsOnShares("allGather", shared, 0)).toEqual([
    { kind: "broadcast", source: slot(0, 4), target: slot(0, 4), rank: 0 },
    { kind: "broadcast", target: slot(4, 2), rank: 1 },
  ]);
});
