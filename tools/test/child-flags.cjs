// Loaded first by each Node process that a test starts. It sets the optimizer's flags of vitest.config.ts, which
// NODE_OPTIONS may not hold. They apply to the whole process.
if (require("node:worker_threads").isMainThread) {
  const budget = process.versions.node.startsWith("20.") ? " --interrupt-budget=700000" : "";
  require("node:v8").setFlagsFromString(`--no-turbo-inlining${budget}`);
}
