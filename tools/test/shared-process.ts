// Runs before every test file, and leaves the process as the next file expects to find it.
import { open } from "node:fs/promises";
import { createRequire } from "node:module";
import { join } from "node:path";
import { afterAll, expect, vi } from "vitest";

createRequire(import.meta.url)("./quick-imports.cjs");

// Node takes a tenth of a second to read these as it starts. This process has them already, and no child needs them.
delete process.env.NODE_EXTRA_CA_CERTS;

const CHILD_FLAGS = `--require ${JSON.stringify(join(import.meta.dirname, "child-flags.cjs"))}`;
if (!process.env.NODE_OPTIONS?.includes(CHILD_FLAGS))
  process.env.NODE_OPTIONS = `${process.env.NODE_OPTIONS ?? ""} ${CHILD_FLAGS}`.trim();

// With torch set up, the default backend would be a GPU's. Only the tests of the ops are written for any device.
if (!/kernels[\\/]test[\\/](?!machine|native)/.test(expect.getState().testPath))
  process.env.CUDA_VISIBLE_DEVICES = "-1";

// Each flush waits milliseconds for the disk, and only a power cut would show it. Base's tests and child processes flush.
if (!/packages[\\/]base[\\/]/.test(expect.getState().testPath)) {
  const handle = await open(import.meta.filename);
  await handle.close();
  vi.spyOn(Object.getPrototypeOf(handle), "sync").mockResolvedValue();
}

afterAll(() => {
  vi.useRealTimers().restoreAllMocks().unstubAllEnvs().unstubAllGlobals();
});
