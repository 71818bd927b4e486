import { tf } from "../tfjs/library.js";

import cpu = require("@tensorflow/tfjs-backend-cpu");

/** TensorFlow.js's JavaScript backend, without the advertisement that it prints on first use. */
export class CpuBackend extends cpu.MathBackendCPU {
  constructor() {
    super();
    Object.assign(this, { firstUse: false });
  }
}

/** Registers it, once, under `name`, with its stock kernels or their `replacements`. */
export function registerCpuBackend(name: string, replacements: Readonly<Record<string, tf.KernelFunc>> = {}): void {
  if (tf.findBackendFactory(name)) return;
  // The lowest priority, so that a host program's own use of TensorFlow.js never picks it by default.
  tf.registerBackend(name, () => new CpuBackend(), 0);
  for (const kernel of tf.getKernelsForBackend("cpu")) {
    const kernelFunc = replacements[kernel.kernelName] ?? kernel.kernelFunc;
    tf.registerKernel({ ...kernel, kernelFunc, backendName: name });
  }
  // Starts it.
  tf.findBackend(name);
}
