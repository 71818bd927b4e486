import { tf } from "../tfjs/library.js";

/** The name under which the package registers its TensorFlow.js backend. */
export const TFJS_NAME = "tensorflow";

/** TensorFlow's numbers for element types. */
const TYPES = { float32: 1, float64: 2, int32: 3, int64: 9, bool: 10, bfloat16: 14, half: 19 } as const;

export type ElementType = keyof typeof TYPES;

interface Handle {
  readonly id: number;
  readonly shape: number[];
  readonly dtype: number;
}

interface Attribute {
  readonly name: string;
  readonly type: number;
  readonly value: number | boolean;
}

/** The parts of the package's backend that are used here. Its own types are absent unless it is installed. */
export interface NodeBackend {
  readonly isUsingGpuDevice: boolean;
  readonly binding: {
    readonly TF_Version: string;
    readonly TF_ATTR_BOOL: number;
    readonly TF_ATTR_TYPE: number;
    createTensor(shape: number[], dtype: number, values: Int32Array): number;
    executeOp(name: string, attributes: Attribute[], inputs: number[], outputs: number): Handle[];
    getNumOfTensors(): number;
  };
  readonly tensorMap: { set(dataId: object, entry: Handle & { values: null; refCount: number }): void };
  getInputTensorIds(tensors: readonly tf.Tensor[]): number[];
}

type Attributes = Readonly<Record<string, ElementType | boolean>>;

/**
 * Runs any TensorFlow op, where TensorFlow.js wraps only some. Results are ordinary tensors that `tidy` disposes.
 * TensorFlow.js has no 16-bit or 64-bit numbers, so it takes those for float32: give them only to other raw ops.
 */
export class RawOps {
  constructor(private readonly node: NodeBackend) {}

  /** Runs an op with one output. Attributes that give the inputs' types can be left out. */
  run(name: string, inputs: readonly tf.Tensor[], attributes: Attributes = {}): tf.Tensor {
    return this.runForMany(name, inputs, attributes, 1)[0] as tf.Tensor;
  }

  runForMany(name: string, inputs: readonly tf.Tensor[], attributes: Attributes, outputs: number): tf.Tensor[] {
    const { binding } = this.node;
    const list = Object.entries(attributes).map(([name, value]) =>
      typeof value === "boolean"
        ? { name, type: binding.TF_ATTR_BOOL, value }
        : { name, type: binding.TF_ATTR_TYPE, value: TYPES[value] },
    );
    return binding.executeOp(name, list, this.node.getInputTensorIds(inputs), outputs).map((out) => this.wrap(out));
  }

  cast(tensor: tf.Tensor, to: ElementType): tf.Tensor {
    return this.run("Cast", [tensor], { DstT: to });
  }

  /** An int64 tensor on the device. */
  int64(values: readonly number[], shape: number[]): tf.Tensor {
    return this.upload(new Int32Array(BigInt64Array.from(values, BigInt).buffer), shape);
  }

  /** A float64 vector on the device. The binding uploads no such type, so it goes as its bits. */
  float64(values: readonly number[]): tf.Tensor {
    const words = new Int32Array(Float64Array.from(values).buffer);
    return this.run("Bitcast", [this.upload(words, [values.length])], { type: "float64" });
  }

  private upload(words: Int32Array, shape: number[]): tf.Tensor {
    return this.wrap({ id: this.node.binding.createTensor(shape, TYPES.int64, words), shape, dtype: TYPES.int64 });
  }

  private wrap(handle: Handle): tf.Tensor {
    // The binding counts tensors in an int32. Past that it stops freeing them, and later mistakes one for another.
    if (handle.id < 0) throw new Error("TensorFlow's binding has run out of tensor ids. Resume in a new process.");
    const dataId = {};
    this.node.tensorMap.set(dataId, { ...handle, values: null, refCount: 1 });
    return tf.engine().makeTensorFromTensorInfo({ dataId, shape: handle.shape, dtype: "float32" });
  }
}
