// Whether the device `auto` means a GPU through torch. Only a machine with a GPU's driver ever loads torch to find out.
import { isInputError } from "@offramp/base";
import { gpuKindsHere, listGpus, whyNoGpu, wrongBuild } from "./gpus.js";
import { loadTorch } from "./load.js";
import { isTorchSetUp, recordedWheel } from "./wheel.js";

/** Whether a GPU is to be expected, from files alone. The driver may yet turn out to be unusable. */
export function expectsTorchGpu(): boolean {
  const kinds = gpuKindsHere();
  try {
    return kinds.length > 0 && !wrongBuild(recordedWheel(), kinds);
  } catch (error) {
    if (isInputError(error)) return false;
    throw error;
  }
}

/** Whether there is one. Someone who has set torch up on a machine with a GPU is told either way. */
export async function findsTorchGpu(onNotice?: (message: string) => void): Promise<boolean> {
  const kinds = gpuKindsHere();
  if (kinds.length === 0 || !isTorchSetUp()) return false;
  let problem: string | undefined;
  try {
    problem = wrongBuild(recordedWheel(), kinds);
    if (!problem) {
      const torch = await loadTorch(onNotice);
      const [gpu] = listGpus(torch);
      if (gpu) {
        onNotice?.(`Found a GPU (${gpu.description}), so using the torch backend. \`device\` cpu stays on the CPU.`);
        return true;
      }
      problem = whyNoGpu(torch);
    }
  } catch (error) {
    if (!isInputError(error)) throw error;
    problem = error.message;
  }
  onNotice?.(`Using the CPU, and not a GPU. ${problem}`);
  return false;
}
