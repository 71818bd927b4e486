import { setTimeout as sleep } from "node:timers/promises";
import type { TextGenerator } from "@offramp/text-generation";
import type { Tokenizer } from "@offramp/tokenizer";
import { HttpError } from "./errors.js";
import type { Log } from "./log.js";

const FIRST_PAUSE_MS = 100;
const LONGEST_PAUSE_MS = 30_000;
/** An engine that has lasted this long is not in a loop of crashes. */
const STEADY_MS = 60_000;

export interface Model {
  readonly generator: TextGenerator;
  readonly tokenizer: Tokenizer;
}

const REASONS = {
  loading: "The model is still loading. Try again shortly.",
  restarting: "The engine stopped, and is being restarted. Try again shortly.",
  draining: "The server is shutting down.",
} as const;

export const unavailable = (state: keyof typeof REASONS): HttpError =>
  new HttpError(503, REASONS[state], { code: state });

/** Keeps a model loaded, and loads it again whenever its engine dies. */
export class Supervisor {
  state: "ok" | keyof typeof REASONS = "loading";
  restarts: number = 0;
  readonly #stopping: AbortController = new AbortController();
  #model: Model | undefined;
  #watching: Promise<void> | undefined;

  constructor(
    private readonly load: (signal: AbortSignal) => Promise<Model>,
    private readonly log: Log,
  ) {}

  /** For a new request. */
  get model(): Model {
    if (this.state !== "ok") throw unavailable(this.state);
    return this.#model as Model;
  }

  /** Rejects if the model cannot be loaded this first time. */
  async start(): Promise<void> {
    const loading = this.#load();
    this.#watching = loading.then(
      () => this.#watch(),
      () => {},
    );
    await loading;
  }

  /** Takes no more requests. Those that have the model keep it. */
  drain(): void {
    this.state = "draining";
    this.#stopping.abort();
  }

  async stop(): Promise<void> {
    this.drain();
    await this.#model?.generator.dispose();
    await this.#watching;
  }

  async #load(): Promise<void> {
    this.#model = await this.load(this.#stopping.signal);
    if (this.state === "draining") await this.#model.generator.dispose();
    else this.state = "ok";
  }

  async #watch(): Promise<void> {
    const { signal } = this.#stopping;
    for (let pause = FIRST_PAUSE_MS; !signal.aborted; pause = Math.min(2 * pause, LONGEST_PAUSE_MS)) {
      if (this.state === "ok") {
        const since = performance.now();
        // The message ends in advice for a caller who has to load the model again.
        const { message, cause = message } = await this.model.generator.stopped;
        if (signal.aborted) return;
        this.state = "restarting";
        this.restarts++;
        this.log("error", "Restarting the engine", { cause: String(cause) });
        if (performance.now() - since > STEADY_MS) pause = FIRST_PAUSE_MS;
      }
      try {
        await this.#model?.generator.dispose();
        await sleep(pause, undefined, { signal });
        await this.#load();
        this.log("info", "The engine has restarted");
      } catch (error) {
        if (!signal.aborted) this.log("error", "Could not restart the engine", { cause: (error as Error).message });
      }
    }
  }
}
