import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFile, rm } from "node:fs/promises";
import { cpus } from "node:os";
import { join } from "node:path";
import { formatBytes } from "@offramp/base";
import { foldersOf, locateModel } from "@offramp/models";
import { formatTable } from "@offramp/terminal";
import { findPython, pythonScript } from "../python.js";
import { OFFRAMP } from "../workspace.js";
import { cachedGguf } from "./decode/peer-files.js";
import { interleave } from "./interleave.js";
import type { BenchOptions } from "./options.js";
import { CACHE } from "./packages.js";
import { formatRange, median } from "./statistics.js";

const MODEL = "HuggingFaceTB/SmolLM2-1.7B-Instruct";
const PROMPT = "The sky is blue because";
/** Enough that a process is still writing when it is stopped. */
const TOKENS = "400";
const CONTENDERS = ["uncached", "first", "second", "llama.cpp"];
const scratchOf = (name: string): string => join(CACHE, "start", name);

interface Contender {
  readonly name: string;
  readonly command: readonly string[];
  readonly env?: NodeJS.ProcessEnv;
  /** Is emptied before each start. */
  readonly emptied?: string;
  /** Its time counts from when it prints the prompt, and not from its launch. */
  readonly isHosted?: boolean;
}

interface Started {
  readonly seconds: number;
  readonly pid: number;
  stop(): Promise<void>;
}

/** Resolves once the process has printed anything beyond its prompt. */
async function start({ command: [program = "", ...args], env, emptied, isHosted }: Contender): Promise<Started> {
  if (emptied) await rm(emptied, { recursive: true, force: true });
  let [from, printed, errors] = [performance.now(), "", ""];
  const child = spawn(program, args, { env: { ...process.env, ...env }, stdio: ["ignore", "pipe", "pipe"] });
  const closed = once(child, "close");
  child.stderr.on("data", (text) => (errors += text));
  const seconds = await new Promise<number>((resolve, reject) => {
    child.stdout.on("data", (text) => {
      if (isHosted && printed === "") from = performance.now();
      printed += text;
      if (printed.length > PROMPT.length) resolve((performance.now() - from) / 1000);
    });
    closed.then(() => reject(new Error(`${program} ended before its first token: ${errors}`)), reject);
  });
  const stop = async (): Promise<void> => {
    child.kill("SIGKILL");
    await closed;
  };
  return { seconds, pid: child.pid as number, stop };
}

/** Of two that run at once: what each has in memory, and what they take together. Only Linux says. */
async function memoryOfTwo(contender: Contender): Promise<string[]> {
  if (process.platform !== "linux" || contender.emptied) return ["", ""];
  const both: Started[] = [];
  try {
    for (const _ of [1, 2]) {
      both.push(await start(contender));
      process.kill((both.at(-1) as Started).pid, "SIGSTOP");
    }
    const reports = await Promise.all(both.map(({ pid }) => readFile(`/proc/${pid}/smaps_rollup`, "utf8")));
    const sumOf = (field: string): number =>
      reports.reduce((sum, report) => sum + 1024 * Number(new RegExp(`^${field}: +(\\d+)`, "m").exec(report)?.[1]), 0);
    return [formatBytes(sumOf("Rss") / 2), formatBytes(sumOf("Pss"))];
  } finally {
    await Promise.all(both.map(({ stop }) => stop()));
  }
}

async function benchModel(model: string, { rounds, threads, only = CONTENDERS }: BenchOptions): Promise<void> {
  const located = await locateModel(model);
  // A folder and not an id, which would add a request to the Hub.
  const { base, exits } = foldersOf(located);
  const generate = [process.execPath, OFFRAMP, "generate", exits, "--device", "cpu", "--threads", `${threads}`];
  const ours = [
    ...generate,
    "--prompt",
    PROMPT,
    "--temperature",
    "0",
    "--max-tokens",
    TOKENS,
    "--ignore-eos",
    "--mode",
    "full",
  ];
  const all: Contender[] = [
    { name: "uncached", command: ours, env: { OFFRAMP_WEIGHT_CACHE_GB: "0" } },
    { name: "first", command: [...ours, "--cache-dir", scratchOf("first")], emptied: scratchOf("first") },
    { name: "second", command: [...ours, "--cache-dir", scratchOf("second")] },
  ];
  if (only.includes("llama.cpp")) {
    const python = await findPython("llama");
    const file = await cachedGguf(python, base, "Q4_K_M", `${threads}`);
    const command = [python, pythonScript("start_llama_cpp.py"), file, `${threads}`, PROMPT, TOKENS];
    all.push({ name: "llama.cpp", command, isHosted: true });
  }
  const contenders = all.filter(({ name }) => only.includes(name));
  const time = (contender: Contender): Promise<number> =>
    start(contender).then(({ seconds, stop }) => stop().then(() => seconds));
  // Untimed, to fill our cache and to bring each side's files into the system's.
  for (const contender of contenders) if (!contender.env && !contender.emptied) await time(contender);
  const times = await interleave(contenders, rounds, time);
  const rows: string[][] = [];
  for (const [at, contender] of contenders.entries()) {
    const seconds = times[at] as number[];
    rows.push([
      contender.name,
      `${median(seconds).toFixed(2)} (${formatRange(seconds)})`,
      ...(await memoryOfTwo(contender)),
    ]);
  }
  console.log(`\n${model}: ${rounds} rounds on ${threads} threads, ${cpus()[0]?.model}`);
  console.log(formatTable(["start", "seconds to the first token", "memory of one", "of two together"], rows));
  if (only.includes("llama.cpp")) console.log("llama.cpp runs Q4_K_M, and its time leaves out the start of Python.");
}

/** The time from a command's launch to its first token, with the files in the system's cache. */
export async function benchStart(options: BenchOptions): Promise<void> {
  const unknown = options.only?.find((name) => !CONTENDERS.includes(name));
  if (unknown) throw new Error(`--only takes ${CONTENDERS.join(", ")}, not ${unknown}.`);
  for (const model of options.models.length > 0 ? options.models : [MODEL])
    await benchModel(model, options).finally(() => rm(scratchOf(""), { recursive: true, force: true }));
}
