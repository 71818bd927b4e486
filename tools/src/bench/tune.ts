import { mkdtemp, rm } from "node:fs/promises";
import { cpus, tmpdir } from "node:os";
import { join } from "node:path";
import { locateModel, openFrozen } from "@offramp/models";
import { writeDemoCorpus } from "../demo-corpus.js";
import { findPython } from "../python.js";
import { type Duel, duel, ENDLESS, offrampRun, printDuels, pytorchRuns, WARM_UP_STEPS } from "./duels.js";
import type { BenchOptions } from "./options.js";
import type { Turn } from "./train-turn.js";

const MODEL = "openai-community/gpt2";
const BATCH = { batchSize: 4, seqLength: 256 } as const;
const STEPS_IN_TURN = 1;

/** EE-Tuning's recipe on GPT-2: an untied `mlp` exit at a quarter of the depth, in turns with every PyTorch mode. */
export async function benchTune({ models, rounds, threads, only }: BenchOptions): Promise<void> {
  if (models.length > 0) throw new Error(`The tuning benchmark always runs ${MODEL}. Name no model.`);
  const python = await findPython();
  const base = await openFrozen(await locateModel(MODEL));
  await base.close();
  const layer = base.config.layers / 4;
  const scratch = await mkdtemp(join(tmpdir(), "offramp-bench-"));
  try {
    const { train } = await writeDemoCorpus(scratch);
    console.log(`${MODEL}: ${BATCH.batchSize} x ${BATCH.seqLength} tokens, ${threads} threads, ${cpus()[0]?.model}`);
    const ours = offrampRun("Offramp", "tune-exits", {
      ...{ model: MODEL, data: [train], out: join(scratch, "run"), cacheDir: scratch, threads, backend: "native" },
      ...{ targets: "data", exits: { layers: [layer], head: "mlp", tied: false } },
      ...{ training: { ...BATCH, steps: ENDLESS }, saving: { every: ENDLESS } },
    });
    const peers: Duel[] = [];
    try {
      const warmUp = await ours.ask<Turn>(WARM_UP_STEPS);
      const spec = { model: { ...base.config, arch: "gpt2" }, ...BATCH, tunedExit: layer, threads };
      for (const peer of pytorchRuns(python, spec, warmUp, only))
        peers.push(await duel(ours, peer, STEPS_IN_TURN, rounds));
    } finally {
      await ours.close();
    }
    printDuels(BATCH.batchSize * BATCH.seqLength, peers);
  } finally {
    await rm(scratch, { recursive: true, force: true });
  }
}
