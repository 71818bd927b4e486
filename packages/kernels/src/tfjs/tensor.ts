import { refusal, type Tensor } from "../tensor.js";
import { tf } from "./library.js";

/** One of TensorFlow.js's tensors, which stays on the TensorFlow.js backend that was active when it was made. */
export class TfjsTensor implements Tensor {
  readonly dtype = "float32";
  readonly shape: readonly number[];
  readonly size: number;
  readonly backendName: string = tf.getBackend();

  constructor(readonly inner: tf.Tensor) {
    this.shape = inner.shape;
    this.size = inner.size;
  }

  dispose(): void {
    // A variable of TensorFlow.js's would give up its share of the memory again.
    if (!this.inner.isDisposed) this.inner.dispose();
  }
}

/** What a tensor of the active backend holds. It can be assigned to if it is a `Variable`. */
export function unwrap(tensor: Tensor): tf.Variable {
  const isOwn = tensor instanceof TfjsTensor && tensor.backendName === tf.getBackend();
  if (isOwn && !tensor.inner.isDisposed) return tensor.inner as tf.Variable;
  throw refusal(isOwn);
}

/** Runs ops on one TensorFlow.js backend. A process has one active backend, so each op makes its own the active one. */
export class Runner {
  constructor(private readonly backendName: string) {}

  /** Runs `compute`, and then disposes its temporaries and `consumed`. */
  readonly run = <Result>(compute: () => Result, consumed?: Tensor): Result => {
    // For a backend that is already started, `setBackend` has done its work by the time it returns.
    if (tf.getBackend() !== this.backendName) void tf.setBackend(this.backendName);
    const result = tf.tidy(compute as () => tf.TensorContainer) as Result;
    consumed?.dispose();
    return result;
  };

  /** The same for an op that gives a tensor. */
  readonly make = (compute: () => tf.Tensor, consumed?: Tensor): Tensor => new TfjsTensor(this.run(compute, consumed));
}
