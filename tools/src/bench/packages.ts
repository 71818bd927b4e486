import { existsSync } from "node:fs";
import { mkdir, writeFile } from "node:fs/promises";
import { join, resolve } from "node:path";
import { $ } from "zx";
import { ROOT } from "../workspace.js";

/** What the peers need on disk is made on first use, and kept in this folder. Git ignores the default one. */
export const CACHE: string = resolve(process.env.OFFRAMP_BENCH_CACHE || join(ROOT, "tools", "build", "bench"));

const TRANSFORMERS_JS_VERSION = "4.3.2";

/** Installs some packages, without their scripts, and returns the folder that holds their `node_modules`. */
export async function cachedPackages(
  name: string,
  packages: readonly string[],
  flags: readonly string[] = [],
): Promise<string> {
  const folder = join(CACHE, name);
  const finished = join(folder, "installed");
  if (!existsSync(finished)) {
    console.error(`  installing ${folder}`);
    await mkdir(folder, { recursive: true });
    await $`npm install --prefix ${folder} ${flags} --ignore-scripts --no-audit --no-fund --loglevel=error ${packages}`;
    await writeFile(finished, "");
  }
  return folder;
}

/** ONNX Runtime otherwise reports its use to its makers. */
export const NO_ONNX_TELEMETRY: Readonly<Record<string, string>> = { ORT_DISABLE_TELEMETRY: "1" };

export function cachedTransformersJs(): Promise<string> {
  const version = TRANSFORMERS_JS_VERSION;
  return cachedPackages(`transformers.js-${version}`, [`@huggingface/transformers@${version}`]);
}
