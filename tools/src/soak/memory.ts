import assert from "node:assert/strict";
import { join } from "node:path";
import { nativeStatus, tensorflowStatus, torchStatus } from "@offramp/kernels";
import { type PretrainSettings, pretrain } from "@offramp/trainer";
import { argv } from "zx";
import { median } from "../bench/statistics.js";
import { writeDemoCorpus } from "../demo-corpus.js";

const STEPS = 2000;
const WINDOW = 400;

/** Compares the last steps with those after the warm-up. Both windows hold validations and saves. */
async function requireLevel(label: string, settings: PretrainSettings): Promise<void> {
  const megabytes: number[] = [];
  await pretrain(settings, { onStep: () => void megabytes.push(process.memoryUsage.rss() / 1e6) });
  const windows = Array.from({ length: STEPS / WINDOW }, (_, at) =>
    median(megabytes.slice(at * WINDOW, (at + 1) * WINDOW)),
  );
  console.log(
    `${label}: median resident MB in each ${WINDOW} steps: ${windows.map((size) => size.toFixed(0)).join(", ")}`,
  );
  assert.ok((windows.at(-1) as number) <= 1.05 * (windows[1] as number), "memory must stay within 5%");
}

const SMALL: PretrainSettings = {
  model: { layers: 2, hidden: 64, dropout: 0.1 },
  training: { steps: STEPS, batchSize: 2, seqLength: 32 },
  valTokens: 2048,
};
const RUNS = [
  { backend: "torch", label: "2 layers of width 64", settings: SMALL, status: torchStatus },
  { backend: "tensorflow", label: "2 layers of width 64", settings: SMALL, status: tensorflowStatus },
  { backend: "native", label: "tiny", settings: { training: { steps: STEPS } }, status: nativeStatus },
] as const;

/** On each backend, or on the one that `--backend` names. */
export async function checkLevelMemory(scratch: string): Promise<void> {
  const common = { data: [(await writeDemoCorpus(scratch)).train], cacheDir: scratch };
  const runs = RUNS.filter(({ backend }) => backend === (argv.backend ?? backend));
  assert.ok(runs.length > 0, "--backend must be torch, tensorflow or native");
  for (const { backend, label, settings, status } of runs) {
    const { available, detail } = await status();
    if (available)
      await requireLevel(`${backend}, ${label}`, { ...common, ...settings, backend, out: join(scratch, backend) });
    else console.log(`Skipped the ${backend} backend: ${detail}`);
  }
}
