import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { tensorflowStatus } from "@offramp/kernels";
import { loadGenerator } from "@offramp/text-generation";
import { pretrain } from "@offramp/trainer";
import { ps } from "zx";
import { median } from "../bench/statistics.js";
import { writeDemoCorpus } from "../demo-corpus.js";

const REQUESTS = 500;
const WINDOW = 100;

function residentMegabytes(pid: number): number {
  return Number(/VmRSS:\s+(\d+)/.exec(readFileSync(`/proc/${pid}/status`, "utf8"))?.[1]) / 1000;
}

/** The memory of the engine's process must be level over many requests, of which a fifth are walked away from. */
export async function checkTensorflowRequests(scratch: string): Promise<void> {
  const { available, detail } = await tensorflowStatus();
  if (!available) return console.log(`Skipped: ${detail}`);
  if (process.platform !== "linux") return console.log("Skipped: it reads /proc.");
  const out = join(scratch, "run");
  await pretrain({
    ...{ data: [(await writeDemoCorpus(scratch)).validation], cacheDir: scratch, out, threads: 1, valTokens: 64 },
    model: { layers: 2, hidden: 32, vocabSize: 300 },
    training: { steps: 1, batchSize: 1, seqLength: 64 },
  });
  const generator = await loadGenerator(out, { backend: "tensorflow", threads: 1 });
  const megabytes: number[] = [];
  try {
    const children = await ps.lookup({ ppid: process.pid });
    const engine = children.find((child) => child.arguments.some((word) => word.includes("worker")));
    assert.ok(engine, "the engine must have a process");
    for (let index = 0; index < REQUESTS; index++) {
      const isAborted = index % 5 === 0;
      const options = { seed: index, maxTokens: isAborted ? 50 : 4, ignoreEos: true };
      for await (const _ of generator.stream(`Request ${index}`, options)) if (isAborted) break;
      megabytes.push(residentMegabytes(Number(engine.pid)));
    }
  } finally {
    await generator.dispose();
  }
  const windows = Array.from({ length: REQUESTS / WINDOW }, (_, at) =>
    median(megabytes.slice(at * WINDOW, (at + 1) * WINDOW)),
  );
  console.log(`Median resident MB in each ${WINDOW} requests: ${windows.map((size) => size.toFixed(0)).join(", ")}`);
  assert.ok((windows.at(-1) as number) <= 1.05 * (windows[1] as number), "memory must stay within 5%");
}
