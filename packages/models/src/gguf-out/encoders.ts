import { once } from "node:events";
import { Worker } from "node:worker_threads";
import { packageFile, unpackError } from "@offramp/base";
import { type EncodedType, encodeRows } from "./encode-rows.js";
import { SEARCHES } from "./round-rows.js";

const MAIN = "../../dist/gguf-out/main.js";

/** A thread's share is a multiple of so many weights, which is one of every span and worth a message. */
const SHARE = 1 << 16;

/** Shares the search for scales out among threads, which start when they are first needed. The bytes do not depend on them. */
export class Encoders {
  readonly #workers: Worker[] = [];

  constructor(private readonly threads: number) {}

  /** As `encodeRows(values, type)`. One call at a time. */
  async encode(values: Float32Array, type: EncodedType): Promise<Uint8Array> {
    const share = SHARE * Math.ceil(values.length / SHARE / this.threads);
    if (share >= values.length || !(type in SEARCHES)) return encodeRows(values, type);
    const parts = Array.from({ length: Math.ceil(values.length / share) }, async (_, index) => {
      this.#workers[index] ??= new Worker(packageFile(import.meta.url, MAIN), { execArgv: [] });
      const [worker, own] = [this.#workers[index], values.slice(index * share, (index + 1) * share)];
      worker.postMessage({ values: own, type }, [own.buffer]);
      const [{ bytes, error }] = await once(worker, "message");
      if (error) throw unpackError(error);
      return bytes as Uint8Array;
    });
    return Buffer.concat(await Promise.all(parts));
  }

  async close(): Promise<void> {
    await Promise.all(this.#workers.map((worker) => worker.terminate()));
  }
}
