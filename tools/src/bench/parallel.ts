import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { PretrainSettings } from "@offramp/trainer";
import { writeDemoCorpus } from "../demo-corpus.js";
import type { Contender } from "./contender.js";
import { ENDLESS, offrampRun } from "./duels.js";
import type { BenchOptions } from "./options.js";
import { measureMemory } from "./parallel/memory.js";
import { measureScaling } from "./parallel/scaling.js";

const MODELS = { tiny: measureScaling, deep: measureMemory };

/** Two ranks against one on `tiny`, and a rank's memory on `deep`. Each rank gets half of the threads. */
export async function benchParallel(options: BenchOptions): Promise<void> {
  const { models } = options;
  const unknown = models.find((name) => !Object.hasOwn(MODELS, name));
  if (unknown) throw new Error(`There is no model "${unknown}" here. Choose from ${Object.keys(MODELS).join(", ")}.`);
  const threads = Math.max(1, Math.floor(options.threads / 2));
  const scratch = await mkdtemp(join(tmpdir(), "offramp-bench-"));
  let runs = 0;
  try {
    const { train } = await writeDemoCorpus(scratch);
    const start = (label: string, settings: PretrainSettings): Contender =>
      offrampRun(label, "pretrain", {
        ...{
          data: [train],
          out: join(scratch, `run-${runs++}`),
          cacheDir: scratch,
          threads,
          saving: { every: ENDLESS },
        },
        ...{ optimizer: { kind: "adamw" }, ...settings, training: { ...settings.training, steps: ENDLESS } },
      });
    for (const [name, measure] of Object.entries(MODELS))
      if (models.length === 0 || models.includes(name)) await measure(start, { ...options, threads });
  } finally {
    await rm(scratch, { recursive: true, force: true });
  }
}
