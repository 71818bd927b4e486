import { expect, test } from "vitest";
import { medianInterval } from "../src/bench/statistics.js";

// The ranks follow from the quantiles of the binomial distribution with p = 1/2.
test.each([
  [5, undefined],
  [6, [1, 6]],
  [12, [3, 10]],
  [20, [6, 15]],
  [100, [40, 61]],
  [2000, [956, 1045]],
])("the median of %i values lies between the ranks %j", (count, ranks) => {
  expect(medianInterval(Array.from({ length: count }, (_, at) => count - at))).toEqual(ranks);
});
