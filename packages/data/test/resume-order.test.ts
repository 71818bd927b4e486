import { execFileSync } from "node:child_process";
import { expect, test } from "vitest";
import { Sampler } from "../src/index.js";
import { countingStream } from "./helpers.js";

test("a new process that resumes after step 7, in the second epoch, sees an unbroken run's samples", () => {
  // Samples of one token from a stream that counts, so that the inputs are their ids.
  const options = { sequenceLength: 1, seed: 5 };
  const sampler = new Sampler(countingStream(11), options);
  const unbroken = Array.from({ length: 15 }, (_, step) => [...sampler.batch(2 * step, 2).inputs]);
  const script = `
    const { Sampler } = await import(${JSON.stringify(import.meta.resolve("../dist/tokens/sampler.js"))});
    const read = (start, length) => Int32Array.from({ length }, (_, at) => start + at);
    const sampler = new Sampler({ length: 11, read }, ${JSON.stringify(options)});
    console.log(JSON.stringify([8, 9, 10, 11, 12, 13, 14, 15].map((step) => [...sampler.batch(2 * step - 2, 2).inputs])));`;
  const resumed = JSON.parse(
    execFileSync(process.execPath, ["--input-type=module", "-e", script], { encoding: "utf8" }),
  );
  expect(resumed).toEqual(unbroken.slice(7));
  expect(unbroken.slice(5, 10), "each epoch has its own order").not.toEqual(unbroken.slice(0, 5));
});
