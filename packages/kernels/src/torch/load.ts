import { createHash } from "node:crypto";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { mkdir, rename } from "node:fs/promises";
import { createRequire } from "node:module";
import { homedir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { addonFlags, compile, findCompiler } from "../native/compiler.js";
import type { Addon } from "./addon.js";

const SOURCES = fileURLToPath(new URL("../../native/torch", import.meta.url));
const FOLDER = join(process.env.XDG_CACHE_HOME || join(homedir(), ".cache"), "offramp", "torch");

/** Loads the addon for the wheel that `wheel.json` names, and compiles it first if these sources have not been. */
export async function loadTorch(onNotice?: (message: string) => void): Promise<{ addon: Addon; version: string }> {
  const { directory, torchVersion } = JSON.parse(readFileSync(join(FOLDER, "wheel.json"), "utf8"));
  const hash = createHash("sha256").update(JSON.stringify([directory, torchVersion]));
  const files = readdirSync(SOURCES)
    .sort()
    .map((name) => join(SOURCES, name));
  for (const file of files) hash.update(readFileSync(file));
  const path = join(FOLDER, `${hash.digest("hex").slice(0, 16)}.node`);
  if (!existsSync(path)) {
    onNotice?.("Compiling the torch backend. This happens once.");
    await mkdir(FOLDER, { recursive: true });
    const lib = join(directory, "lib");
    await compile(findCompiler() as string, [
      ...["-std=c++20", "-O1", "-Wall", "-Wextra", "-Werror", "-DNAPI_VERSION=8", ...addonFlags()],
      ...["-isystem", join(directory, "include"), ...files.filter((file) => file.endsWith(".cc"))],
      ...[`-L${lib}`, `-Wl,-rpath,${lib}`, "-Wl,--no-as-needed", "-Wl,-z,nodelete", "-ltorch", "-ltorch_cpu", "-lc10"],
      ...["-o", `${path}.${process.pid}`],
    ]);
    await rename(`${path}.${process.pid}`, path);
  }
  return { addon: createRequire(import.meta.url)(path), version: torchVersion };
}
