import { execFile, spawnSync } from "node:child_process";
import { homedir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { requireFrom } from "@offramp/base";

/** The C++ compiler that `CXX` names or, without that variable, the first usual one that runs. */
export function findCompiler(): string | undefined {
  // On Windows, GCC does not align the stack for AVX. LLVM-MinGW goes first, under the name that only it has, because
  // plain LLVM has no C++ library of its own and works only beside Visual Studio's Build Tools.
  const mingw = `${process.arch === "arm64" ? "aarch64" : "x86_64"}-w64-mingw32-clang++`;
  const usual = process.platform === "win32" ? [mingw, "clang++"] : ["c++", "g++", "clang++"];
  const candidates = process.env.CXX ? [process.env.CXX] : usual;
  return candidates.find((name) => spawnSync(name, ["--version"], { stdio: "ignore" }).status === 0);
}

export function requireCompiler(): string {
  const compiler = findCompiler();
  if (compiler) return compiler;
  throw new Error(process.env.CXX ? `CXX names ${process.env.CXX}, which does not run` : "no C++ compiler was found");
}

export function userFlags(): string[] {
  return (process.env.CXXFLAGS ?? "").split(/\s+/).filter(Boolean);
}

/** A folder of the user's for what has been compiled. */
export function cacheFolder(name: string): string {
  return join(process.env.XDG_CACHE_HOME || join(homedir(), ".cache"), "offramp", name);
}

export function acceptsFlags(compiler: string, flags: readonly string[]): boolean {
  return spawnSync(compiler, [...flags, "-E", "-x", "c++", "-"], { input: "" }).status === 0;
}

/** Runs the compiler. A failure's message holds its diagnostics. */
export async function compile(compiler: string, args: readonly string[]): Promise<void> {
  try {
    await promisify(execFile)(compiler, args, { maxBuffer: 2 ** 26 });
  } catch (cause) {
    const { stderr, message, signal } = cause as Error & { stderr?: string; signal?: string };
    // Node does not pass on what `nohup` set, so a hang-up that this process survives still kills the compiler.
    if (signal === "SIGHUP") return compile(compiler, args);
    throw new Error(`${compiler} failed: ${(stderr || message).trim().slice(0, 4000)}`, { cause });
  }
}

/** Node-API's headers come from an npm package, so a build downloads nothing. */
function nodeApiFiles(): { include_dir: string; def_paths: Record<string, string> } {
  return requireFrom(import.meta.url)("node-api-headers");
}

export function nodeApiInclude(): string {
  return `-I${nodeApiFiles().include_dir}`;
}

/** A Windows library must say where its symbols are. LLVM's tool makes that list, in `folder`, from Node-API's. */
export async function nodeImportLibraries(compiler: string, folder: string): Promise<string[]> {
  const tool = spawnSync(compiler, ["-print-prog-name=llvm-dlltool"], { encoding: "utf8" }).stdout.trim();
  const machine = process.arch === "arm64" ? "arm64" : "i386:x86-64";
  const libraries: string[] = [];
  for (const [name, definition] of Object.entries(nodeApiFiles().def_paths)) {
    libraries.push(join(folder, `${name}.lib`));
    await compile(tool, ["-m", machine, "-D", "node.exe", "-d", definition, "-l", libraries.at(-1) as string]);
  }
  return libraries;
}

/** What makes a shared library that Node can load. */
export function addonFlags(): string[] {
  // With its C++ library inside it, since Windows would not find MinGW's DLLs.
  if (process.platform === "win32") return ["-shared", "-static", nodeApiInclude()];
  const resolveInNode = process.platform === "darwin" ? ["-undefined", "dynamic_lookup"] : [];
  return ["-shared", "-fPIC", nodeApiInclude(), ...resolveInNode];
}

/** How to get a compiler that has a C++ library. */
export function compilerRemedy(platform: NodeJS.Platform = process.platform): string {
  const install =
    platform === "win32"
      ? "`winget install MartinStorsjo.LLVM-MinGW.UCRT`, then open a new terminal"
      : platform === "darwin"
        ? "`xcode-select --install`"
        : "`apt install g++`, `dnf install gcc-c++` or `apk add g++`";
  return `Install a C++ compiler (${install}) or set CXX to one, and run the command again.`;
}
