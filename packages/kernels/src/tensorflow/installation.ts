import { existsSync } from "node:fs";
import { dirname, join } from "node:path";
import { InputError, requireFrom } from "@offramp/base";

export const PACKAGE_NAME = "@tensorflow/tfjs-node-gpu";

const SETUP_COMMAND = "offramp setup-tensorflow --libtensorflow DIR";

export interface Installation {
  readonly directory: string;
  /** Where the package looks for its binding, on any Node with Node-API 8 or later. It may not exist yet. */
  readonly bindingPath: string;
}

/** Finds the optional peer dependency without loading it. */
export function findInstallation(): Installation {
  let directory: string;
  try {
    directory = dirname(requireFrom(import.meta.url).resolve(`${PACKAGE_NAME}/package.json`));
  } catch (cause) {
    throw new InputError(
      `The tensorflow backend needs a package that is not installed. Run "npm install ${PACKAGE_NAME}@4.22.0". ` +
        `To use a current libtensorflow, add --ignore-scripts and then run "${SETUP_COMMAND}".`,
      { cause },
    );
  }
  return { directory, bindingPath: join(directory, "lib", "napi-v8", "tfjs_binding.node") };
}

/** The path of a binding that exists. */
export function findBinding(): string {
  const { bindingPath } = findInstallation();
  if (existsSync(bindingPath)) return bindingPath;
  throw new InputError(
    `${PACKAGE_NAME} is installed without its binding. Run "${SETUP_COMMAND}" to build it against the ` +
      `libtensorflow in DIR, or "npm rebuild ${PACKAGE_NAME}" to download libtensorflow 2.9.1.`,
  );
}

/** The message for a binding that exists but does not load. */
export function loadFailure(reason: string): string {
  const remedy = reason.includes("libstdc++")
    ? "Start Node with LD_PRELOAD=DIR/lib/libstdc++.so.6, where DIR is libtensorflow's install prefix."
    : `Run "${SETUP_COMMAND}" to build it against a libtensorflow in DIR that suits this machine.`;
  return `TensorFlow's binding could not be loaded (${reason}). ${remedy}`;
}
