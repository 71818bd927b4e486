import { cpus } from "node:os";
import { formatTable } from "@offramp/terminal";
import { startServing } from "../served.js";
import { REAL_MODELS } from "../workspace.js";
import { interleave } from "./interleave.js";
import type { BenchOptions } from "./options.js";
import { formatRange, median, ratiosOf } from "./statistics.js";

const TOKENS = 128;

async function write(url: string, model: string): Promise<void> {
  const request = {
    model,
    prompt: "Once",
    max_tokens: TOKENS,
    temperature: 0,
    ignore_eos: true,
    exit: { mode: "full" },
  };
  const response = await fetch(`${url}/v1/completions`, {
    method: "POST",
    headers: { "content-type": "application/json" },
    body: JSON.stringify({ ...request, exit: { mode: "full" } }),
  });
  const reply = await response.text();
  if (!response.ok) throw new Error(reply);
}

/** What two busy engines cost each other: a reply from each at once, against one after the other on all the cores. */
export async function benchSharing({ models, rounds, threads }: BenchOptions): Promise<void> {
  const [model = REAL_MODELS[0] as string] = models;
  const half = Math.max(1, Math.floor(threads / 2));
  const entries = [threads, half].flatMap((count, at) =>
    ["a", "b"].map((name) => ({ model, modelName: `${name}${at}`, threads: count })),
  );
  const { url, stop } = await startServing([], ["--device", "cpu", "--set", `models=${JSON.stringify(entries)}`]);
  const contenders: [string, () => Promise<unknown>][] = [
    [`in turn, ${threads} threads each`, () => write(url, "a0").then(() => write(url, "b0"))],
    [`at once, ${threads} threads each`, () => Promise.all([write(url, "a0"), write(url, "b0")])],
    [`at once, ${half} each`, () => Promise.all([write(url, "a1"), write(url, "b1")])],
    [`in turn, ${half} each`, () => write(url, "a1").then(() => write(url, "b1"))],
  ];
  const speeds = await interleave(contenders, rounds, async ([, run]) => {
    const start = performance.now();
    await run();
    return (2000 * TOKENS) / (performance.now() - start);
  }).finally(stop);
  const rows = contenders.map(([name], at) => {
    const ratios = ratiosOf(speeds[at] as number[], speeds[0] as number[]);
    return [name, median(speeds[at] as number[]).toFixed(0), `${median(ratios).toFixed(2)} (${formatRange(ratios)})`];
  });
  console.log(`\nTwo of ${model} on one server: ${rounds} rounds, ${cpus()[0]?.model}`);
  console.log(formatTable(["replies", "tokens/s in all", "against the first"], rows));
}
