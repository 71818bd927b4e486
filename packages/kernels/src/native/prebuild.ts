// Compiles the addon ahead of its first use. A failure is only a warning, because the reference backend still works.
import { ensureAddon } from "./build.js";
import { COMPILER_REMEDY } from "./compiler.js";

try {
  await ensureAddon();
} catch (error) {
  process.emitWarning(`The native kernels were not built: ${(error as Error).message}. ${COMPILER_REMEDY}`);
}
