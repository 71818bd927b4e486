// Builds every package, unless nothing has changed since this last did. It is JavaScript because nothing is built yet.
import { execSync } from "node:child_process";
import { existsSync, readdirSync, statSync, utimesSync, writeFileSync } from "node:fs";
import { join } from "node:path";

const STAMP = "node_modules/.offramp-built";

const below = (folder, recursive) => readdirSync(folder, { recursive }).map((name) => join(folder, name));
const changedAt = (path) => statSync(path, { throwIfNoEntry: false })?.ctimeMs ?? Number.POSITIVE_INFINITY;

const packages = [...below("packages"), ...below("apps"), "tools"].filter((folder) => existsSync(join(folder, "src")));
const sources = packages.flatMap((folder) => [
  ...["package.json", "tsconfig.json", "src"].map((name) => join(folder, name)),
  ...below(join(folder, "src"), true),
]);
const builtAt = statSync(STAMP, { throwIfNoEntry: false })?.mtimeMs ?? 0;
const isCurrent =
  packages.every((folder) => existsSync(join(folder, "dist"))) &&
  ["pnpm-lock.yaml", "tsconfig.base.json", ...sources].every((path) => changedAt(path) < builtAt);

if (!isCurrent) {
  // The stamp has the time of the start, so that an edit during the build counts as a change.
  const start = new Date();
  writeFileSync(STAMP, "");
  utimesSync(STAMP, 0, 0);
  execSync("pnpm -r build", { stdio: "inherit" });
  utimesSync(STAMP, start, start);
}
