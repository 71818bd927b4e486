import { openBackend } from "@offramp/kernels";
import { engineSchema, requestSchema } from "@offramp/text-generation/settings";
// A generator keeps its engine on another thread or process, whose calls cannot be counted from this one.
import { openAlone } from "../../../packages/text-generation/dist/worker/open.js";
import { counter, describeCounts } from "../bench/counts.js";
import type { DeviceName } from "../bench/options.js";

/** Prints what one pass of mode `full` asks of ATen, sampling included, for each number of requests. */
export async function printPassCounts(folder: string, device: DeviceName, batches: readonly number[]): Promise<void> {
  const backend = { backend: "torch", device, threads: 1 } as const;
  const countSince = counter(await openBackend(backend));
  const engine = await openAlone({ folder, backend, exits: [], settings: engineSchema.parse({}) }, console.log);
  const fail = (error: unknown): never => {
    throw error;
  };
  for (const [name, sampling] of Object.entries({
    greedy: { temperature: 0 },
    sampled: { temperature: 1, topP: 0.9 },
  })) {
    for (const requests of batches) {
      const settings = requestSchema.parse({ ...sampling, mode: "full", maxTokens: 8, ignoreEos: true, seed: 0 });
      for (let at = 0; at < requests; at++) engine.submit([1 + at, 2, 3], settings, { tokens() {}, finish() {}, fail });
      // The first reads the prompts.
      for (let pass = 0; pass < 3; pass++) engine.step();
      countSince();
      engine.step();
      console.log(`A ${name} pass of 2 layers over a batch of ${requests} is ${describeCounts(countSince())}.`);
      while (engine.busy) engine.step();
    }
  }
}
