import { InputError, requireFrom } from "@offramp/base";
import type { Addon } from "./addon.js";
import { builtTorchAddon } from "./build.js";
import { recordedWheel, SETUP_COMMAND, type Wheel } from "./wheel.js";

export interface Torch {
  readonly addon: Addon;
  readonly wheel: Wheel;
}

/** The message for an addon that has been built, but does not load or run. */
export function loadFailure({ version, directory }: Wheel, reason: string): string {
  const remedy = /GLIBCXX|CXXABI/.test(reason)
    ? "It needs a newer libstdc++ than Node's. Start Node with LD_PRELOAD set to that library, such as $CONDA_PREFIX/lib/libstdc++.so.6."
    : `Check that "import torch" works in Python, reinstall it if not, and run ${SETUP_COMMAND} again.`;
  return `PyTorch ${version} in ${directory} could not be loaded (${reason}). ${remedy}`;
}

/** A process can hold only one libtorch, so it keeps the first that it loads. */
let loaded: Torch | undefined;

/** Loads the wheel that has been set up. */
export async function loadTorch(onNotice?: (message: string) => void): Promise<Torch> {
  if (loaded) return loaded;
  const wheel = recordedWheel();
  const path = await builtTorchAddon(wheel, onNotice);
  try {
    loaded ??= { addon: requireFrom(import.meta.url)(path), wheel };
  } catch (cause) {
    throw new InputError(loadFailure(wheel, (cause as Error).message), { cause });
  }
  return loaded;
}

/** Torch keeps the memory of disposed tensors for later ones. This frees it for other processes, and loads nothing. */
export function releaseGpuMemory(): void {
  loaded?.addon.emptyCache();
}
