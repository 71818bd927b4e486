import assert from "node:assert/strict";
import { delimiter, join } from "node:path";
import { $ } from "zx";
import { ROOT } from "../workspace.js";

/** The supported versions besides 20, on which the tests run every day. */
const MAJORS: readonly number[] = [22, 24];

/** The whole suite must pass on each, with nothing skipped, so it needs all that `.ci/run` sets up. */
export async function checkNodes(scratch: string): Promise<void> {
  const failed: string[] = [];
  for (const major of MAJORS) {
    const prefix = join(scratch, String(major));
    await $`npm install --prefix ${prefix} --no-audit --no-fund node@${major}`.quiet();
    // First on the PATH, so that whatever the tests start runs on it too.
    const PATH = [join(prefix, "node_modules", "node", "bin"), process.env.PATH].join(delimiter);
    const run = $({ cwd: ROOT, env: { ...process.env, PATH, OFFRAMP_REQUIRE_ALL: "1" } });
    const version = (await run`node --version`).stdout.trim();
    assert(version.startsWith(`v${major}.`), `The package node@${major} gave ${version}`);
    console.log(`Node ${version}`);
    const { ok } = await run({ stdio: "inherit", nothrow: true })`node node_modules/vitest/vitest.mjs run`;
    if (!ok) failed.push(version);
  }
  assert(failed.length === 0, `The tests fail on Node ${failed.join(" and ")}`);
}
