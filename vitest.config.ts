import { availableParallelism } from "node:os";
import { defineConfig } from "vitest/config";

export default defineConfig({
  test: {
    include: ["{packages,apps}/*/test/**/*.test.ts", "tools/test/**/*.test.ts"],
    // Processes, not threads: TensorFlow's binding works in only one thread of a process.
    pool: "forks",
    // By default one core is left idle, which on two doubles the time.
    maxWorkers: availableParallelism(),
    // Other packages are imported as built, which Node loads and runs faster than Vite does.
    server: { deps: { external: [/\/dist\//] } },
    testTimeout: 120_000,
    hookTimeout: 120_000,
  },
});
