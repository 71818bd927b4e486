import { $ } from "zx";
import { ROOT } from "../workspace.js";

/** The tests, with the cases and the lengths that `pnpm test` leaves out to stay short. */
export async function checkAllCases(): Promise<void> {
  const env = { ...process.env, OFFRAMP_ALL_CASES: "1", OFFRAMP_REQUIRE_ALL: "1" };
  await $({ cwd: ROOT, env, stdio: "inherit" })`node node_modules/vitest/vitest.mjs run`;
}
