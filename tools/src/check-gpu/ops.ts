import assert from "node:assert/strict";
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { availableThreads } from "@offramp/base";
import { startVitest } from "vitest/node";
import { ROOT } from "../workspace.js";
import type { Context } from "./context.js";

const TESTS = "packages/kernels/test";
const FAILURES_SHOWN = 12;

/** Runs the torch backend's part of each of the kernels' test files that goes through all the backends. */
export async function checkOps({ device, out, scratch }: Context): Promise<void> {
  const include = readdirSync(join(ROOT, TESTS))
    .map((name) => `${TESTS}/${name}`)
    .filter((path) => path.endsWith(".test.ts"))
    .filter((path) => /\.each\((backends|decoders)UnderTest\b/.test(readFileSync(join(ROOT, path), "utf8")));
  const vitest = await startVitest(
    "test",
    [],
    {
      ...{ config: false, root: ROOT, include, testNamePattern: /\btorch\b/, watch: false, reporters: [{}] },
      ...{ pool: "forks", maxWorkers: Math.min(4, availableThreads()), testTimeout: 60_000 },
      // The op table's suite for int16 is the native backend's alone, and so is empty.
      passWithNoTests: true,
      setupFiles: ["tools/test/typed-array-equality.ts"],
      server: { deps: { external: [/\/dist\//] } },
      env: { OFFRAMP_TEST_DEVICE: device, OFFRAMP_REQUIRE_ALL: "1" },
    },
    { cacheDir: join(scratch, "vite") },
  );
  const failures = vitest.state.getUnhandledErrors().map((error) => String((error as Error).stack ?? error));
  assert.ok(vitest.state.getTestModules().length > 0, `${TESTS} has no such file`);
  for (const file of vitest.state.getTestModules()) {
    const states = Array.from(file.children.allTests(), (test) => test.result().state);
    const count = (wanted: string): number => states.filter((state) => state === wanted).length;
    console.log(`${file.relativeModuleId}: ${count("passed")} passed, ${count("failed")} failed.`);
    if (count("passed") === 0) failures.push(`${file.relativeModuleId}: no test has passed`);
    for (const { message } of [file, ...file.children.allSuites()].flatMap((suite) => suite.errors()))
      failures.push(`${file.relativeModuleId}: ${message}`);
    for (const test of file.children.allTests("failed"))
      failures.push(
        `${test.fullName}: ${test
          .result()
          .errors?.map(({ message }) => message)
          .join("\n")}`,
      );
  }
  for (const failure of failures.slice(0, FAILURES_SHOWN)) console.log(`  ${failure.split("\n")[0]?.slice(0, 240)}`);
  const path = join(out, "op-failures.txt");
  if (failures.length > 0) {
    writeFileSync(path, `${failures.join("\n\n")}\n`);
    console.log(`FAILED: ${path} has each failure in full.`);
    process.exitCode = 1;
  }
}
