import { execFile } from "node:child_process";
import { existsSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { promisify } from "node:util";
import { InputError, isFolder, refuseIf } from "@offramp/base";
import { namesIn, readWheel, type Wheel } from "./wheel.js";

export interface WheelSource {
  /** An interpreter or an environment's folder. Default: the active venv or conda environment, `python3` or `python`. */
  readonly python?: string | undefined;
  /** The installed `torch` folder, or the one that holds it. No Python is then run. */
  readonly wheel?: string | undefined;
}

/** It does not import torch, which takes seconds. The working folder leaves the path first, as its files could shadow any module. */
const FIND_TORCH = `
import sys
sys.path = [path for path in sys.path if path]
import importlib.util, json
spec = importlib.util.find_spec("torch")
print(json.dumps({"file": spec and spec.origin, "paths": sys.path}))`;

/** Undefined if it does not run as Python 3. */
async function askPython(python: string): Promise<{ file: string | null; paths: string[] } | undefined> {
  try {
    const { stdout } = await promisify(execFile)(python, ["-c", FIND_TORCH], { timeout: 60_000 });
    return JSON.parse(stdout.trim().split("\n").at(-1) as string);
  } catch {
    return undefined;
  }
}

/** Where NVIDIA's and AMD's packages put their libraries. These need not be beside torch, so Python looks along its path too. */
function libraryFolders(paths: readonly string[]): string[] {
  const packages = [...new Set(paths)].flatMap((path) => [
    ...namesIn(join(path, "nvidia")).map((name) => join(path, "nvidia", name)),
    ...namesIn(path).flatMap((name) => (name.startsWith("_rocm_sdk_") ? [join(path, name)] : [])),
  ]);
  return packages.map((folder) => resolve(folder, "lib")).filter((folder) => existsSync(folder));
}

const wheelIn = (directory: string, paths: readonly string[] = []): Wheel =>
  readWheel(directory, libraryFolders([dirname(directory), ...paths]));

export async function findWheel({ python, wheel }: WheelSource): Promise<Wheel> {
  if (wheel !== undefined) {
    refuseIf(python !== undefined, "Give `python` or `wheel`, not both.");
    refuseIf(
      !(await isFolder(wheel)),
      `\`wheel\` names ${wheel}, which is not a folder. Give the installed torch folder.`,
    );
    const inner = resolve(wheel, "torch");
    return wheelIn(existsSync(join(inner, "version.py")) ? inner : resolve(wheel));
  }
  const inside = (environment: string): string => join(environment, "bin", "python");
  const active = [process.env.VIRTUAL_ENV, process.env.CONDA_PREFIX].flatMap((path) => (path ? [inside(path)] : []));
  const candidates =
    python === undefined ? [...active, "python3", "python"] : [(await isFolder(python)) ? inside(python) : python];
  let withoutTorch: string | undefined;
  for (const candidate of candidates) {
    const answer = await askPython(candidate);
    if (answer?.file) return wheelIn(resolve(dirname(answer.file)), answer.paths);
    if (answer) withoutTorch ??= candidate;
  }
  if (withoutTorch) {
    throw new InputError(
      `${withoutTorch} has no PyTorch. Run "${withoutTorch} -m pip install torch", or give \`python\` an interpreter that has it.`,
    );
  }
  throw new InputError(
    python === undefined
      ? 'No Python was found. Install one and run "pip install torch", or give `python` or `wheel`.'
      : `\`python\` names ${python}, which does not run as Python 3. Give an interpreter, such as .venv/bin/python.`,
  );
}
