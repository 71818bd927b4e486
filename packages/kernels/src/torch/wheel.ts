// An installed PyTorch, and the record of the one that has been set up. Nothing here loads it or runs Python.
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { checkFormatVersion, InputError, isRecord, writeFileAtomically } from "@offramp/base";
import { cacheFolder } from "../native/compiler.js";

const FORMAT_VERSION = 1;
const OLDEST = "2.11";

export const SETUP_COMMAND = '"offramp setup-torch"';

export type GpuKind = "CUDA" | "ROCm" | "MPS";

export interface Wheel {
  /** The package's own folder, which holds `include` and `lib`. */
  readonly directory: string;
  /** Such as "2.11.0+cu130". */
  readonly version: string;
  /** The GPUs that it was built for, if any. */
  readonly gpuKind: GpuKind | undefined;
  /** Such as "13.0". */
  readonly cudaVersion: string | undefined;
  /** The commit that it was built from. */
  readonly commit: string | undefined;
  /** The folders of the GPU libraries that pip installed as packages of their own. */
  readonly libraryFolders: readonly string[];
}

/** Nothing if it is not a folder: Python's path also has archives, and folders that do not exist. */
export function namesIn(folder: string): string[] {
  try {
    return readdirSync(folder).sort();
  } catch {
    return [];
  }
}

/** Throws unless `directory` holds a PyTorch that the addon can be built against. */
export function readWheel(directory: string, libraryFolders: readonly string[] = []): Wheel {
  const library = join("lib", process.platform === "darwin" ? "libtorch.dylib" : "libtorch.so");
  const missing = ["version.py", join("include", "ATen"), library].find((part) => !existsSync(join(directory, part)));
  if (missing) {
    throw new InputError(
      `${directory} is not a whole PyTorch: it has no ${missing}. Run "pip install torch", and then ${SETUP_COMMAND}.`,
    );
  }
  const source = readFileSync(join(directory, "version.py"), "utf8");
  const field = (name: string): string | undefined =>
    new RegExp(`^${name}\\b[^=\\n]*= *['"](.+)['"]`, "m").exec(source)?.[1];
  const [version = "0", cudaVersion] = [field("__version__"), field("cuda")];
  if (version.localeCompare(OLDEST, "en", { numeric: true }) < 0) {
    throw new InputError(
      `${directory} holds PyTorch ${version}, and the torch backend needs ${OLDEST} or later. ` +
        `Run "pip install --upgrade torch", and then ${SETUP_COMMAND}.`,
    );
  }
  const gpuKind = field("hip") ? "ROCm" : cudaVersion ? "CUDA" : process.platform === "darwin" ? "MPS" : undefined;
  return { directory, version, gpuKind, cudaVersion, commit: field("git_version"), libraryFolders };
}

const recordPath = (): string => join(cacheFolder("torch"), "wheel.json");

export const isTorchSetUp = (): boolean => existsSync(recordPath());

export async function recordWheel({ directory, version: torchVersion, libraryFolders }: Wheel): Promise<void> {
  const record = { version: FORMAT_VERSION, directory, torchVersion, libraryFolders };
  await writeFileAtomically(recordPath(), `${JSON.stringify(record, null, 2)}\n`);
}

function readRecord(): { directory: string; torchVersion: string; libraryFolders: string[] } {
  const path = recordPath();
  const damaged = `${path} is damaged or cannot be read. Run ${SETUP_COMMAND} again.`;
  let record: unknown;
  try {
    record = JSON.parse(readFileSync(path, "utf8"));
  } catch (cause) {
    throw new InputError(damaged, { cause });
  }
  if (!isRecord(record)) throw new InputError(damaged);
  checkFormatVersion(path, record.version, FORMAT_VERSION);
  const { directory, torchVersion, libraryFolders = [] } = record;
  if (typeof directory !== "string" || typeof torchVersion !== "string" || !Array.isArray(libraryFolders))
    throw new InputError(damaged);
  return { directory, torchVersion, libraryFolders: libraryFolders.map(String) };
}

/** The wheel that has been set up. It throws if there is none, or if that has changed since. */
export function recordedWheel(): Wheel {
  if (!isTorchSetUp())
    throw new InputError(`The torch backend is not set up. Run "pip install torch", and then ${SETUP_COMMAND}.`);
  const { directory, torchVersion, libraryFolders } = readRecord();
  if (!existsSync(directory)) {
    throw new InputError(
      `PyTorch is no longer in ${directory}. Activate an environment that has it, and run ${SETUP_COMMAND} again.`,
    );
  }
  const wheel = readWheel(directory, libraryFolders);
  if (wheel.version === torchVersion) return wheel;
  throw new InputError(
    `PyTorch in ${directory} has changed from ${torchVersion} to ${wheel.version}. Run ${SETUP_COMMAND} again.`,
  );
}
