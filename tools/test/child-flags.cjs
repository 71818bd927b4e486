// Loaded first by each process or thread that a test starts.
require("./quick-imports.cjs");

// This sets the optimizer's flags of vitest.config.ts, which NODE_OPTIONS may not hold. They apply to the whole process.
if (require("node:worker_threads").isMainThread) {
  const budget = process.versions.node.startsWith("20.") ? " --interrupt-budget=700000" : "";
  require("node:v8").setFlagsFromString(`--no-turbo-inlining${budget}`);
}
