import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { torchStatus } from "@offramp/kernels";
import type { PretrainSettings } from "@offramp/trainer";
import { checkCollectives } from "../check-collectives.js";
import { attempt, type Context, leaveOut } from "./context.js";
import { compareLosses, trainSmall } from "./small-run.js";

/** Of a loss in fp32, whose sums each layout makes in another order. */
const TOLERANCE = 1e-3;
const LAYOUTS: Readonly<Record<string, PretrainSettings["parallel"]>> = {
  data: { data: 2 },
  "zero-3": { data: 2, zero: 3 },
  tensor: { tensor: 2, sequence: true },
  pipeline: { pipeline: 2 },
};

function tryCollectives(ranks: 1 | 2, { device }: Context): Promise<void> {
  const who = ranks === 1 ? "One rank" : "Two ranks";
  return attempt(who, async () => {
    const { ncclVersion, checks, failures } = await checkCollectives(ranks, { backend: "torch", device });
    const route = ncclVersion ? `NCCL ${ncclVersion}` : "the host";
    console.log(`${who}: ${checks} checks of the collectives, through ${route}, with ${failures.length} failures.`);
    assert.deepEqual(failures, []);
    assert.ok(ncclVersion || device !== "cuda", "NCCL was not used");
  });
}

/** Every collective on one rank and, where two can run, on two, with a few steps of each layout beside one rank's. */
export async function checkRanks(context: Context): Promise<void> {
  process.env.NCCL_DEBUG ??= "WARN";
  await tryCollectives(1, context);
  if (context.device !== "cpu") {
    if ((await torchStatus()).gpus.length < 2) return console.log("There is one GPU, so two ranks were not tried.");
    if (spawnSync("mpirun", ["--version"]).status !== 0)
      return leaveOut("two GPUs together, because there is no mpirun. Install Open MPI.");
  }
  await tryCollectives(2, context);
  const start = { precision: "fp32", until: 3 } as const;
  const alone = await trainSmall(context, "alone", start);
  for (const [name, parallel] of Object.entries(LAYOUTS)) {
    await attempt(name, async () => {
      const { records } = await trainSmall(context, name, { ...start, parallel });
      compareLosses(`Two ranks with ${JSON.stringify(parallel)}, against one`, records, alone.records, TOLERANCE);
    });
  }
}
