import { totalmem } from "node:os";
import type { PackedModel } from "@offramp/early-exit";
import { CACHE_BLOCK_TOKENS, InputError } from "@offramp/kernels";
import type { LoadedModel } from "@offramp/models";
import { KvCache, Scratch } from "@offramp/transformer";
import { BlockPool } from "./block-pool.js";
import { encodePrompt, type Prompt } from "./prompt.js";
import { Scheduler } from "./scheduler.js";
import { type Listener, Sequence, type SequenceContext } from "./sequence.js";
import { bytesOf, type EngineSettings, type RequestSettings } from "./settings.js";

/** The machine's or, if it is less, the container's. */
function memoryLimit(): number {
  return Math.min(totalmem(), process.constrainedMemory() || Number.POSITIVE_INFINITY);
}

/** Runs any number of requests together, a pass at a time, on the caller's thread. */
export class Engine {
  /** The most tokens in a sequence: the model's context, or what the cache holds if that is less. */
  readonly contextLength: number;
  readonly #model: PackedModel;
  readonly #context: SequenceContext;
  readonly #cache: KvCache;
  readonly #scheduler: Scheduler<Sequence>;
  readonly #wantedStates: Scratch;

  constructor({ model, tokenizer, endTokens }: LoadedModel<PackedModel>, settings: EngineSettings) {
    const { ops, backbone } = model;
    const budget = settings.kvMemory === undefined ? memoryLimit() / 4 : bytesOf(settings.kvMemory);
    const idleBlocks = Math.floor(settings.prefixCacheTokens / CACHE_BLOCK_TOKENS);
    const useful =
      settings.maxSequences * (Math.ceil(backbone.config.maxPositions / CACHE_BLOCK_TOKENS) + 1) + idleBlocks;
    const blocks = Math.min(Math.floor(budget / model.cacheBlockBytes), useful);
    if (blocks === 0) {
      throw new InputError(
        `kvMemory is ${budget} bytes, but this model needs ${model.cacheBlockBytes} for each ${CACHE_BLOCK_TOKENS} tokens. Raise it.`,
      );
    }
    this.contextLength = Math.min(backbone.config.maxPositions, blocks * CACHE_BLOCK_TOKENS);
    const before = tokenizer.encodeDocument("a");
    const textOf = (id: number): string => {
      const decoder = tokenizer.streamDecoder(before);
      return decoder.push(id) + decoder.flush();
    };
    this.#model = model;
    this.#context = { ops, tokenizer, endTokens, contextLength: this.contextLength, textOf };
    this.#cache = new KvCache(ops, blocks);
    this.#scheduler = new Scheduler(new BlockPool(blocks, idleBlocks), settings);
    this.#wantedStates = new Scratch(ops);
    // So that the first request does not wait while the cache's address space is set aside.
    backbone.apply(this.#cache, [{ rows: 1, start: 0, blocks: [0] }], Int32Array.of(0));
  }

  get busy(): boolean {
    return this.#scheduler.busy;
  }

  /** The ids that the model would read. It throws for a prompt that does not fit. */
  encode(prompt: Prompt, { chatVariables }: Pick<RequestSettings, "chatVariables">): number[] {
    const ids = encodePrompt(this.#context.tokenizer, prompt, chatVariables);
    if (ids.length <= this.contextLength) return ids;
    const cause =
      this.contextLength === this.#model.backbone.config.maxPositions
        ? `the model reads at most ${this.contextLength}. Shorten it.`
        : `the KV cache holds only ${this.contextLength}. Shorten it, or raise kvMemory.`;
    throw new InputError(`The prompt has ${ids.length} tokens, but ${cause}`);
  }

  /** Queues a request, and gives the function that cancels it. */
  submit(prompt: Prompt, settings: RequestSettings, listener: Listener): () => void {
    const { vocabSize } = this.#context.tokenizer;
    const unknown = Object.keys(settings.logitBias ?? {}).find((id) => Number(id) >= vocabSize);
    if (unknown) throw new InputError(`logitBias names the token ${unknown}, but ids are below ${vocabSize}.`);
    const sequence = new Sequence(this.#context, this.encode(prompt, settings), settings, listener);
    if (!sequence.done) this.#scheduler.add(sequence);
    return () => this.#scheduler.remove(sequence);
  }

  /** One pass through the model. */
  step(): void {
    const turns = this.#scheduler.plan();
    if (turns.length === 0) return;
    const { backbone, head } = this.#model;
    const { hidden } = backbone.config;
    const ids: number[] = [];
    const wanted: { sequence: Sequence; row: number }[] = [];
    const segments = turns.map(({ sequence, rows }) => {
      const { filled: start, table: blocks, tokens } = sequence;
      for (let position = start; position < start + rows; position++) {
        if (position >= sequence.firstWanted) wanted.push({ sequence, row: ids.length });
        ids.push(tokens[position] as number);
      }
      return { rows, start, blocks };
    });
    const states = backbone.apply(this.#cache, segments, Int32Array.from(ids));
    for (const turn of turns) this.#scheduler.advance(turn);
    const features = this.#wantedStates.take(wanted.length * hidden);
    for (const [index, { row }] of wanted.entries())
      features.set(states.subarray(row * hidden, (row + 1) * hidden), index * hidden);
    head.forLogits(features, (logits, index) => {
      const { sequence } = wanted[index] as (typeof wanted)[number];
      if (!sequence.done) sequence.accept(logits);
    });
    for (const { sequence } of turns) if (sequence.done) this.#scheduler.remove(sequence);
  }
}
