import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { formatTable } from "@offramp/terminal";
import { loadGenerator } from "@offramp/text-generation";
import { $ } from "zx";
import { writeDemoCorpus } from "../demo-corpus.js";
import { REAL_MODELS } from "../workspace.js";
import { ENDLESS, offrampRun, WARM_UP_STEPS } from "./duels.js";
import { interleave } from "./interleave.js";
import type { BenchOptions } from "./options.js";
import { formatRange, median, ratiosOf } from "./statistics.js";
import type { Turn } from "./train-turn.js";

const NEIGHBOURS = ["none", "on one core", "free to move"] as const;

interface Job {
  /** Does a fixed amount of work, and gives its seconds. */
  time(): Promise<number>;
  close(): Promise<void>;
}

async function beside(neighbour: (typeof NEIGHBOURS)[number], job: Job): Promise<number> {
  if (neighbour === "none") return job.time();
  const busy = spawn(process.execPath, ["-e", "console.log(); for (;;);"]);
  try {
    await once(busy.stdout, "data");
    if (neighbour === "on one core") await $({ quiet: true })`taskset --pid --cpu-list 0 ${busy.pid}`;
    return await job.time();
  } finally {
    busy.kill();
    await once(busy, "exit");
  }
}

async function compare(
  title: string,
  { threads, rounds }: BenchOptions,
  open: (threads: number) => Promise<Job>,
): Promise<void> {
  const [all, fewer] = [await open(threads), await open(threads - 1)];
  try {
    const entrants = [
      { job: fewer, threads: threads - 1, neighbour: "none" as const },
      ...NEIGHBOURS.map((neighbour) => ({ job: all, threads, neighbour })),
    ];
    const times = await interleave(entrants, rounds, ({ job, neighbour }) => beside(neighbour, job));
    const rows = entrants.map(({ threads, neighbour }, index) => {
      const ratios = ratiosOf(times[0] as number[], times[index] as number[]);
      return [String(threads), neighbour, median(ratios).toFixed(2), formatRange(ratios)];
    });
    console.log(`\n${title}\n${formatTable(["threads", "busy neighbour", "speed", "range"], rows)}`);
  } finally {
    for (const job of [all, fewer]) await job.close();
  }
}

/** A busy process should cost a pool about one core, so speeds are against a pool of one thread fewer, left alone. */
export async function benchNeighbour(options: BenchOptions): Promise<void> {
  if (options.threads < 2 || options.only) throw new Error("This benchmark needs two threads or more, and no --only.");
  const scratch = await mkdtemp(join(tmpdir(), "offramp-bench-"));
  try {
    const data = [(await writeDemoCorpus(scratch)).train];
    await compare("Training tiny", options, async (threads) => {
      const settings = { data, out: join(scratch, `run-${threads}`), cacheDir: scratch, threads };
      const run = offrampRun("Offramp", "pretrain", {
        ...settings,
        training: { steps: ENDLESS },
        saving: { every: ENDLESS },
      });
      await run.ask(WARM_UP_STEPS);
      return { time: async () => median((await run.ask<Turn>(2)).seconds), close: () => run.close() };
    });
    for (const model of options.models.length > 0 ? options.models : REAL_MODELS.slice(0, 1)) {
      await compare(`Decoding ${model}`, options, async (threads) => {
        const generator = await loadGenerator(model, { device: "cpu", threads });
        const request = { maxTokens: 96, mode: "full", ignoreEos: true } as const;
        const time = async (): Promise<number> => (await generator.generate("Once", request)).stats.decodeSeconds;
        await time();
        return { time, close: () => generator.dispose() };
      });
    }
  } finally {
    await rm(scratch, { recursive: true, force: true });
  }
}
