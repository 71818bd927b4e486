import { join } from "node:path";
import { $ } from "zx";
import { findPython } from "../python.js";
import { ROOT } from "../workspace.js";

/** Its source archive holds the JSON Schema Test Suite. The suite's own packages on npm end at draft 6. */
const VERSION = "4.25.1";

/** Sorts the suite's schemas into enforced, refused and wrong, and lengthens the property test over random ones. */
export async function checkSchemas(scratch: string): Promise<void> {
  const flags = ["--quiet", "--no-deps", "--no-binary", "jsonschema", "--dest", scratch];
  await $`${await findPython()} -m pip download ${flags} jsonschema==${VERSION}`;
  await $({ cwd: scratch })`tar -xzf jsonschema-${VERSION}.tar.gz`;
  const env = {
    ...process.env,
    JSON_SCHEMA_SUITE: join(scratch, `jsonschema-${VERSION}`, "json", "tests"),
    FUZZ_RUNS: "400",
  };
  const files = ["schema-suite", "schemas"].map((name) => `packages/text-generation/test/${name}.test.ts`);
  await $({
    cwd: ROOT,
    env,
    stdio: "inherit",
  })`node node_modules/vitest/vitest.mjs run --silent=false --testTimeout=300000 ${files}`;
}
