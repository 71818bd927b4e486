import { createHash } from "node:crypto";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { mkdir, mkdtemp, rename, rm } from "node:fs/promises";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { availableThreads, packageFile } from "@offramp/base";
import {
  acceptsFlags,
  addonFlags,
  cacheFolder,
  compile,
  nodeApiInclude,
  nodeImportLibraries,
  requireCompiler,
  userFlags,
} from "./compiler.js";
import { UNITS } from "./units.js";

const sourcesFolder = (): string => fileURLToPath(packageFile(import.meta.url, "../../native/"));
const inPackage = (...names: string[]): string => join(sourcesFolder(), "..", ...names);

const FLAGS = [
  ...["-std=c++17", "-O2", "-Wall", "-Wextra", "-DNAPI_VERSION=8"],
  ...(process.platform === "win32" ? [] : ["-fPIC", "-pthread", "-fvisibility=hidden"]),
  ...["-ffp-contract=off", "-fno-math-errno", "-ftree-vectorize"],
];

/** By the extra flags, since reading the sources would be most of the time that it takes to open a backend. */
const names: Map<string, string> = new Map();

/** Named after all that goes into it, so a stale build is never loaded. */
export function addonName(extraFlags: readonly string[]): string {
  const known = names.get(extraFlags.join(" "));
  if (known) return known;
  const hash = createHash("sha256").update(JSON.stringify([FLAGS, UNITS, extraFlags]));
  const sources = sourcesFolder();
  const files = readdirSync(sources, { recursive: true, encoding: "utf8" }).filter((file) =>
    /^(?!torch).*\.(cc|h)$/.test(file),
  );
  for (const file of files.map((path) => path.replaceAll("\\", "/")).sort())
    hash.update(readFileSync(join(sources, file)));
  const name = `offramp-${process.platform}-${process.arch}-${hash.digest("hex").slice(0, 16)}.node`;
  names.set(extraFlags.join(" "), name);
  return name;
}

/** In the package, or in the user's cache when the package is read-only. */
function buildFolders(): string[] {
  return [inPackage("build"), cacheFolder("addon")];
}

async function makeStagingFolder(): Promise<string> {
  let failure: unknown;
  for (const folder of buildFolders()) {
    try {
      await mkdir(folder, { recursive: true });
      return await mkdtemp(join(folder, "staging-"));
    } catch (error) {
      failure = error;
    }
  }
  throw failure;
}

async function compileObjects(compiler: string, staging: string): Promise<string[]> {
  const chosen = UNITS.filter(({ macro, flags }) => !macro || acceptsFlags(compiler, flags));
  const common = [nodeApiInclude(), ...chosen.flatMap(({ macro }) => (macro ? [`-D${macro}`] : []))];
  const units = chosen.map(({ source, flags }, index) => ({
    args: [...common, ...flags, join(sourcesFolder(), source)],
    object: join(staging, `${index}.o`),
  }));
  const queue = units.values();
  const lanes = await Promise.allSettled(
    Array.from({ length: availableThreads() }, async () => {
      for (const { args, object } of queue) {
        await compile(compiler, [...FLAGS, ...userFlags(), ...args, "-c", "-o", object]);
      }
    }),
  );
  for (const lane of lanes) if (lane.status === "rejected") throw lane.reason;
  return units.map((unit) => unit.object);
}

/** Where a package that comes with the addon for this platform has it. */
export function prebuiltPath(): string {
  return inPackage("prebuilds", addonName([]));
}

/** The addon, if it has been compiled on this machine. */
export function findBuilt(): string | undefined {
  const name = addonName(userFlags());
  return buildFolders()
    .map((folder) => join(folder, name))
    .find((path) => existsSync(path));
}

/** Compiles the addon, and gives its path. */
export async function buildAddon(onNotice?: (message: string) => void): Promise<string> {
  const name = addonName(userFlags());
  const compiler = requireCompiler();
  onNotice?.("Compiling the native kernels, which takes a minute or two. This happens once.");
  const staging = await makeStagingFolder();
  try {
    const objects = await compileObjects(compiler, staging);
    const libraries = process.platform === "win32" ? await nodeImportLibraries(compiler, staging) : ["-pthread"];
    await compile(compiler, [...addonFlags(), ...userFlags(), ...objects, ...libraries, "-o", join(staging, name)]);
    // A rename, so that processes that build at the same time each see a whole file.
    const path = join(staging, "..", name);
    await rename(join(staging, name), path).catch((error: unknown) => {
      // Windows will not replace one that another process has finished and loaded.
      if (!existsSync(path)) throw error;
    });
    return path;
  } finally {
    await rm(staging, { recursive: true, force: true });
  }
}
