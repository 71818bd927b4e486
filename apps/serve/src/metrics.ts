import type { GeneratedToken, Generation } from "@offramp/text-generation";
import { Counter, exponentialBuckets, Gauge, Histogram, Registry } from "prom-client";
import type { Queue } from "./queue.js";
import type { Supervisor } from "./supervisor.js";

/** Empty on a server with one model. */
type Labels = { readonly model?: string };

/** Counts under one model's label. */
export interface ModelMetrics {
  readonly labels: Labels;
  countPrompt(tokens: number): void;
  /** With the seconds since the request's arrival. */
  countFirstToken(seconds: number): void;
  countToken(token: GeneratedToken): void;
  countGeneration(generation: Generation): void;
}

interface Watched {
  readonly labels: Labels;
  readonly queue: Queue;
  readonly supervisor: Pick<Supervisor, "restarts" | "health">;
}

export class Metrics {
  readonly registry: Registry = new Registry();
  readonly requests: Counter = this.#counter("requests_total", "Answered requests", ["route", "status"]);
  readonly #promptTokens: Counter = this.#counter("prompt_tokens_total", "Tokens of the prompts that were answered");
  readonly #tokens: Counter = this.#counter(
    "generated_tokens_total",
    "Tokens written, by their source and the layer of the exit that drafted or emitted them",
    ["source", "exit"],
  );
  readonly #drafted: Counter = this.#counter("drafted_tokens_total", "Drafts that were checked");
  readonly #accepted: Counter = this.#counter("accepted_tokens_total", "Drafts that were right");
  readonly #firstToken: Histogram = this.#histogram(
    "time_to_first_token_seconds",
    "From a request's arrival to each choice's first token, waiting included",
    exponentialBuckets(0.005, 2, 15),
  );
  readonly #speed: Histogram = this.#histogram(
    "tokens_per_second",
    "Each choice's speed after its first token",
    exponentialBuckets(1, 2, 14),
  );
  readonly #watched: Watched[] = [];

  constructor() {
    const totalOf = async (counter: Counter, { model }: Labels): Promise<number> =>
      (await counter.get()).values.find(({ labels }) => labels.model === model)?.value ?? 0;
    this.#gauge("running_sequences", "Sequences that have a place in the batch", ({ queue }) => queue.running);
    this.#gauge("queue_length", "Sequences that wait for one", ({ queue }) => queue.waiting);
    this.#gauge("engine_restarts", "How often the engine has died", ({ supervisor }) => supervisor.restarts);
    this.#gauge("engine_up", "1 if the model's status is ok", ({ supervisor }) => Number(supervisor.health === "ok"));
    this.#gauge(
      "draft_acceptance_ratio",
      "The share of all drafts that were right",
      async ({ labels }) => (await totalOf(this.#accepted, labels)) / Math.max(1, await totalOf(this.#drafted, labels)),
    );
  }

  #counter(name: string, help: string, labels: string[] = []): Counter {
    return new Counter({ name: `offramp_${name}`, help, labelNames: [...labels, "model"], registers: [this.registry] });
  }

  #histogram(name: string, help: string, buckets: number[]): Histogram {
    return new Histogram({ name: `offramp_${name}`, help, buckets, labelNames: ["model"], registers: [this.registry] });
  }

  #gauge(name: string, help: string, read: (model: Watched) => number | Promise<number>): void {
    const collect = async (): Promise<void> => {
      for (const model of this.#watched) gauge.set(model.labels, await read(model));
    };
    const registers = [this.registry];
    const gauge: Gauge = new Gauge({ name: `offramp_${name}`, help, labelNames: ["model"], collect, registers });
  }

  forModel(labels: Labels, queue: Queue, supervisor: Watched["supervisor"]): ModelMetrics {
    this.#watched.push({ labels, queue, supervisor });
    // A series that has labels is not listed until it has a value.
    for (const counter of [this.#promptTokens, this.#drafted, this.#accepted]) counter.inc(labels, 0);
    for (const histogram of [this.#firstToken, this.#speed]) histogram.zero(labels);
    return {
      labels,
      countPrompt: (tokens) => this.#promptTokens.inc(labels, tokens),
      countFirstToken: (seconds) => this.#firstToken.observe(labels, seconds),
      countToken: ({ source, exit }) => this.#tokens.inc({ source, exit: exit ?? "none", ...labels }),
      countGeneration: ({ promptTokens, tokens: { length }, stats }) => {
        this.#promptTokens.inc(labels, promptTokens);
        this.#drafted.inc(labels, stats.drafted);
        this.#accepted.inc(labels, stats.accepted);
        if (length > 1 && stats.decodeSeconds > 0) this.#speed.observe(labels, (length - 1) / stats.decodeSeconds);
      },
    };
  }
}
