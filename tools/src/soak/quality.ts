import assert from "node:assert/strict";
import { join } from "node:path";
import { formatScores } from "@offramp/terminal/training";
import { evaluate, pretrain } from "@offramp/trainer";
import { $ } from "zx";
import { writeDemoCorpus } from "../demo-corpus.js";
import { ROOT } from "../workspace.js";

async function requireBitsPerByte(run: string, validation: string, cacheDir: string, most: number): Promise<number> {
  const { exits } = await evaluate(run, { data: [validation], cacheDir });
  console.log(formatScores(exits));
  const reached = exits.at(-1)?.bitsPerByte ?? Number.NaN;
  assert.ok(reached <= most, `the full model must reach ${most} bits per byte`);
  return reached;
}

/** The README's first command, in a fresh clone of the last commit, with empty caches but pnpm's own. */
export async function checkDemo(scratch: string): Promise<void> {
  const clone = join(scratch, "clone");
  await $`git clone --quiet ${ROOT} ${clone}`;
  const start = performance.now();
  const env = { ...process.env, XDG_CACHE_HOME: join(scratch, "cache") };
  const { stdout, stderr } = await $({ cwd: clone, env })`npx -y pnpm@10.34.10 demo`;
  console.log(`The demo took ${((performance.now() - start) / 1000).toFixed(0)} s, with its install and build.`);
  assert.match(stderr, /native backend/);
  assert.match(stdout, /The state of the union.{100}[\s\S]*report\.html/);
  await requireBitsPerByte(join(clone, "runs", "demo"), (await writeDemoCorpus(scratch)).validation, scratch, 1.43);
}

/** AdamW reaches its own target, and Muon, the default, reaches AdamW's result in two thirds of the steps. */
export async function checkOptimizers(scratch: string): Promise<void> {
  const { train, validation } = await writeDemoCorpus(scratch);
  const run = async (kind: "adamw" | "muon", steps: number, most: number): Promise<number> => {
    const out = join(scratch, kind);
    await pretrain({
      data: [train],
      valData: [validation],
      out,
      cacheDir: scratch,
      optimizer: { kind },
      training: { steps },
    });
    console.log(`${kind}, ${steps} steps`);
    return requireBitsPerByte(out, validation, scratch, most);
  };
  await run("muon", 400, await run("adamw", 600, 1.52));
}
