import assert from "node:assert/strict";
import { join } from "node:path";
import { tensorflowStatus, torchStatus } from "@offramp/kernels";
import { type PretrainSettings, pretrain } from "@offramp/trainer";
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

export async function checkLevelMemory(scratch: string): Promise<void> {
  const common = { data: [(await writeDemoCorpus(scratch)).train], cacheDir: scratch };
  await requireLevel("native, tiny", {
    ...common,
    out: join(scratch, "native"),
    backend: "native",
    training: { steps: STEPS },
  });
  for (const [backend, status] of [
    ["torch", torchStatus],
    ["tensorflow", tensorflowStatus],
  ] as const) {
    const { available, detail } = await status();
    if (!available) {
      console.log(`Skipped the ${backend} backend: ${detail}`);
      continue;
    }
    await requireLevel(`${backend}, 2 layers of width 64`, {
      ...{ ...common, out: join(scratch, backend), backend },
      model: { layers: 2, hidden: 64, dropout: 0.1 },
      training: { steps: STEPS, batchSize: 2, seqLength: 64 },
      valTokens: 2048,
    });
  }
}
