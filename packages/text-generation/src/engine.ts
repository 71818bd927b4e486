import { CACHE_BLOCK_TOKENS } from "@offramp/kernels";
import type { LoadedModel } from "@offramp/models";
import { blankTokensOf } from "./blanks.js";
import { BlockPool } from "./block-pool.js";
import { createCache } from "./cache-budget.js";
import { type Defaults, defaultsOf, unappliedFields, withDefaults } from "./defaults.js";
import { tryExit } from "./early-exit.js";
import { RequestError } from "./errors.js";
import type { EngineFacts } from "./facts.js";
import { decodingOf, headsOf, resolveMode } from "./mode.js";
import type { DecodingModel } from "./model.js";
import { Passes } from "./passes.js";
import { cannotFit, checkLogitBias, encodePrompt, type Prompt } from "./prompt.js";
import type { Generation } from "./results.js";
import { Scheduler } from "./scheduler.js";
import { type Listener, Sequence, type SequenceContext } from "./sequence.js";
import type { AskedSettings, EngineSettings } from "./settings.js";
import { Costs } from "./speculation/costs.js";
import { DraftPolicy } from "./speculation/policy.js";
import { Speculator } from "./speculation/speculator.js";

/** Runs any number of requests together, a pass at a time, on the caller's thread. */
export class Engine {
  /** The most tokens in a sequence: the model's context, or what the cache holds if that is less. */
  readonly contextLength: number;
  readonly #model: DecodingModel;
  readonly #defaults: Partial<Defaults>;
  readonly #unapplied: readonly string[];
  readonly #context: SequenceContext;
  readonly #scheduler: Scheduler<Sequence>;
  readonly #passes: Passes;
  readonly #speculator: Speculator;

