import { expect, test } from "vitest";
import { withCrew } from "../src/index.js";
import { venueOf } from "./ranks.js";

test("a rank that throws at step 3 ends the job with its own error, though the other waits in a collective", async () => {
  const work = (world, step) => {
    if (step === 3 && world.rank === 1) throw new Error("a bad batch");
    world.totals(Float64Array.of(step));
  };
  const finished = [];
  const job = withCrew(
    { module: new URL("worker.js", import.meta.url), venue: venueOf("threads", 2) },
    async (crew) => {
      for (const step of [1, 2, 3, 4]) {
        await crew.call("run", String(work), step);
        finished.push(step);
      }
    },
  );
  await expect(job).rejects.toMatchObject({ rank: 1, message: expect.stringMatching(/^Rank 1 failed: .*a bad batch/) });
  expect(finished).toEqual([1, 2]);
});

test("bad input on a rank keeps its key, problem and fault", async () => {
  const work = (_, __, { InputError }) => {
    throw new InputError("must be even", { key: "model.heads", fault: "odd" });
  };
  const options = { module: new URL("worker.js", import.meta.url), venue: venueOf("threads", 1) };
  await expect(withCrew(options, (crew) => crew.call("run", String(work)))).rejects.toMatchObject({
    ...{ code: "ERR_OFFRAMP_INPUT", message: "Rank 0: `model.heads`: must be even" },
    ...{ key: "model.heads", problem: "must be even", fault: "odd" },
  });
});
