import assert from "node:assert/strict";
import { openBackend } from "@offramp/kernels";
import { type Counts, counter, describeCounts } from "../bench/counts.js";
import { attempt, type Context } from "./context.js";
import { compareLosses, STEPS, trainSmall } from "./small-run.js";

const FIRST_STEPS = 4;
/** How far a loss may be from another run's. A GPU adds in no fixed order, and later steps magnify the difference. */
const TOLERANCES = { fp32: 1e-3, bf16: 0.03, fp16: 0.01, repeated: 0.01 } as const;

/** A whole run, the same run with a stop and a resume, and the first steps in each precision beside the CPU's. */
export async function checkTraining(context: Context): Promise<void> {
  await attempt("a run and its resume", async () => {
    const countSince = counter(await openBackend({ backend: "torch", device: context.device, threads: 1 }));
    const counts: Counts[] = [];
    const { status, records, assessment } = await trainSmall(context, "whole", {
      onStep: () => counts.push(countSince()),
    });
    const [first, last] = [records[0]?.loss as number, records.at(-1)?.loss as number];
    console.log(`In ${STEPS} steps of Muon, the loss went from ${first.toFixed(3)} to ${last.toFixed(3)}.`);
    console.log(
      `A step of 2 micro-batches through 2 layers and an exit is ${describeCounts(counts[STEPS / 2] as Counts)}.`,
    );
    assert.ok(status === "finished" && last < 0.6 * first, "the model has not learnt");
    assert.ok(assessment, "the exit was not calibrated");

    const stopped = await trainSmall(context, "resumed", { until: STEPS / 2 });
    compareLosses("The same run again", stopped.records, records, TOLERANCES.repeated);
    const resumed = await trainSmall(context, "resumed");
    assert.deepEqual([resumed.records[0]?.step, resumed.status], [STEPS / 2 + 1, "finished"]);
    compareLosses("After a stop and a resume", resumed.records, records, TOLERANCES.repeated);
  });

  // This scale does not overflow, so that fp16 skips no step.
  const start = { optimizer: { kind: "adamw", lossScale: { initial: 1024 } }, until: FIRST_STEPS } as const;
  const expected = await trainSmall(context, "host", { ...start, device: "cpu", precision: "fp32" });
  for (const precision of ["fp32", "bf16", "fp16"] as const) {
    await attempt(precision, async () => {
      const { records } = await trainSmall(context, precision, { ...start, precision });
      const what = `${FIRST_STEPS} steps of AdamW in ${precision}, against fp32 on the CPU`;
      compareLosses(what, records, expected.records, TOLERANCES[precision]);
    });
  }
}