  constructor(loaded: LoadedModel<DecodingModel>, settings: EngineSettings, costs?: Costs) {
    const { model, tokenizer, endTokens } = loaded;
    this.#defaults = defaultsOf(loaded);
    this.#unapplied = unappliedFields(loaded);
    const { ops, config } = model;
    const cache = createCache(model, settings);
    const { blocks } = cache;
    const idleBlocks = Math.floor(settings.prefixCacheTokens / CACHE_BLOCK_TOKENS);
    this.contextLength = Math.min(config.maxPositions, blocks * CACHE_BLOCK_TOKENS);
    const before = tokenizer.encodeDocument("a");
    const texts: Map<number, string> = new Map();
    const textOf = (id: number): string => {
      const decoder = texts.has(id) ? undefined : tokenizer.streamDecoder(before);
      if (decoder) texts.set(id, decoder.push(id) + decoder.flush());
      return texts.get(id) as string;
    };
    this.#model = model;
    this.#context = {
      ops,
      tokenizer,
      endTokens,
      contextLength: this.contextLength,
      textOf,
      blankTokens: config.fills ? blankTokensOf(tokenizer) : undefined,
    };
    this.#scheduler = new Scheduler(new BlockPool(blocks, idleBlocks), settings);
    this.#passes = new Passes(model, cache);
    this.#speculator = new Speculator(
      this.#context,
      this.#passes,
      this.#scheduler,
      new DraftPolicy(costs ?? new Costs(model, cache)),
    );
  }

  get facts(): EngineFacts {
    const { ops, config, exits, layout } = this.#model;
    return {
      device: `${ops.name} backend on ${ops.device}`,
      weightType: ops.weightType,
      contextLength: this.contextLength,
      exits: exits.map(({ layer }) => layer),
      drafter: exits.find(({ isDrafter }) => isDrafter)?.layer,
      threshold: layout.calibration?.threshold,
      fills: config.fills,
      defaults: this.#defaults,
      unapplied: this.#unapplied,
    };
  }

  get busy(): boolean {
    return this.#scheduler.busy;
  }

  /** Throws for settings that no prompt could run with, and says how the others would decode. */
  check(asked: AskedSettings): Generation["decoding"] {
    const settings = withDefaults(asked, this.#defaults);
    const { tokenizer, blankTokens } = this.#context;
    checkLogitBias(tokenizer, settings);
    if (blankTokens && settings.promptLogprobs)
      throw new RequestError("cannot-score-prompt", "A GLM model does not predict its prompt, so it cannot score it.");
    return decodingOf(resolveMode(this.#model, settings));
  }

  /** The ids that the model would read. It throws for any request that `submit` would refuse. */
  encode(prompt: Prompt, settings: AskedSettings): number[] {
    const { tokenizer, blankTokens } = this.#context;
    this.check(settings);
    const ids = cannotFit(tokenizer, prompt, this.contextLength)
      ? undefined
      : encodePrompt(tokenizer, prompt, settings.chatVariables, blankTokens);
    if (ids && ids.length <= this.contextLength) return ids;
    const cause =
      this.contextLength === this.#model.config.maxPositions
        ? `the model reads at most ${this.contextLength}. Shorten it.`
        : `the KV cache holds only ${this.contextLength}. Shorten it, or raise kvMemory.`;
    throw new RequestError(
      "prompt-too-long",
      `The prompt has ${ids?.length ?? `more than ${this.contextLength}`} tokens, but ${cause}`,
    );
  }

  /** Queues a request, and gives the function that cancels it. */
  submit(prompt: Prompt, asked: AskedSettings, listener: Listener): () => void {
    const settings = withDefaults(asked, this.#defaults);
    const sequence = new Sequence(
      this.#context,
      this.encode(prompt, asked),
      settings,
      resolveMode(this.#model, settings),
      listener,
    );
    if (!sequence.done) this.#scheduler.add(sequence);
    return () => this.#scheduler.remove(sequence);
  }

  /** One pass through the model, which stops at each depth where some sequence has business. */
  step(): void {
    const { ops, exits, head, sendOn } = this.#model;
    const passes = this.#passes;
    const sequences = this.#scheduler.plan().map(({ sequence, rows }) => {
      const start = sequence.filled + sequence.rows.length;
      passes.feed(sequence, sequence.tokens.slice(start, start + rows));
      return sequence;
    });
    this.#speculator.start(sequences);
    // A stop costs a few percent of a small model's pass, so there is none for a head that will neither draft nor cache.
    const stops = sequences.flatMap(({ mode, settings }) => [
      ...headsOf(mode)
        .filter((exit) => mode.kind === "early-exit" || exit.cachedSublayers > 0 || this.#speculator.asks(exit))
        .map(({ depth }) => depth),
      ...(settings.stateDepths ?? []),
    ]);
    const running = new Set(sequences);
    let reached = 0;
    for (const depth of [...new Set([...stops, head.depth])].sort((first, second) => first - second)) {
      if (sendOn && sequences.every(({ onlyFills }) => onlyFills)) {
        this.#sendOn(sequences, reached, depth);
        break;
      }
      passes.advance(running, reached, depth);
      reached = depth;
      const exit = exits.find((candidate) => candidate.depth === depth);
      if (!exit) continue;
      this.#speculator.draftAt(exit);
      const stopping = tryExit(ops, passes, exit, running);
      // In a pipeline no row waits. It goes along with those that must go deeper, or else is sent on.
      if (!sendOn) for (const sequence of stopping) running.delete(sequence);
    }
    this.#settle([...running]);
    for (const sequence of sequences) if (sequence.done) this.#scheduler.remove(sequence);
  }

  /** Lets the later stages finish these rows while the next step starts. Heads at `nextStop` and deeper have yet to see them. */
  #sendOn(sequences: readonly Sequence[], from: number, nextStop: number): void {
    const heads = sequences
      .flatMap(({ mode }) => headsOf(mode))
      .filter((exit) => exit.cachedSublayers > 0 && exit.depth >= nextStop);
    this.#passes.sendOn(sequences, from, heads, Math.min(...sequences.map(({ settings }) => settings.maxPending)));
    for (const sequence of sequences) this.#scheduler.advance(sequence, sequence.rows.splice(0).length);
  }

  /** Gives sequences whose rows have passed every layer their logits, and drops their wrong drafts. */
  #settle(sequences: readonly Sequence[]): void {
    const { head } = this.#model;
    const wanted = sequences.flatMap((sequence) => {
      sequence.recordStates();
      return sequence.rows.filter(({ position }) => position >= sequence.firstWanted).map((row) => ({ sequence, row }));
    });
    head.forLogits(this.#passes.stack(wanted.map(({ row }) => row.states[head.depth])), (logits, at) => {
      const { sequence, row } = wanted[at] as (typeof wanted)[number];
      sequence.accept(row, logits);
    });
    const verified = new Map(
      sequences.map((sequence) => [sequence, sequence.rows.splice(0).filter((row) => sequence.isOwn(row))]),
    );
    for (const [sequence, rows] of verified) for (const row of rows) this.#passes.keep(sequence, row);
    this.#speculator.finish(verified);
    for (const [sequence, rows] of verified) this.#scheduler.advance(sequence, rows.length);
  }
}
