import { createHash } from "node:crypto";
import { existsSync, readFileSync } from "node:fs";
import { mkdtemp, rename, rm } from "node:fs/promises";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { explainingFileErrors, InputError, makeFolder, packageFile } from "@offramp/base";
import { addonFlags, cacheFolder, compile, compilerRemedy, requireCompiler, userFlags } from "../native/compiler.js";
import { namesIn, type Wheel } from "./wheel.js";

/** The addon only passes calls on, so a higher level would just compile for longer. */
const FLAGS = ["-std=c++20", "-O1", "-Wall", "-Wextra", "-DNAPI_VERSION=8"];

/**
 * NVIDIA's libraries look for these along LD_LIBRARY_PATH first, where another toolkit's may be. `import torch` loads
 * the wheel's own beforehand, and the addon does the same by linking them.
 */
const PRELOADED = [/^libcublasLt\.so\./, /^libnvJitLink\.so\./, /^libnvrtc\.so\./, /^libnvrtc-builtins\.so\./];

function sourceFiles(): string[] {
  const folder = fileURLToPath(packageFile(import.meta.url, "../../native/torch"));
  return namesIn(folder).flatMap((name) => (/\.(cc|h)$/.test(name) ? [join(folder, name)] : []));
}

function preloadedLibraries({ cudaVersion, libraryFolders }: Wheel): string[] {
  // An environment may hold the libraries of two versions of CUDA.
  const major = cudaVersion?.split(".")[0];
  const files = libraryFolders.flatMap((folder) => namesIn(folder).map((name) => ({ folder, name })));
  return PRELOADED.flatMap((pattern) => {
    const file = files.find(({ name }) => pattern.test(name) && name.split(".")[2] === major);
    return file ? [join(file.folder, file.name)] : [];
  });
}

/** The flags that follow the sources. Paths go by -Xlinker, because -Wl would split them at commas. */
export function wheelFlags(wheel: Wheel, platform: NodeJS.Platform = process.platform): string[] {
  const lib = join(wheel.directory, "lib");
  const common = [
    ...["-isystem", join(wheel.directory, "include"), `-L${lib}`],
    ...[lib, ...wheel.libraryFolders].flatMap((folder) => ["-Xlinker", "-rpath", "-Xlinker", folder]),
  ];
  const libraries = ["-ltorch", "-ltorch_cpu", "-lc10"];
  if (platform === "darwin") return [...common, ...libraries];
  return [
    // Every wheel since 2.7 has this ABI.
    ...[...common, "-D_GLIBCXX_USE_CXX11_ABI=1"],
    // An RPATH, unlike a RUNPATH, comes before LD_LIBRARY_PATH and serves the libraries' own dependencies.
    "-Wl,--disable-new-dtags",
    // No symbol of libtorch is used, but it is what brings in the GPU's kernels.
    ...["-Wl,--no-as-needed", ...libraries, ...preloadedLibraries(wheel), "-ldl"],
  ];
}

/** Named after the wheel and the sources, so a stale build is never loaded. Hosts that share a home may differ in CXXFLAGS. */
export function addonPath(wheel: Wheel): string {
  const hash = createHash("sha256").update(JSON.stringify([FLAGS, wheelFlags(wheel), wheel.version, wheel.commit]));
  for (const file of sourceFiles()) hash.update(readFileSync(file));
  return join(cacheFolder("torch"), `${process.platform}-${process.arch}-${hash.digest("hex").slice(0, 16)}.node`);
}

async function compileAddon(wheel: Wheel, output: string, onNotice?: (message: string) => void): Promise<void> {
  const failure = (cause: unknown, remedy: string): InputError =>
    new InputError(
      `The torch backend could not be built for PyTorch ${wheel.version}: ${(cause as Error).message}. ${remedy}`,
      { cause },
    );
  let compiler: string;
  try {
    compiler = requireCompiler();
  } catch (cause) {
    throw failure(cause, compilerRemedy());
  }
  onNotice?.(`Compiling the torch backend for PyTorch ${wheel.version}, in under a minute. This happens once.`);
  const sources = sourceFiles().filter((file) => file.endsWith(".cc"));
  const args = [...FLAGS, ...addonFlags(), ...userFlags(), ...sources, ...wheelFlags(wheel), "-o", output];
  await compile(compiler, args).catch((cause: unknown) => {
    throw failure(cause, "It needs a compiler with C++20, such as GCC 11 or later. Set CXX to one.");
  });
}

/** Compiles the addon to `addonPath`. If `check` refuses the new file, nothing is replaced. */
export async function buildTorchAddon(
  wheel: Wheel,
  onNotice?: (message: string) => void,
  check?: (path: string) => Promise<void>,
): Promise<void> {
  const folder = cacheFolder("torch");
  await makeFolder(folder);
  const staging = await explainingFileErrors("write", folder, () => mkdtemp(join(folder, "staging-")));
  try {
    const built = join(staging, "addon.node");
    await compileAddon(wheel, built, onNotice);
    await check?.(built);
    // A rename, so that processes that build at the same time each see a whole file.
    await rename(built, addonPath(wheel));
  } finally {
    await rm(staging, { recursive: true, force: true });
  }
}

/** The addon's path. It is compiled first if a new version of this package has changed its sources. */
export async function builtTorchAddon(wheel: Wheel, onNotice?: (message: string) => void): Promise<string> {
  const path = addonPath(wheel);
  if (!existsSync(path)) await buildTorchAddon(wheel, onNotice);
  return path;
}
