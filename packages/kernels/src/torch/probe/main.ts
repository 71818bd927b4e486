// Tries a built addon, in a process of its own: it might crash, and a process can load only one libtorch.
import { createRequire } from "node:module";
import { isInputError } from "@offramp/base";
import { openOnTorch } from "../backend.js";
import { listGpus, whyNoGpu } from "../gpus.js";
import type { Torch } from "../load.js";
import type { Findings } from "../setup.js";

function probe(torch: Torch): Findings {
  const { device, precision } = openOnTorch(torch, { device: "cpu", precision: "fastest" });
  const gpus = listGpus(torch).map(({ description }) => description);
  if (gpus.length === 0) return { device, precision, gpus, gpuProblem: whyNoGpu(torch) };
  try {
    const onGpu = openOnTorch(torch, { precision: "fastest" });
    return { device: onGpu.device, precision: onGpu.precision, gpus };
  } catch (error) {
    if (!isInputError(error)) throw error;
    return { device, precision, gpus: [], gpuProblem: error.message };
  }
}

try {
  const [path, wheel] = process.argv.slice(2) as [string, string];
  const findings = probe({ addon: createRequire(import.meta.url)(path), wheel: JSON.parse(wheel) });
  process.stdout.write(`\n${JSON.stringify(findings)}\n`);
} catch (error) {
  process.stderr.write((error as Error).message);
  process.exitCode = 1;
}
