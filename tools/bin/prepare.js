// Builds the clone that a package manager makes when it installs from a git URL. npm calls this as `prepare`, twice, and
// pnpm as `prepack`. It is JavaScript because nothing is built yet.
import { execSync } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import { basename } from "node:path";

const { npm_lifecycle_event: event, npm_execpath: manager = "" } = process.env;
// pnpm also calls `prepare` at every install in a developer's clone.
if (event === "prepack" || !(basename(manager).startsWith("pnpm") || existsSync("bundle"))) {
  const { packageManager } = JSON.parse(readFileSync("package.json", "utf8"));
  // `npm install -g` passes its settings down, and with CI pnpm replaces npm's node_modules without asking.
  const env = { ...process.env, npm_config_global: "false", npm_config_location: "project", CI: "true" };
  for (const task of ["install --frozen-lockfile --ignore-scripts --prod=false", "-r build"]) {
    execSync(`npx -y ${packageManager} ${task}`, { env, stdio: "inherit" });
  }
  const { writeBundle } = await import("../dist/release/bundle.js");
  await writeBundle();
}
