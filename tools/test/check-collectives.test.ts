import { expect, test } from "vitest";
import { checkCollectives } from "../src/check-collectives.js";

test.each([
  [1, 14],
  [2, 16],
])("every collective on tensors is right on %d ranks", async (ranks, checks) => {
  const report = await checkCollectives(ranks, { backend: "native" }, [5, 3000]);
  expect(report).toMatchObject({ checks: 2 * checks, failures: [], ncclVersion: undefined });
});
