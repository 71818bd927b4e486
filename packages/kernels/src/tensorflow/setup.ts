import { execFile } from "node:child_process";
import { existsSync } from "node:fs";
import { mkdir, mkdtemp, readdir, readFile, rename, rm, writeFile } from "node:fs/promises";
import { dirname, join, resolve } from "node:path";
import { promisify } from "node:util";
import { InputError } from "@offramp/base";
import { addonFlags, compile, findCompiler } from "../native/compiler.js";
import { DEFAULT_VARIABLES, describeDevice, placementVariables } from "./environment.js";
import { findBinding, findInstallation, loadFailure, PACKAGE_NAME } from "./installation.js";
import { loaderHeader } from "./loader-header.js";

/**
 * Builds the binding of `@tensorflow/tfjs-node-gpu` from the package's own sources, for the libtensorflow whose `lib/`
 * and `include/` are in the folder `libtensorflow`. A binding that was there is replaced only by one that loads.
 */
export async function buildTensorflowBinding(options: {
  readonly libtensorflow: string;
}): Promise<{ bindingPath: string; version: string }> {
  // The binding finds the library through dlopen.
  if (process.platform === "win32") {
    throw new InputError(
      `The binding cannot be built this way on Windows. Use WSL, or run "npm rebuild ${PACKAGE_NAME}" to download libtensorflow 2.9.1.`,
    );
  }
  const { library, include } = findLibtensorflow(resolve(options.libtensorflow));
  const { directory, bindingPath } = findInstallation();
  const compiler = findCompiler();
  if (!compiler) throw new InputError("Building TensorFlow's binding needs a C++ compiler. Install one, or set CXX.");

  const sourceFolder = join(directory, "binding");
  const files = (await readdir(sourceFolder)).map((name) => join(sourceFolder, name));
  const scratch = await makeScratchFolder(dirname(bindingPath));
  try {
    const header = join(scratch, "loader.h");
    const built = join(scratch, "tfjs_binding.node");
    await writeFile(header, loaderHeader(library, await functionsCalled(files)));
    await compile(compiler, [
      ...["-O2", "-std=c++17", "-DNAPI_VERSION=8", ...addonFlags(), `-I${include}`, "-include", header],
      ...files.filter((file) => file.endsWith(".cc")),
      ...["-ldl", "-o", built],
    ]);
    const { version } = await probe(built);
    // Renaming replaces the name. Writing to it could reach pnpm's shared store through a hard link.
    await rename(built, bindingPath);
    return { bindingPath, version };
  } finally {
    await rm(scratch, { recursive: true, force: true });
  }
}

/** Whether the backend can run. `detail` is the device and version, or what is missing and how to get it. */
export async function tensorflowStatus(): Promise<{ available: boolean; detail: string }> {
  try {
    const { version, onGpu } = await probe(findBinding());
    return { available: true, detail: describeDevice(version, onGpu) };
  } catch (error) {
    if (error instanceof InputError) return { available: false, detail: error.message };
    throw error;
  }
}

function findLibtensorflow(prefix: string): { library: string; include: string } {
  const library = join(prefix, "lib", process.platform === "darwin" ? "libtensorflow.dylib" : "libtensorflow.so");
  const include = join(prefix, "include");
  const missing = [library, join(include, "tensorflow", "c", "eager", "c_api.h")].find((path) => !existsSync(path));
  if (missing) {
    throw new InputError(
      `${missing} does not exist. Give the folder that holds libtensorflow's lib/ and include/, such as one made by ` +
        '"micromamba create -p DIR -c conda-forge libtensorflow".',
    );
  }
  return { library, include };
}

async function makeScratchFolder(parent: string): Promise<string> {
  try {
    await mkdir(parent, { recursive: true });
    return await mkdtemp(join(parent, "build-"));
  } catch (cause) {
    throw new InputError(`Cannot write to ${parent}. Run this as the user who installed the package.`, { cause });
  }
}

/** The functions of TensorFlow's C API that `files` call, less their own helper classes and the inline string ones. */
async function functionsCalled(files: readonly string[]): Promise<string[]> {
  const sources = await Promise.all(files.map((file) => readFile(file, "utf8")));
  return [...new Set(sources.join("\n").match(/\bTFE?_(?!Auto|TString_)\w+(?=\()/g))];
}

const PROBE_SCRIPT = `
  try {
    const binding = require(process.argv[1]);
    console.log(JSON.stringify({ version: binding.TF_Version, onGpu: binding.isUsingGpuDevice() }));
  } catch (error) {
    console.error(error.message);
    process.exitCode = 1;
  }`;

/** Loads a binding in another process: here it would fix the device and threads for good, and it might crash. */
async function probe(bindingPath: string): Promise<{ version: string; onGpu: boolean }> {
  const env = { ...DEFAULT_VARIABLES, ...process.env, ...placementVariables({ device: "auto" }) };
  try {
    const { stdout } = await promisify(execFile)(process.execPath, ["-e", PROBE_SCRIPT, bindingPath], { env });
    return JSON.parse(stdout) as { version: string; onGpu: boolean };
  } catch (cause) {
    const { stderr, signal, message } = cause as Error & { stderr?: string; signal?: string };
    throw new InputError(loadFailure(stderr?.trim() || signal || message), { cause });
  }
}
