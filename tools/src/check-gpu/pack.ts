// The archive is a part of the workspace as it is installed, links and all, so everything finds its files as it does here.
import { execFileSync } from "node:child_process";
import {
  cpSync,
  existsSync,
  mkdirSync,
  mkdtempSync,
  readFileSync,
  realpathSync,
  renameSync,
  rmSync,
  statSync,
  writeFileSync,
} from "node:fs";
import { tmpdir } from "node:os";
import { basename, dirname, join, relative } from "node:path";
import { ROOT } from "../workspace.js";

const FOLDER = "offramp-check-gpu";
const MOST_BYTES = 50e6;
/** Beside the packages as built. Vitest runs the kernels' tests from their sources. */
const EXTRAS = [
  ...["LICENSE", "package.json", "tsconfig.base.json", "tools/python", "tools/test/typed-array-equality.ts"],
  ...["tsconfig.json", "src", "test", "native/torch"].map((part) => `packages/kernels/${part}`),
  "packages/base/test/all-cases.ts",
];
const UNUSED = /\.(map|d\.[cm]?ts|tsbuildinfo|pyc)$|\/(readme|changelog)\.md$/i;
/** Packages that the other tools use, and those that are loaded only for the Hub or for style sheets. */
const NEVER_LOADED = /^(@types\/|@offramp\/cli$|@stdlib\/|@?publint|openai$|@huggingface\/hub$|lightningcss$)/;
const LAUNCHER = `#!/bin/sh
here=$(dirname "$0")
exec "$here/node/node" "$here/tools/dist/check-gpu.js" "$@"
`;

type Names = Record<string, unknown> | undefined;
interface Manifest
  extends Record<"dependencies" | "devDependencies" | "optionalDependencies" | "peerDependencies", Names> {
  readonly name: string;
  readonly main?: string;
  readonly peerDependenciesMeta?: Record<string, { optional?: boolean }>;
}

const manifestOf = (folder: string): Manifest => JSON.parse(readFileSync(join(folder, "package.json"), "utf8"));

function dependenciesOf(manifest: Manifest): string[] {
  const { name, dependencies, devDependencies, optionalDependencies, peerDependencies, peerDependenciesMeta } =
    manifest;
  const peers = Object.keys(peerDependencies ?? {}).filter(
    (one) => one === "vite" || !peerDependenciesMeta?.[one]?.optional,
  );
  const own = name === "offramp-tools" ? devDependencies : { ...dependencies, ...optionalDependencies };
  return [...Object.keys(own ?? {}), ...peers].filter((one) => !NEVER_LOADED.test(one));
}

/** Paths inside the package. */
function partsOf(folder: string, { name, main = "" }: Manifest): string[] {
  if (!relative(ROOT, folder).startsWith("node_modules")) return ["package.json", "dist"];
  // These have a dozen other builds, for browsers.
  return name.startsWith("@tensorflow/") ? ["package.json", main] : ["."];
}

/** The link by which Node finds `name` from `folder`. An optional dependency for another system has none. */
function linkTo(name: string, folder: string): string | undefined {
  if (relative(ROOT, folder).startsWith("..")) return undefined;
  const link = join(folder, "node_modules", name);
  return existsSync(link) ? link : linkTo(name, dirname(folder));
}

/** The files, folders and links of the check and of all that it depends on. */
export function packedPaths(): string[] {
  const paths = new Set(EXTRAS.map((path) => join(ROOT, path)));
  const folders = new Set([realpathSync(join(ROOT, "tools"))]);
  const follow = (link: string | undefined): void => {
    if (!link) return;
    paths.add(link);
    folders.add(realpathSync(link));
  };
  for (const name of ["vitest", "fast-check"]) follow(linkTo(name, ROOT));
  for (const folder of folders) {
    const manifest = manifestOf(folder);
    for (const part of partsOf(folder, manifest)) paths.add(join(folder, part));
    for (const name of dependenciesOf(manifest)) follow(linkTo(name, folder));
  }
  return [...paths].map((path) => relative(ROOT, path));
}

/** Fills `target`, which then runs anywhere that this Node does. */
function gather(target: string): void {
  for (const path of packedPaths())
    cpSync(join(ROOT, path), join(target, path), {
      recursive: true,
      verbatimSymlinks: true,
      filter: (one) => !UNUSED.test(one),
    });
  const prefix = dirname(dirname(process.execPath));
  const licence = ["LICENSE", "share/doc/nodejs/LICENSE"].map((path) => join(prefix, path)).find(existsSync);
  cpSync(process.execPath, join(target, "node", "node"));
  if (licence) cpSync(licence, join(target, "node", "LICENSE"));
  writeFileSync(join(target, "check-gpu"), LAUNCHER, { mode: 0o755 });
}

export function pack(archive: string): void {
  mkdirSync(dirname(archive), { recursive: true });
  const [staging, draft] = [mkdtempSync(join(tmpdir(), "offramp-pack-")), `${archive}.partial`];
  try {
    gather(join(staging, FOLDER));
    console.log("Compressing with tar and xz, which takes a minute or two.");
    execFileSync("tar", ["-cJf", draft, "-C", staging, FOLDER], {
      env: { ...process.env, XZ_OPT: "-T0" },
      stdio: "inherit",
    });
    renameSync(draft, archive);
  } finally {
    for (const path of [staging, draft]) rmSync(path, { recursive: true, force: true });
  }
  const { size } = statSync(archive);
  console.log(`${archive} has ${(size / 1e6).toFixed(1)} MB, for ${process.platform} on ${process.arch}. Run there:`);
  console.log(`  tar -xf ${basename(archive)} && ${FOLDER}/check-gpu`);
  if (size > MOST_BYTES) throw new Error(`The archive is over ${MOST_BYTES / 1e6} MB.`);
}
