import { spawnSync } from "node:child_process";
import { cpSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { PACKAGES, readManifest, SCOPE } from "../src/release/packages.js";
import { exampleOf } from "../src/release/readme.js";
import { ROOT } from "../src/workspace.js";

const root = readManifest(ROOT);
const dependencies = PACKAGES.flatMap(({ manifest }) => Object.entries(manifest.dependencies ?? {}));
const spell = (entries) => [...new Set(entries.map(([name, range]) => `${name}@${range}`))].sort();

test("the root, which is all that a git URL installs, repeats the packages' dependencies", () => {
  const thirdParty = dependencies.filter(([name]) => !name.startsWith(SCOPE));
  expect(spell(Object.entries(root.dependencies))).toEqual(spell(thirdParty));
});

test("the packages depend on each other's exact versions", () => {
  expect(dependencies.filter(([name, range]) => name.startsWith(SCOPE) && range !== "workspace:*")).toEqual([]);
});

test.each(PACKAGES)("$name has an example that imports only what its README says to install", (one) => {
  expect(exampleOf(one).code).toContain(Object.keys(one.manifest.bin ?? {})[0] ?? one.manifest.name);
});

test.each([
  ...PACKAGES.flatMap(({ folder, manifest }) => Object.values(manifest.bin ?? {}).map((bin) => [bin, folder])),
  ["bin/run.js", join(ROOT, "tools")],
])("%s, before a build, gives the remedy in one line", (bin, folder) => {
  const unbuilt = mkdtempSync(join(tmpdir(), "offramp-unbuilt-"));
  onTestFinished(() => rmSync(unbuilt, { recursive: true }));
  for (const file of [bin, "package.json"]) cpSync(join(folder, file), join(unbuilt, file));
  const { status, stderr } = spawnSync(process.execPath, [join(unbuilt, bin), "lint"], { encoding: "utf8" });
  expect(status).toBe(1);
  expect(stderr.trim().split("\n")).toEqual([expect.stringContaining(`npx -y ${root.packageManager} bootstrap`)]);
});
