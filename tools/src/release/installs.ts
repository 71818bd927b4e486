// The ways in which a user gets Offramp, each into a new folder.
import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { cp, readdir, rm } from "node:fs/promises";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { ROOT } from "../workspace.js";
import type { Release } from "./pack.js";
import { knownRanges, type Package, type Ranges, readManifest } from "./packages.js";
import { createProject, type Project } from "./project.js";
import { exampleOf } from "./readme.js";
import { shellIn } from "./shell.js";

/** These are promised to need neither TensorFlow.js nor the addon. */
const LIGHT: readonly string[] = ["base", "data", "tokenizer", "checkpoint", "core-parallel"];
const NPM_FLAGS: readonly string[] = ["--no-audit", "--no-fund", "--prefer-offline", "--engine-strict"];

/** With no hoisting, so that a package can reach only what it declares. Ours come from their tarballs. */
export async function installWithPnpm(folder: string, { tarballs }: Release, ranges: Ranges): Promise<Project> {
  const ours = Object.fromEntries(Object.entries(tarballs).map(([name, path]) => [name, `file:${path}`]));
  const project = await createProject(folder, {
    manifest: {
      packageManager: readManifest(ROOT).packageManager,
      dependencies: Object.fromEntries(Object.entries(ranges).map(([name, range]) => [name, ours[name] ?? range])),
      // Only what is asked for is installed: these say where to find it.
      pnpm: { overrides: ours },
    },
  });
  await project.install`pnpm install --ignore-scripts --prefer-offline --no-frozen-lockfile --config.hoist=false`;
  return project;
}

export async function installAlone(folder: string, release: Release, one: Package): Promise<Project> {
  const wanted = [one.manifest.name, ...exampleOf(one).companions];
  const project = await installWithPnpm(folder, release, knownRanges(one, wanted));
  const banned = LIGHT.includes(one.name) ? /^@(tensorflow\+|offramp\+kernels)/ : /^@tensorflow\+tfjs-node/;
  const found = (await readdir(join(folder, "node_modules", ".pnpm"))).filter((name) => banned.test(name));
  assert(found.length === 0, `${one.manifest.name} brings in ${found.join(", ")}`);
  return project;
}

/** No prebuild can stand in for these, since each user compiles them for their own PyTorch. */
async function checkTorchSources(modules: string): Promise<void> {
  const sources = (parent: string): Promise<string[]> => readdir(join(parent, "kernels", "native", "torch"));
  assert.deepEqual(await sources(join(modules, "@offramp")), await sources(join(ROOT, "packages")));
}

/** Through npm, as on a platform that has no prebuild. */
export async function installWithoutPrebuild(folder: string, { tarballs }: Release): Promise<Project> {
  const project = await createProject(folder, { hasCompiler: true });
  await project.install`npm install --ignore-scripts ${NPM_FLAGS} ${Object.values(tarballs)}`;
  await checkTorchSources(join(folder, "node_modules"));
  await rm(join(folder, "node_modules", "@offramp", "kernels", "prebuilds"), { recursive: true });
  return project;
}

/** A repository of the working tree, so that what is checked is what was packed, committed or not. */
async function commitWorkingTree(repository: string): Promise<void> {
  const { stdout } = await shellIn(ROOT)`git ls-files -z --cached --others --exclude-standard`;
  for (const path of stdout.split("\0")) {
    if (path !== "" && existsSync(join(ROOT, path))) await cp(join(ROOT, path), join(repository, path));
  }
  const run = shellIn(repository);
  await run`git init`;
  await run`git add --all`;
  await run`git -c user.name=check -c user.email= commit --no-gpg-sign --no-verify --message Snapshot`;
}

export async function installFromGit(folder: string, { prebuilds }: Release): Promise<Project> {
  const repository = `${folder}-repository`;
  await commitWorkingTree(repository);
  const project = await createProject(folder);
  await project.install`npm install ${NPM_FLAGS} git+${pathToFileURL(repository).href}`;
  // This saves a second compilation. A prebuild is named after the sources, so it loads only if they all arrived.
  const bundled = join(folder, "node_modules", "offramp", "bundle", "node_modules");
  await cp(prebuilds, join(bundled, "@offramp", "kernels", "prebuilds"), { recursive: true });
  await checkTorchSources(bundled);
  return project;
}
