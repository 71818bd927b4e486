// Which GPU a process takes, and why there is none.
import { existsSync } from "node:fs";
import { cpus, totalmem } from "node:os";
import { formatBytes, InputError } from "@offramp/base";
import type { BackendOptions } from "../backend.js";
import type { Torch } from "./load.js";
import { type GpuKind, SETUP_COMMAND, type Wheel } from "./wheel.js";

export interface Gpu {
  /** As PyTorch writes it, such as "cuda:1". */
  readonly device: string;
  /** Its name and memory. */
  readonly description: string;
  readonly uuid: string | undefined;
}

/** Those that the variables show this process, if any is set. */
function visibleGpus(kind: GpuKind | undefined): string | undefined {
  const { CUDA_VISIBLE_DEVICES: cuda, HIP_VISIBLE_DEVICES: hip, ROCR_VISIBLE_DEVICES: rocr } = process.env;
  return kind === "CUDA" ? cuda : kind === "ROCm" ? (hip ?? cuda ?? rocr) : undefined;
}

const isHidden = (kind: GpuKind | undefined): boolean => /^($|-)/.test(visibleGpus(kind) ?? "all");

/**
 * The kinds of GPU whose drivers are running here. It only looks for their files, so it costs nothing on a machine that
 * has none. Set-up cannot record this, because a cluster's login node shares its home with the nodes that have the GPUs.
 */
export function gpuKindsHere(): GpuKind[] {
  if (process.platform === "darwin") return process.arch === "arm64" ? ["MPS"] : [];
  // WSL has one device for all makes, and brings each driver's library from Windows.
  const signs: [GpuKind, string[]][] = [
    ["CUDA", ["/dev/nvidiactl", "/proc/driver/nvidia/version", "/usr/lib/wsl/lib/libcuda.so.1"]],
    ["ROCm", ["/dev/kfd"]],
  ];
  return signs.flatMap(([kind, paths]) => (!isHidden(kind) && paths.some((path) => existsSync(path)) ? [kind] : []));
}

export function listGpus({ addon, wheel }: Torch): Gpu[] {
  if (!wheel.gpuKind) return [];
  const [gpus] = addon.gpus();
  return gpus.map(([name, bytes, uuid], index) => ({
    uuid: uuid || undefined,
    // PyTorch calls AMD's GPUs "cuda" too.
    ...(wheel.gpuKind === "MPS"
      ? { device: `mps:${index}`, description: `${cpus()[0]?.model}, sharing ${formatBytes(totalmem())}` }
      : { device: `cuda:${index}`, description: name ? `${name}, ${formatBytes(bytes)}` : "of an unknown model" }),
  }));
}

const otherBuild = (wanted: string): string =>
  `a build of PyTorch for ${wanted} (see pytorch.org/get-started) and run ${SETUP_COMMAND} again`;

/** Why a wheel cannot use this machine's GPUs, if it was built for none of their kinds. */
export function wrongBuild({ version, gpuKind }: Wheel, kinds: readonly GpuKind[]): string | undefined {
  if (gpuKind && (kinds.length === 0 || kinds.includes(gpuKind))) return undefined;
  return `PyTorch ${version} was built for ${gpuKind ?? "the CPU only"}. For a GPU, install ${otherBuild(kinds[0] ?? "CUDA or ROCm")}.`;
}

/** The cause and the remedy, when `listGpus` gives none. */
export function whyNoGpu({ addon, wheel }: Torch): string {
  const { gpuKind, version, cudaVersion } = wheel;
  const mismatch = wrongBuild(wheel, gpuKindsHere());
  if (mismatch) return mismatch;
  if (gpuKind === "MPS") return "PyTorch cannot use Metal here. It needs Apple silicon and macOS 14 or later.";
  const variable = gpuKind === "ROCm" ? "HIP_VISIBLE_DEVICES and CUDA_VISIBLE_DEVICES" : "CUDA_VISIBLE_DEVICES";
  if (isHidden(gpuKind)) return `The environment hides every GPU. Unset ${variable}.`;
  const [, driverVersion, warning] = addon.gpus();
  const said = warning ? ` (${warning})` : "";
  if (gpuKind === "ROCm") {
    return `ROCm finds no GPU${said}. It needs the amdgpu driver, and a user in the groups render and video. Check ${variable} too.`;
  }
  if (driverVersion === 0)
    return "No NVIDIA driver was found. If the machine has such a GPU, install its driver, or start the container with access to it.";
  // CUDA 12.4 is 12040. A driver runs any build of its own major version.
  const major = Math.floor(driverVersion / 1000);
  if (major < Number.parseInt(cudaVersion ?? "", 10)) {
    return (
      `The NVIDIA driver supports CUDA ${major}.${(driverVersion % 1000) / 10}, and PyTorch ${version} needs CUDA ${cudaVersion}. ` +
      `Update the driver, or install ${otherBuild(`CUDA ${major}`)}.`
    );
  }
  return `The NVIDIA driver shows no GPU${said}. Check nvidia-smi and ${variable}.`;
}

/** The GPU of this process, or undefined for the CPU. */
export function chooseGpu(torch: Torch, { device = "auto", localRank = 0, onNotice }: BackendOptions): Gpu | undefined {
  if (device === "cpu") return undefined;
  const { gpuKind } = torch.wheel;
  if (device !== "auto" && (device === "mps") !== (gpuKind === "MPS")) {
    const [makers, other] = device === "mps" ? ["Apple's", "cuda"] : ["NVIDIA's and AMD's", "mps"];
    throw new InputError(`\`device\` ${device} is for ${makers} GPUs. On this machine, use ${other} or cpu.`);
  }
  const gpus = listGpus(torch);
  if (gpus.length === 0) {
    if (device !== "auto") throw new InputError(`\`device\` ${device} needs a GPU. ${whyNoGpu(torch)}`);
    if (gpuKindsHere().length > 0) onNotice?.(`Using the CPU. ${whyNoGpu(torch)}`);
    return undefined;
  }
  // A launcher that shows each process one GPU has chosen already.
  const gpu = gpus[gpus.length === 1 && visibleGpus(gpuKind) !== undefined ? 0 : localRank];
  if (gpu) return gpu;
  throw new InputError(
    `This host has ${gpus.length} ${gpus.length === 1 ? "GPU" : "GPUs"} for at least ${localRank + 1} ranks. ` +
      "Start at most one rank for each GPU, or use `device` cpu.",
  );
}
