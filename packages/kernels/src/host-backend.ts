import { cpuBackend, tf } from "./tfjs.js";

/** TensorFlow.js's JavaScript backend, without the advertisement that it prints on first use. */
export class QuietCpuBackend extends cpuBackend.MathBackendCPU {
  constructor() {
    super();
    Object.assign(this, { firstUse: false });
  }
}

/** Registers a backend, once, under `name`, with the stock kernels of the JavaScript backend or their `replacements`. */
export function registerHostBackend<T extends QuietCpuBackend>(
  name: string,
  create: () => T,
  replacements: Readonly<Record<string, tf.KernelFunc>> = {},
): T {
  if (!tf.findBackendFactory(name)) {
    // The lowest priority, so that a host program's own use of TensorFlow.js never picks it by default.
    tf.registerBackend(name, create, 0);
    for (const kernel of tf.getKernelsForBackend("cpu")) {
      const kernelFunc = replacements[kernel.kernelName] ?? kernel.kernelFunc;
      tf.registerKernel({ ...kernel, kernelFunc, backendName: name });
    }
  }
  return tf.findBackend(name) as T;
}

/**
 * TensorFlow.js has one active backend in a process. Each op makes its own the active one, so several can be open.
 * For a backend that is already started, `setBackend` has done its work by the time it returns.
 */
export function activate(name: string): void {
  if (tf.getBackend() !== name) void tf.setBackend(name);
}
