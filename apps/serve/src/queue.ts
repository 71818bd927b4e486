import { HttpError } from "./errors.js";
import type { Exchange } from "./exchange.js";
import type { ServeSettings } from "./settings.js";

/** Bounds the work that has been taken on. The engine does the waiting, first come first served. */
export class Queue {
  /** Sequences that the engine has. */
  open: number = 0;
  /** A place is held until the reply has gone out, because until then its tokens take memory. */
  #held: number = 0;

  constructor(private readonly settings: Pick<ServeSettings, "maxSequences" | "maxQueue">) {}

  get running(): number {
    return Math.min(this.open, this.settings.maxSequences);
  }

  get waiting(): number {
    return this.open - this.running;
  }

  /** An idle server takes any request, or one with more sequences than the queue has room for would never run. */
  admit(exchange: Exchange, sequences: number): void {
    const { maxSequences, maxQueue } = this.settings;
    if (this.#held > 0 && this.#held + sequences > maxSequences + maxQueue)
      throw new HttpError(429, "The server's queue is full. Try again shortly.", { code: "queue_full" });
    this.#held += sequences;
    void exchange.ended.then(() => {
      this.#held -= sequences;
    });
  }
}
