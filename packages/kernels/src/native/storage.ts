import { activate, QuietCpuBackend, registerHostBackend } from "../host-backend.js";
import { tf } from "../tfjs.js";
import type { Addon } from "./addon.js";
import { BufferPool } from "./buffer-pool.js";

const NAME = "offramp-native";

/**
 * The TensorFlow.js backend that holds native tensors. It keeps every stock kernel, so they are ordinary tensors to
 * their users, but those that our ops make live in pooled buffers.
 */
export class NativeStorage extends QuietCpuBackend {
  readonly pool: BufferPool;
  /** Buffers that kernels overwrite. Stock kernels may return views of their inputs, so what leaves is copied. */
  readonly #mutable: WeakSet<ArrayBufferLike> = new WeakSet();

  private constructor(addon: Addon) {
    super();
    this.pool = new BufferPool(addon);
  }

  static open(addon: Addon): NativeStorage {
    return registerHostBackend(NAME, () => new NativeStorage(addon));
  }

  /** The tensor's own memory. */
  values(tensor: tf.Tensor): Float32Array {
    if (tensor.isDisposed) throw new TypeError("a disposed tensor was passed to an op");
    if (!this.data.has(tensor.dataId)) throw new TypeError("a tensor of another backend was passed to a native op");
    return this.data.get(tensor.dataId).values as Float32Array;
  }

  /** A tensor with any contents, for a kernel to fill. */
  empty(shape: readonly number[]): tf.Tensor {
    return this.#wrap(this.pool.take(tf.util.sizeFromShape([...shape])), shape);
  }

  variableOver(values: Float32Array, shape: readonly number[]): tf.Variable {
    const tensor = this.#wrap(values, shape);
    const variable = tf.variable(tensor, false);
    tensor.dispose();
    return variable;
  }

  /** Lets `use` treat a part of another tensor's memory as a vector. */
  lend(values: Float32Array, use: (vector: tf.Variable) => void): void {
    const vector = this.variableOver(values, [values.length]);
    try {
      use(vector);
    } finally {
      // The memory is not this variable's to give back to the pool.
      this.data.get(vector.dataId).values = undefined;
      vector.dispose();
    }
  }

  #wrap(values: Float32Array, shape: readonly number[]): tf.Tensor {
    activate(NAME);
    this.#mutable.add(values.buffer);
    const dataId = super.write(values, [...shape], "float32");
    return tf.engine().makeTensorFromTensorInfo({ dataId, shape: [...shape], dtype: "float32" }, this);
  }

  #detached(values: tf.backend_util.BackendValues): tf.backend_util.BackendValues {
    return values instanceof Float32Array && this.#mutable.has(values.buffer) ? values.slice() : values;
  }

  override write(values: tf.backend_util.BackendValues, shape: number[], dtype: tf.DataType): object {
    return super.write(this.#detached(values), shape, dtype);
  }

  override readSync(dataId: object): tf.backend_util.BackendValues {
    return this.#detached(super.readSync(dataId));
  }

  override disposeData(dataId: object, force?: boolean): boolean {
    const values = this.data.has(dataId) ? this.data.get(dataId).values : undefined;
    const freed = super.disposeData(dataId, force);
    if (freed && values instanceof Float32Array) this.pool.release(values);
    return freed;
  }
}
