import { availableParallelism } from "node:os";
import { defineConfig } from "vitest/config";

/** These take longer to start than to run, and leave nothing behind, so they share their processes. */
const LIGHT = [
  "packages/{base,checkpoint,data,early-exit,models,optimizer,tokenizer,transformer}/test/**/!(atomic|export|hub|machine-limits).test.ts",
  "{apps/terminal,tools}/test/*.test.ts",
];

export default defineConfig({
  test: {
    projects: [
      { extends: true, test: { name: "isolated", include: ["{packages,apps}/*/test/**/*.test.ts"], exclude: LIGHT } },
      { extends: true, test: { name: "light", include: LIGHT, isolate: false } },
    ],
    // Processes, not threads: TensorFlow's binding works in only one thread of a process.
    pool: "forks",
    setupFiles: ["tools/test/typed-array-equality.ts"],
    // By default one core is left idle, which on two doubles the time.
    maxWorkers: availableParallelism(),
    // Other packages are imported as built, which Node loads and runs faster than Vite does.
    server: { deps: { external: [/\/dist\//] } },
    testTimeout: 120_000,
    hookTimeout: 120_000,
  },
});
