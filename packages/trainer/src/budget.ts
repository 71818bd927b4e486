// What a rank's needs come to on some hardware, and whether they fit there.

import { formatBytes, GPU_DRIVER_BYTES, memoryLimit } from "@offramp/base";
import { ranksOnHost } from "@offramp/core-parallel";
import { usefulMicroBatchSize, venueOf } from "./config/parallel.js";
import type { ShapedConfig } from "./config/resolve.js";
import type { Hardware } from "./hardware.js";

/** Node itself, the libraries, the tokenizer and the kernels' scratch memory. */
const RUNTIME_BYTES = 250e6;
/** What PyTorch's libraries add to that. */
const TORCH_BYTES = 300e6;
/** A micro-batch is chosen to leave the rest spare, for an allocator's gaps and for other programs. */
const CHOSEN_SHARE = 0.75;
/** With so many rows, even a narrow model's kernels take longer to run than to launch. */
const AMPLE_TOKENS_ON_GPU = 32_768;

export type Target = Omit<Hardware, "device">;

/** Of one rank, in bytes. */
export interface Needs {
  /** Wherever the backend keeps them. */
  readonly tensors: number;
  /** Arrays for batches, loading and saving. */
  readonly host: number;
}

/** The peaks that each rank is expected to reach. */
export interface Expected {
  /** On the host. */
  readonly expectedBytes: number;
  /** On a GPU whose memory is known. */
  readonly expectedDeviceBytes: number | undefined;
}

/** It goes by total memory and never by what is free, so the same machine always gets the same plan. */
export class Budget {
  readonly #ranksHere: number;
  readonly #hostBytes: number = memoryLimit();
  /** Whether tensors take the host's memory, as they also do on Apple's GPUs, which report none of their own. */
  readonly #sharesHost: boolean;

  constructor(
    private readonly target: Target,
    private readonly config: ShapedConfig,
  ) {
    this.#ranksHere = ranksOnHost(venueOf(config));
    this.#sharesHost = target.onHost || (target.name === "torch" && !target.memoryBytes);
  }

  expected({ tensors, host }: Needs): Expected {
    const { name, memoryBytes } = this.target;
    return {
      expectedBytes:
        RUNTIME_BYTES + (name === "torch" ? TORCH_BYTES : 0) + host + (this.#sharesHost ? tensors : GPU_DRIVER_BYTES),
      expectedDeviceBytes: memoryBytes && GPU_DRIVER_BYTES + tensors,
    };
  }

  /** If so many ranks on a host would not fit: how much they need, and how much there is. */
  excess(needs: Needs, ranks: number = this.#ranksHere): string | undefined {
    const { expectedBytes, expectedDeviceBytes = 0 } = this.expected(needs);
    const { memoryBytes = 0 } = this.target;
    if (expectedDeviceBytes > memoryBytes)
      return `about ${formatBytes(expectedDeviceBytes)} of a GPU's memory, and the GPU has ${formatBytes(memoryBytes)}`;
    return ranks * expectedBytes > this.#hostBytes
      ? `about ${formatBytes(ranks * expectedBytes)} of memory, and this process may use ${formatBytes(this.#hostBytes)}`
      : undefined;
  }

  /** The most sequences that fit with room to spare, and at least one. */
  largestMicroBatch(needsOf: (sequences: number) => Needs): number {
    const { memoryBytes = 0 } = this.target;
    const fits = ({ expectedBytes, expectedDeviceBytes = 0 }: Expected): boolean =>
      this.#sharesHost
        ? this.#ranksHere * expectedBytes <= CHOSEN_SHARE * this.#hostBytes
        : expectedDeviceBytes <= CHOSEN_SHARE * memoryBytes;
    let size = this.#share;
    while (size > 1 && !fits(this.expected(needsOf(size)))) size = Math.floor(0.95 * size);
    return size;
  }

  /** The largest that pays, up to `largest`, and then lowered until a rank's micro-batches are about equal. */
  usualMicroBatch(largest: number): number {
    const { parallel, training } = this.config;
    const useful = usefulMicroBatchSize(parallel, training, this.target.memoryBytes && AMPLE_TOKENS_ON_GPU);
    return Math.ceil(this.#share / Math.ceil(this.#share / Math.min(largest, useful)));
  }

  /** A data rank's sequences in a step. */
  get #share(): number {
    return Math.ceil(this.config.training.batchSize / this.config.parallel.data);
  }
}
