import { AsyncLocalStorage } from "node:async_hooks";
import { InputError } from "@offramp/base";
import { refusal, sizeOf, type Tensor } from "../tensor.js";
import { type Handle, type ScalarType, type Session, TYPES } from "./addon.js";
import { Aten } from "./aten.js";

/** What the allocators of CUDA, ROCm, MPS and the CPU say, and cuBLAS and cuDNN of their own memory. */
const OUT_OF_MEMORY = /out of memory|invalid buffer size|can't allocate memory|not enough memory|_ALLOC_FAILED/i;

/** The live tensors that the current call of `freeingOnFailure` has made. */
const madeByWork: AsyncLocalStorage<Set<Tensor>> = new AsyncLocalStorage();

/** Kept handles, each list under a key, that are dropped together. */
export class Memo {
  #entries: Map<unknown, readonly Handle[]> | undefined;

  constructor(private readonly session: Session) {}

  find(key: unknown): readonly Handle[] | undefined {
    return this.#entries?.get(key);
  }

  /** Those under `key`, which `compute` makes if there are none. */
  get<const Handles extends readonly Handle[]>(key: unknown, compute: () => Handles): Handles {
    this.#entries ??= new Map();
    const handles = this.#entries.get(key) ?? compute().map((handle) => this.session.keep(handle));
    this.#entries.set(key, handles);
    return handles as Handles;
  }

  clear(): void {
    for (const handles of this.#entries?.values() ?? []) for (const handle of handles) this.session.drop(handle);
    this.#entries = undefined;
  }
}

/** A contiguous tensor of ATen's. What comes of a 16-bit product stays in 16 bits until an op needs more, as under autocast. */
export class TorchTensor implements Tensor {
  readonly dtype = "float32";
  readonly shape: readonly number[];
  readonly size: number;
  readonly stored: ScalarType;
  /** What has been worked out from these numbers, such as a rounded copy. It goes when they change. */
  readonly memo: Memo;
  /** Undefined once it is disposed. */
  handle: Handle | undefined;
  readonly #madeWith: Set<Tensor> | undefined = madeByWork.getStore()?.add(this);

  constructor(
    readonly device: Device,
    handle: Handle,
  ) {
    const { session } = device;
    this.handle = session.keep(handle);
    this.shape = session.shapeOf(handle);
    this.size = sizeOf(this.shape);
    this.stored = session.typeOf(handle);
    this.memo = new Memo(session);
    device.liveTensors++;
  }

  dispose(): void {
    if (this.handle === undefined) return;
    this.memo.clear();
    this.device.session.drop(this.handle);
    this.handle = undefined;
    this.device.liveTensors--;
    this.#madeWith?.delete(this);
  }
}

/** Where the backend's tensors are, and the ways between them and ATen's handles. Handles are made only inside `run`. */
export class Device {
  readonly aten: Aten;
  liveTensors: number = 0;

  constructor(
    readonly session: Session,
    /** As PyTorch writes it. */
    readonly name: string,
  ) {
    this.aten = new Aten(session);
  }

  /** Runs `compute`, and then frees its temporaries. */
  run<Result>(compute: () => Result): Result {
    const depth = this.session.depth();
    try {
      return compute();
    } catch (cause) {
      if (cause instanceof InputError || !OUT_OF_MEMORY.test((cause as Error).message)) throw cause;
      throw new InputError(`The device ${this.name} ran out of memory.`, { fault: "out-of-memory", cause });
    } finally {
      this.session.unwind(depth);
    }
  }

  /** A pass that has run out of memory leaves its tape behind, and nothing else would ever free that. */
  async freeingOnFailure<Result>(work: () => Promise<Result>): Promise<Result> {
    const made: Set<Tensor> = new Set();
    try {
      return await madeByWork.run(made, work);
    } catch (error) {
      for (const tensor of made) tensor.dispose();
      throw error;
    } finally {
      made.clear();
    }
  }

  /** As `run`, for an op that gives a tensor, and then disposes `consumed`. */
  make(compute: () => Handle, consumed?: Tensor): TorchTensor {
    const result = this.run(() => new TorchTensor(this, compute()));
    consumed?.dispose();
    return result;
  }

  own(tensor: Tensor): TorchTensor & { handle: Handle } {
    const isOwn = tensor instanceof TorchTensor && tensor.device === this;
    if (isOwn && tensor.handle !== undefined) return tensor as TorchTensor & { handle: Handle };
    throw refusal(isOwn);
  }

  /** In the type that it is stored in. */
  stored(tensor: Tensor): Handle {
    return this.own(tensor).handle;
  }

  /** To be changed in place. */
  writable(tensor: Tensor): Handle {
    const { memo, handle } = this.own(tensor);
    memo.clear();
    return handle;
  }

  /** In `type`. It is the tensor itself if that is stored so. */
  as(tensor: Tensor, type: ScalarType = TYPES.fp32): Handle {
    const { stored, handle } = this.own(tensor);
    return stored === type ? handle : this.aten.to(handle, type);
  }

  /** As `as`, but a copy is made only once: for a weight between updates, or an input between the two passes. */
  cachedAs(tensor: Tensor, type: ScalarType): Handle {
    const { stored, handle, memo } = this.own(tensor);
    return stored === type ? handle : memo.get(type, () => [this.aten.to(handle, type)])[0];
  }

  /** A vector of int64, which is what ATen indexes with. */
  indices(values: Int32Array, shape: readonly number[] = [values.length]): Handle {
    return this.session.upload(values, shape, TYPES.int64);
  }

  floats(values: Float32Array, shape: readonly number[] = [values.length]): Handle {
    return this.session.upload(values, shape, TYPES.fp32);
  }

  /** Waits for the device. */
  read(source: Handle): Float32Array {
    const values = new Float32Array(sizeOf(this.session.shapeOf(source)));
    this.session.read(source, values);
    return values;
  }
}
