import assert from "node:assert/strict";
import { join } from "node:path";
import { formatScores } from "@offramp/terminal";
import { evaluate, pretrain } from "@offramp/trainer";
import { $ } from "zx";
import { writeDemoCorpus } from "../demo-corpus.js";
import { ROOT } from "../workspace.js";

async function requireBitsPerByte(run: string, validation: string, cacheDir: string, most: number): Promise<void> {
  const { exits } = await evaluate(run, { data: [validation], cacheDir });
  console.log(formatScores(exits));
  assert.ok((exits.at(-1)?.bitsPerByte ?? Number.NaN) <= most, `the full model must reach ${most} bits per byte`);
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

export async function checkAdamW(scratch: string): Promise<void> {
  const { train, validation } = await writeDemoCorpus(scratch);
  const out = join(scratch, "run");
  await pretrain({ data: [train], valData: [validation], out, cacheDir: scratch, optimizer: { kind: "adamw" } });
  await requireBitsPerByte(out, validation, scratch, 1.52);
}
