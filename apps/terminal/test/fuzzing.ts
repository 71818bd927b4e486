import { expect } from "vitest";
import { ALL_CASES } from "../../../packages/base/test/all-cases.js";

export const SEEDED = { seed: 1, numRuns: Number(process.env.FUZZ_RUNS ?? (ALL_CASES ? 80 : 40)) };

/** Keys that every object seems to have. */
export const HOSTILE_NAMES = ["__proto__", "constructor", "prototype", "toString", "toJSON", "length"];

/** Gives a check that nothing has been added to the built-in prototypes since. */
export function watchPrototypes() {
  const keys = () => [Object, Object.prototype, Array.prototype, Function.prototype].map(Reflect.ownKeys);
  const before = keys();
  return () => expect(keys()).toEqual(before);
}
