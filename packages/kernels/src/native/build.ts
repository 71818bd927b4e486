import { createHash } from "node:crypto";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { mkdir, mkdtemp, rename, rm } from "node:fs/promises";
import { availableParallelism, homedir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { acceptsFlags, addonFlags, compile, findCompiler, nodeApiInclude } from "./compiler.js";

const PACKAGE = fileURLToPath(new URL("../..", import.meta.url));
const SOURCES = join(PACKAGE, "native");

const FLAGS = [
  ...["-std=c++17", "-O2", "-fPIC", "-pthread", "-fvisibility=hidden", "-Wall", "-Wextra", "-DNAPI_VERSION=8"],
  ...["-ffp-contract=off", "-fno-math-errno", "-ftree-vectorize"],
];
const AVX2 = ["-mavx2", "-mfma", "-mf16c"];
const AVX512 = [...AVX2, "-mavx512f", "-mavx512bw", "-mavx512dq", "-mavx512vl"];
const AVX512_BF16 = [...AVX512, "-mavx512bf16"];

interface Unit {
  readonly source: string;
  readonly flags: readonly string[];
  /** Makes it optional: a compiler too old for its flags leaves it out, and otherwise defines this for the rest. */
  readonly macro?: string;
}

function kernelTable(name: string, flags: readonly string[]): Unit {
  return { source: "kernels/table.cc", flags: [...flags, `-DOFFRAMP_KERNEL_TABLE=${name}`] };
}

function decodingTable(name: string, flags: readonly string[]): Unit {
  return { source: "decoding/table.cc", flags: [...flags, `-DOFFRAMP_DECODING_TABLE=${name}`] };
}

const X64_UNITS: readonly Unit[] = [
  kernelTable("kAvx512Kernels", AVX512),
  kernelTable("kAvx2Kernels", AVX2),
  decodingTable("kAvx512VnniDecoding", [...AVX512, "-mavx512vnni", "-mprfchw"]),
  decodingTable("kAvx2Decoding", AVX2),
  { ...decodingTable("kAvx2VnniDecoding", [...AVX2, "-mavxvnni", "-mprfchw"]), macro: "OFFRAMP_HAS_AVX2_VNNI" },
  { source: "kernels/avx512_bf16.cc", flags: AVX512_BF16, macro: "OFFRAMP_HAS_AVX512_BF16" },
  { source: "kernels/amx.cc", flags: [...AVX512_BF16, "-mamx-tile", "-mamx-bf16"], macro: "OFFRAMP_HAS_AMX" },
];

const UNITS: readonly Unit[] = [
  kernelTable("kBaselineKernels", []),
  decodingTable("kBaselineDecoding", []),
  ...(process.arch === "x64" ? X64_UNITS : []),
  // No time is spent in these, so they are built quickly.
  ...["addon.cc", "decoding/binding.cc", "muon.cc", "thread_pool.cc", "workspace.cc"].map((source) => ({
    source,
    flags: ["-O1"],
  })),
];

function userFlags(): string[] {
  return (process.env.CXXFLAGS ?? "").split(/\s+/).filter(Boolean);
}

/** Named after all that goes into it, so a stale build is never loaded. */
function addonName(): string {
  const hash = createHash("sha256").update(JSON.stringify([FLAGS, UNITS, userFlags()]));
  const files = readdirSync(SOURCES, { recursive: true, encoding: "utf8" }).filter((file) => /\.(cc|h)$/.test(file));
  for (const file of files.sort()) hash.update(readFileSync(join(SOURCES, file)));
  return `offramp-${process.platform}-${process.arch}-${hash.digest("hex").slice(0, 16)}.node`;
}

/** In the package, or in the user's cache when the package is read-only. */
function buildFolders(): string[] {
  return [join(PACKAGE, "build"), join(process.env.XDG_CACHE_HOME || join(homedir(), ".cache"), "offramp", "addon")];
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
    args: [...common, ...flags, join(SOURCES, source)],
    object: join(staging, `${index}.o`),
  }));
  const queue = units.values();
  const lanes = await Promise.allSettled(
    Array.from({ length: availableParallelism() }, async () => {
      for (const { args, object } of queue) {
        await compile(compiler, [...FLAGS, ...userFlags(), ...args, "-c", "-o", object]);
      }
    }),
  );
  for (const lane of lanes) if (lane.status === "rejected") throw lane.reason;
  return units.map((unit) => unit.object);
}

/** The path of the addon, which is compiled first if these sources have not been. */
export async function ensureAddon(onBuild?: () => void): Promise<string> {
  const name = addonName();
  const built = buildFolders()
    .map((folder) => join(folder, name))
    .find((path) => existsSync(path));
  if (built) return built;
  const compiler = findCompiler();
  if (!compiler) {
    throw new Error(process.env.CXX ? `CXX names ${process.env.CXX}, which does not run` : "no C++ compiler was found");
  }
  onBuild?.();
  const staging = await makeStagingFolder();
  try {
    const objects = await compileObjects(compiler, staging);
    await compile(compiler, [...addonFlags(), "-pthread", ...userFlags(), ...objects, "-o", join(staging, name)]);
    // A rename, so that processes that build at the same time each see a whole file.
    const path = join(staging, "..", name);
    await rename(join(staging, name), path);
    return path;
  } finally {
    await rm(staging, { recursive: true, force: true });
  }
}
