import { setTimeout as sleep } from "node:timers/promises";
import { Watchdog } from "@offramp/base";
import { HttpError } from "./errors.js";
import type { Log } from "./log.js";
import type { Loaded } from "./model.js";
import { ModelChanged } from "./model-loader.js";

const FIRST_PAUSE_MS = 100;
const LONGEST_PAUSE_MS = 30_000;
/** An engine that has lasted this long is not in a loop of crashes. */
const STEADY_MS = 60_000;
const QUESTIONS_IN_A_LIMIT = 20;

const REASONS = {
  loading: "The model is still loading. Try again shortly.",
  restarting: "The engine stopped, and is being restarted. Try again shortly.",
  lost: "The engine stopped, and the model's files have changed since it was loaded. Start the server again.",
  draining: "The server is shutting down.",
} as const;

export const unavailable = (state: keyof typeof REASONS): HttpError =>
  new HttpError(503, REASONS[state], { code: state });

/** Resolves, with the cause, once the engine has died or has hung. */
function failureOf({ engine, ping }: Loaded, passSeconds: number): Promise<string> {
  return new Promise((resolve) => {
    const watchdog = new Watchdog(passSeconds, () =>
      resolve(`it has not finished a pass in ${passSeconds} s (limits.passSeconds)`),
    );
    const ask = (): void =>
      void ping().then(
        () => watchdog.feed(),
        () => {},
      );
    const asking = setInterval(ask, (1000 * passSeconds) / QUESTIONS_IN_A_LIMIT).unref();
    // The message ends in advice for a caller who has to load the model again.
    void engine.stopped.then(({ message, cause = message }) => {
      clearInterval(asking);
      watchdog.stop();
      resolve(String(cause));
    });
  });
}

/** Keeps a model loaded, and loads it again whenever its engine dies or hangs. */
export class Supervisor<Model extends Loaded = Loaded> {
  state: "ok" | keyof typeof REASONS = "loading";
  restarts: number = 0;
  #giveUp: ((reason: Error) => void) | undefined;
  /** Resolves if the model can never be loaded again. */
  readonly lost: Promise<Error> = new Promise((resolve) => {
    this.#giveUp = resolve;
  });
  readonly #stopping: AbortController = new AbortController();
  #model: Model | undefined;
  #watching: Promise<void> | undefined;

  constructor(
    private readonly load: (signal: AbortSignal) => Promise<Model>,
    private readonly log: Log,
    private readonly passSeconds: number,
  ) {}

  get health(): Supervisor["state"] | "damaged" {
    return this.state === "ok" && this.#model?.isDamaged ? "damaged" : this.state;
  }

  /** The model as it was last loaded, for facts that a restart does not change. It must have started. */
  get latest(): Model {
    return this.#model as Model;
  }

  /** For a new request. */
  get model(): Model {
    if (this.state !== "ok") throw unavailable(this.state);
    return this.latest;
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
    await this.#model?.engine.dispose();
    await this.#watching;
  }

  async #load(): Promise<void> {
    this.#model = await this.load(this.#stopping.signal);
    if (this.state === "draining") await this.#model.engine.dispose();
    else this.state = "ok";
  }

  async #watch(): Promise<void> {
    const { signal } = this.#stopping;
    for (let pause = FIRST_PAUSE_MS; !signal.aborted; pause = Math.min(2 * pause, LONGEST_PAUSE_MS)) {
      if (this.state === "ok") {
        const since = performance.now();
        const cause = await failureOf(this.model, this.passSeconds);
        if (signal.aborted) return;
        this.state = "restarting";
        this.restarts++;
        this.log("error", "Restarting the engine", { cause });
        if (performance.now() - since > STEADY_MS) pause = FIRST_PAUSE_MS;
      }
      try {
        await this.#model?.engine.dispose();
        await sleep(pause, undefined, { signal });
        await this.#load();
        this.log("info", "The engine has restarted");
      } catch (error) {
        if (error instanceof ModelChanged) {
          if (!signal.aborted) this.state = "lost";
          this.log("error", "Will not restart the engine", { cause: error.message });
          return this.#giveUp?.(error);
        }
        if (!signal.aborted) this.log("error", "Could not restart the engine", { cause: (error as Error).message });
      }
    }
  }
}
