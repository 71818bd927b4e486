import type { BackendOptions } from "../backend.js";

export type Placement = Pick<BackendOptions, "device" | "threads" | "localRank">;

/** Read at any time, so they stay set. A user's own values win. */
export const DEFAULT_VARIABLES: Readonly<Record<string, string>> = {
  TF_CPP_MIN_LOG_LEVEL: "3",
  // Otherwise TensorFlow takes all of a GPU's memory at once.
  TF_FORCE_GPU_ALLOW_GROWTH: "true",
  // Otherwise a recent GPU rounds the operands of fp32 products to 11 bits.
  NVIDIA_TF32_OVERRIDE: "0",
};

/** The binding takes no options, so devices and threads are chosen by these variables, which are read as it loads. */
export function placementVariables({ device, threads, localRank }: Placement): Record<string, string> {
  // With several GPUs in view, the binding would upload to the last while ops ran on the first.
  const variables = { CUDA_VISIBLE_DEVICES: device === "cpu" ? "-1" : gpuFor(localRank) };
  if (threads === undefined) return variables;
  const count = String(threads);
  return { ...variables, TF_NUM_INTRAOP_THREADS: count, OMP_NUM_THREADS: count, TF_NUM_INTEROP_THREADS: "1" };
}

/** Its index or UUID, or -1 if there is none left. A launcher that shows each process one GPU has chosen already. */
function gpuFor(localRank: number = 0): string {
  const visible = process.env.CUDA_VISIBLE_DEVICES?.split(",");
  return visible ? (visible[visible.length === 1 ? 0 : localRank] ?? "-1") : String(localRank);
}

/** What `Backend.device` says. */
export function describeDevice(version: string, onGpu: boolean, threads?: number, localRank?: number): string {
  if (onGpu) return `GPU ${gpuFor(localRank)} (TensorFlow ${version})`;
  if (threads === undefined) return `CPU (TensorFlow ${version})`;
  return `CPU (TensorFlow ${version}, ${threads} ${threads === 1 ? "thread" : "threads"})`;
}
