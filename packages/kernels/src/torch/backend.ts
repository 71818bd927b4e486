import { availableThreads } from "@offramp/base";
import type { Backend, BackendOptions, DeviceMemory } from "../backend.js";
import type { Precision } from "../ops.js";
import { activationOps } from "./activation.js";
import { TYPES } from "./addon.js";
import { attentionOps } from "./attention.js";
import { classifierOps } from "./classifier.js";
import { decodingOps } from "./decoding.js";
import { Device } from "./device.js";
import { linearOps } from "./linear.js";
import { loadTorch } from "./load.js";
import { lossOps } from "./loss.js";
import { normOps } from "./norm.js";
import { optimizerOps } from "./optimizers.js";
import { dropoutOp } from "./random.js";
import { rotaryOps } from "./rotary.js";
import { storageOps } from "./storage.js";

export interface TorchBackend extends Backend {
  /** Calls of ATen's operators, and copies to and from the device, so far. All torch backends of a thread and device share them. */
  counts(): { calls: number; uploads: number; reads: number; handles: number };
}

/** The backends of a thread share each device, so they take each other's tensors. */
const devices: Map<string, Device> = new Map();

/** The same lines run on every device. */
export function composeTorchBackend(device: Device, precision: Precision, description: string): TorchBackend {
  const type = TYPES[precision === "int16" ? "fp32" : precision];
  const onHost = device.name === "cpu";
  const memory = (): DeviceMemory | undefined => {
    if (onHost || device.name === "meta") return undefined;
    const [total, free, peak] = device.session.memory();
    return { total, free, peak };
  };
  return {
    name: "torch",
    precision,
    device: description,
    onHost,
    get liveTensors(): number {
      return device.liveTensors;
    },
    memory,
    freeingOnFailure: (work) => device.freeingOnFailure(work),
    counts: () => {
      const [calls, uploads, reads, handles] = device.session.counts();
      return { calls, uploads, reads, handles };
    },
    ...storageOps(device),
    ...normOps(device),
    ...linearOps(device, type),
    ...activationOps(device),
    ...classifierOps(device),
    ...rotaryOps(device),
    ...attentionOps(device, type),
    dropout: dropoutOp(device),
    ...lossOps(device, type, memory()?.total),
    ...optimizerOps(device, type),
    ...decodingOps(device, onHost ? ["fp32", "bf16"] : ["bf16", "fp32"]),
  };
}

export async function openTorchBackend(options: BackendOptions & { precision: Precision }): Promise<TorchBackend> {
  const { addon, version } = await loadTorch(options.onNotice);
  const { threads = availableThreads(), localRank = 0 } = options;
  const name = options.device === "cuda" ? `cuda:${localRank}` : "cpu";
  const device = devices.get(name) ?? new Device(addon.open(name), name);
  devices.set(name, device);
  addon.setThreads(threads);
  const description = `CPU (PyTorch ${version}, ${threads} ${threads === 1 ? "thread" : "threads"})`;
  return composeTorchBackend(device, options.precision, name === "cpu" ? description : `${name} (PyTorch ${version})`);
}
