// What the llama.cpp peers need on disk. It is made on first use and kept in a folder that git ignores.
import { createHash } from "node:crypto";
import { existsSync } from "node:fs";
import { mkdir, readdir, readFile, realpath, stat } from "node:fs/promises";
import { join } from "node:path";
import { $ } from "zx";
import { pythonScript } from "../../python.js";
import { CACHE, cachedPackages } from "../packages.js";

const NODE_LLAMA_CPP_VERSION = "3.22.3";

/** The Q8_0 file for a Hugging Face folder. It is written again if the folder or the converter has changed. */
export async function cachedGguf(python: string, folder: string): Promise<string> {
  const converter = pythonScript("write_gguf.py");
  const hash = createHash("sha256")
    .update(await readFile(converter))
    .update(await realpath(folder));
  for (const name of (await readdir(folder)).sort()) {
    const { size, mtimeMs } = await stat(join(folder, name));
    hash.update(JSON.stringify([name, size, mtimeMs]));
  }
  const path = join(CACHE, `${hash.digest("hex").slice(0, 16)}.q8_0.gguf`);
  if (!existsSync(path)) {
    console.error(`  writing ${path}`);
    await mkdir(CACHE, { recursive: true });
    await $`${python} ${converter} ${folder} ${path}`;
  }
  return path;
}

function prebuiltPackage(): string {
  const { platform, arch } = process;
  if (platform === "darwin") return arch === "arm64" ? "mac-arm64-metal" : "mac-x64";
  return `${platform === "win32" ? "win" : platform}-${arch === "arm" ? "armv7l" : arch}`;
}

/** Installs node-llama-cpp with its prebuilt CPU binary, and returns the folder that holds its `node_modules`. */
export async function cachedNodeLlamaCpp(): Promise<string> {
  const names = ["node-llama-cpp", `@node-llama-cpp/${prebuiltPackage()}`];
  const packages = names.map((name) => `${name}@${NODE_LLAMA_CPP_VERSION}`);
  // The optional dependencies include the large CUDA and Vulkan builds, so the CPU one is asked for by name.
  return cachedPackages(`node-llama-cpp-${NODE_LLAMA_CPP_VERSION}`, packages, ["--omit=optional"]);
}
