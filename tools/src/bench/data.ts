import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { createReadStream } from "node:fs";
import { mkdtemp, rm } from "node:fs/promises";
import { cpus, tmpdir } from "node:os";
import { join } from "node:path";
import { openTokenizer } from "@offramp/models";
import { formatTable } from "@offramp/terminal";
import { $ } from "zx";
import { findPython, pythonScript } from "../python.js";
import { OFFRAMP } from "../workspace.js";
import { writeCorpusOfSize, writeSparseDataset } from "./data/inputs.js";
import { offrampRun } from "./duels.js";
import { interleave } from "./interleave.js";
import type { BenchOptions } from "./options.js";
import { formatRange, median, ratiosOf } from "./statistics.js";

const TOKENIZER = "openai-community/gpt2";
const DEFAULT_MEGABYTES: readonly number[] = [100, 1000];
const SPARSE_TOKENS = 1e10;
/** Makes a Node process print its peak memory last, in bytes, as the peer does. */
const PRINT_PEAK = 'data:text/javascript,process.on("exit",()=>console.log(1024*process.resourceUsage().maxRSS))';

interface Measurement {
  readonly seconds: number;
  readonly peakBytes: number;
}

/** `prepare` against Hugging Face's tokenizers at each size in megabytes, and the start of a run on a huge dataset. */
export async function benchData({ models: sizes, rounds, threads, only }: BenchOptions): Promise<void> {
  const megabytes = sizes.length > 0 ? sizes.map(Number) : DEFAULT_MEGABYTES;
  if (only || !megabytes.every((size) => size > 0)) throw new Error("Name only sizes in megabytes, as in: data 5 20");
  const python = await findPython();
  const scratch = await mkdtemp(join(tmpdir(), "offramp-bench-"));
  try {
    const tokenizer = await openTokenizer(TOKENIZER);
    const folder = join(scratch, "tokenizer");
    await tokenizer.save(folder);
    const [data, ours, theirs] = [join(scratch, "data.jsonl"), join(scratch, "ours"), join(scratch, "theirs.bin")];
    const flags = ["--data", data, "--tokenizer", folder, "--out", ours, "--threads", `${threads}`];
    const commands = [
      [process.execPath, "--import", PRINT_PEAK, OFFRAMP, "prepare", ...flags],
      [
        python,
        pythonScript("prepare_peer.py"),
        join(folder, "tokenizer.json"),
        `${tokenizer.endOfTextId}`,
        data,
        theirs,
      ],
    ];
    console.log(`${TOKENIZER}'s tokenizer, ${threads} threads, ${cpus()[0]?.model}. Times are of whole processes.`);
    const rows: string[][] = [];
    for (const size of megabytes) {
      for (const suffix of [".bin", ".idx"]) await rm(ours + suffix, { force: true });
      await writeCorpusOfSize(data, size * 1e6, scratch);
      const results = await interleave(commands, rounds, (command) => measure(command, threads));
      assert.equal(await hashOf(`${ours}.bin`), await hashOf(theirs), "The two wrote different tokens.");
      const seconds = results.map((turns) => turns.map((turn) => turn.seconds));
      results.forEach((turns, entrant) => {
        const own = seconds[entrant] as number[];
        const speed = ratiosOf(seconds[1] as number[], own);
        rows.push([
          `${size} MB, ${entrant === 0 ? "Offramp" : "tokenizers"}`,
          median(own).toFixed(2),
          (size / median(own)).toFixed(1),
          `${median(speed).toFixed(2)} (${formatRange(speed)})`,
          (Math.max(...turns.map(({ peakBytes }) => peakBytes)) / 1e6).toFixed(0),
        ]);
      });
    }
    console.log(formatTable(["", "seconds", "MB/s", "speed over tokenizers", "peak MB"], rows));
    await measureStart(scratch, folder, threads, rounds);
  } finally {
    await rm(scratch, { recursive: true, force: true });
  }
}

async function measure(command: readonly string[], threads: number): Promise<Measurement> {
  const start = performance.now();
  const { stdout } = await $({ env: { ...process.env, RAYON_NUM_THREADS: `${threads}` } })`${command}`.quiet();
  return { seconds: (performance.now() - start) / 1000, peakBytes: Number(stdout.trim().split("\n").at(-1)) };
}

async function hashOf(path: string): Promise<string> {
  const hash = createHash("sha256");
  for await (const chunk of createReadStream(path)) hash.update(chunk);
  return hash.digest("hex");
}

/** From starting the process to the end of the first step of the default model. */
async function measureStart(scratch: string, tokenizer: string, threads: number, rounds: number): Promise<void> {
  const prefix = join(scratch, "sparse");
  await writeSparseDataset(prefix, SPARSE_TOKENS);
  const [toEnd, toStart]: [number[], number[]] = [[], []];
  for (let round = 0; round < rounds; round++) {
    const start = performance.now();
    const out = join(scratch, `run-${round}`);
    const run = offrampRun("Offramp", "pretrain", { data: [prefix], tokenizer, out, cacheDir: scratch, threads });
    try {
      const { time } = await run.ask<{ time: Record<string, number> }>(1);
      const seconds = (performance.now() - start) / 1000;
      toEnd.push(seconds);
      toStart.push(seconds - Object.values(time).reduce((sum, phase) => sum + phase, 0));
    } finally {
      await run.close();
    }
  }
  console.log(
    `\nOn a sparse dataset of ${SPARSE_TOKENS.toLocaleString("en-US")} tokens, the first step starts after ` +
      `${median(toStart).toFixed(2)} s (${formatRange(toStart)}) and ends after ${median(toEnd).toFixed(2)} s.`,
  );
}
