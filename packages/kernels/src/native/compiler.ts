import { execFile, spawnSync } from "node:child_process";
import { createRequire } from "node:module";
import { promisify } from "node:util";

/** The C++ compiler that `CXX` names or, without that variable, the first usual one that runs. */
export function findCompiler(): string | undefined {
  const candidates = process.env.CXX ? [process.env.CXX] : ["c++", "g++", "clang++"];
  return candidates.find((name) => spawnSync(name, ["--version"], { stdio: "ignore" }).status === 0);
}

export function acceptsFlags(compiler: string, flags: readonly string[]): boolean {
  return spawnSync(compiler, [...flags, "-E", "-x", "c++", "-"], { input: "" }).status === 0;
}

/** Runs the compiler. A failure's message holds its diagnostics. */
export async function compile(compiler: string, args: readonly string[]): Promise<void> {
  try {
    await promisify(execFile)(compiler, args, { maxBuffer: 2 ** 26 });
  } catch (cause) {
    const { stderr, message } = cause as Error & { stderr?: string };
    throw new Error(`${compiler} failed: ${(stderr || message).trim().slice(0, 4000)}`, { cause });
  }
}

/** Node-API's headers come from an npm package, so a build downloads nothing. */
export function nodeApiInclude(): string {
  const headers = createRequire(import.meta.url)("node-api-headers") as { include_dir: string };
  return `-I${headers.include_dir}`;
}

/** What makes a shared library that Node can load. */
export function addonFlags(): string[] {
  const resolveInNode = process.platform === "darwin" ? ["-undefined", "dynamic_lookup"] : [];
  return ["-shared", "-fPIC", nodeApiInclude(), ...resolveInNode];
}

export const COMPILER_REMEDY: string =
  "Install a C++ compiler (`apt install g++`, `xcode-select --install`) or set CXX to one, and run the command again.";
