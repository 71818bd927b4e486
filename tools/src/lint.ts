// Biome on all the code, clang-format on the C++, tsc on the source, and knip for what is unused.
// `--write` fixes what can be fixed. The build leaves type checking to this, which takes a third off its time.
import { $, argv, glob } from "zx";
import { ROOT } from "./workspace.js";

const run = $({ cwd: ROOT, stdio: "inherit", nothrow: true, preferLocal: true });
const sources: string[] = await glob(["packages/*/native/**/*.{cc,h}", "tools/*.cc"], { cwd: ROOT });
const results = [
  await run`biome check --error-on-warnings ${argv.write ? ["--write"] : []}`,
  await run`clang-format ${argv.write ? ["-i"] : ["--dry-run", "-Werror"]} ${sources}`,
  await run`turbo run typecheck --output-logs=errors-only`,
  await run`knip`,
];
process.exitCode = results.every((result) => result.ok) ? 0 : 1;
