// The checks that are too long for CI, or need Python. Name some to run only those.
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { argv } from "zx";
import { checkDisk } from "./soak/disk.js";
import { checkFinetuning } from "./soak/finetuning.js";
import { checkHarness } from "./soak/harness.js";
import { checkHeads } from "./soak/heads.js";
import { checkHosts } from "./soak/hosts.js";
import { checkKills } from "./soak/kills.js";
import { checkFailures, checkLayouts } from "./soak/layouts.js";
import { checkLossless } from "./soak/lossless.js";
import { checkMegatron } from "./soak/megatron.js";
import { checkLevelMemory } from "./soak/memory.js";
import { checkBert, checkObjectives } from "./soak/objectives.js";
import { checkPeersRead } from "./soak/peers.js";
import { checkDemo, checkOptimizers } from "./soak/quality.js";
import { checkRealModels, checkRoundingCost } from "./soak/real-models.js";
import { checkRequestMemory } from "./soak/requests.js";
import { checkServing } from "./soak/serving.js";
import { checkTokenizers } from "./soak/tokenizers.js";

/** Each gets an empty folder, prints what it measures, and throws if it fails. */
const CHECKS: Readonly<Record<string, (scratch: string) => Promise<void>>> = {
  peers: checkPeersRead,
  tokenizers: checkTokenizers,
  megatron: checkMegatron,
  logits: checkRealModels,
  bert: checkBert,
  objectives: checkObjectives,
  finetuning: checkFinetuning,
  rounding: checkRoundingCost,
  requests: checkRequestMemory,
  lossless: checkLossless,
  heads: checkHeads,
  harness: checkHarness,
  serving: checkServing,
  layouts: checkLayouts,
  failures: checkFailures,
  kills: checkKills,
  disk: checkDisk,
  hosts: checkHosts,
  demo: checkDemo,
  optimizers: checkOptimizers,
  memory: checkLevelMemory,
};

const names: string[] = argv._.length > 0 ? argv._ : Object.keys(CHECKS);
if (!names.every((name) => Object.hasOwn(CHECKS, name))) {
  console.error(`Usage: pnpm soak [NAME...], where each NAME is one of: ${Object.keys(CHECKS).join(", ")}`);
  process.exit(2);
}
let failed: number = 0;
for (const name of names) {
  console.log(`\n${name}`);
  const scratch = await mkdtemp(join(tmpdir(), "offramp-soak-"));
  try {
    await CHECKS[name]?.(scratch);
  } catch (error) {
    console.error(error);
    failed++;
  } finally {
    await rm(scratch, { recursive: true, force: true });
  }
}
console.log(`\n${names.length - failed} passed, ${failed} failed`);
process.exitCode = failed > 0 ? 1 : 0;
