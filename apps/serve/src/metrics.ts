import type { Generation } from "@offramp/text-generation";
import { Counter, exponentialBuckets, Gauge, Histogram, Registry } from "prom-client";
import type { Queue } from "./queue.js";
import type { Supervisor } from "./supervisor.js";

export class Metrics {
  readonly registry: Registry = new Registry();
  readonly requests: Counter = this.#counter("requests_total", "Answered requests", ["route", "status"]);
  readonly #promptTokens: Counter = this.#counter("prompt_tokens_total", "Tokens of the prompts that were answered");
  readonly tokens: Counter = this.#counter(
    "generated_tokens_total",
    "Tokens written, by their source and the layer of the exit that drafted or emitted them",
    ["source", "exit"],
  );
  readonly #drafted: Counter = this.#counter("drafted_tokens_total", "Drafts that were checked");
  readonly #accepted: Counter = this.#counter("accepted_tokens_total", "Drafts that were right");
  readonly firstToken: Histogram = this.#histogram(
    "time_to_first_token_seconds",
    "From a request's arrival to each choice's first token, waiting included",
    exponentialBuckets(0.005, 2, 15),
  );
  readonly #speed: Histogram = this.#histogram(
    "tokens_per_second",
    "Each choice's speed after its first token",
    exponentialBuckets(1, 2, 14),
  );

  constructor(queue: Queue, supervisor: Supervisor) {
    const totalOf = async (counter: Counter): Promise<number> => (await counter.get()).values[0]?.value ?? 0;
    this.#gauge("running_sequences", "Sequences that have a place in the batch", () => queue.running);
    this.#gauge("queue_length", "Sequences that wait for one", () => queue.waiting);
    this.#gauge("engine_restarts", "How often the engine has died", () => supervisor.restarts);
    this.#gauge(
      "draft_acceptance_ratio",
      "The share of all drafts that were right",
      async () => (await totalOf(this.#accepted)) / Math.max(1, await totalOf(this.#drafted)),
    );
  }

  #counter(name: string, help: string, labelNames: string[] = []): Counter {
    return new Counter({ name: `offramp_${name}`, help, labelNames, registers: [this.registry] });
  }

  #histogram(name: string, help: string, buckets: number[]): Histogram {
    return new Histogram({ name: `offramp_${name}`, help, buckets, registers: [this.registry] });
  }

  #gauge(name: string, help: string, read: () => number | Promise<number>): void {
    const collect = async (): Promise<void> => gauge.set(await read());
    const gauge: Gauge = new Gauge({ name: `offramp_${name}`, help, collect, registers: [this.registry] });
  }

  countGeneration({ promptTokens, tokens, stats }: Generation): void {
    this.#promptTokens.inc(promptTokens);
    this.#drafted.inc(stats.drafted);
    this.#accepted.inc(stats.accepted);
    if (tokens.length > 1 && stats.decodeSeconds > 0) this.#speed.observe((tokens.length - 1) / stats.decodeSeconds);
  }
}
