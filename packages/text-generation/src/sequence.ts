import { createHash } from "node:crypto";
import type { OldDecodingOps as DecodingOps } from "@offramp/kernels";
import type { Tokenizer } from "@offramp/tokenizer";
import { Blanks, type BlankTokens } from "./blanks.js";
import type { RequestSettings } from "./defaults.js";
import { notANumber } from "./errors.js";
import { blockKindOf, decodingOf, type Mode } from "./mode.js";
import type { Draft, Origin, Row, Track } from "./passes.js";
import { Reply } from "./reply.js";
import type { GeneratedToken, Generation, PromptToken } from "./results.js";
import { COLDEST, Sampler } from "./sampling.js";
import type { Scheduled } from "./scheduler.js";
import { scoredTokens } from "./top-tokens.js";

/** All of a result but what its tokens say. */
export type Ending = Omit<Generation, "text" | "tokens">;

/** Hears of one request. After `finish` or `fail` it hears no more. */
export interface Listener {
  tokens(tokens: readonly GeneratedToken[]): void;
  finish(ending: Ending): void;
  fail(error: Error): void;
}

export interface SequenceContext {
  readonly ops: DecodingOps;
  readonly tokenizer: Tokenizer;
  readonly endTokens: ReadonlySet<number>;
  readonly contextLength: number;
  /** If the model is GLM. */
  readonly blankTokens?: BlankTokens | undefined;
  /** A token's text in the middle of a text. */
  textOf(id: number): string;
}

/** One request: it takes logits as they come, and makes the reply. */
export class Sequence implements Scheduled, Track {
  /** The prompt, and then the reply so far. */
  readonly tokens: number[];
  readonly table: number[] = [];
  readonly rows: Row[] = [];
  readonly blockKind: string;
  readonly sampler: Sampler;
  readonly blanks: Blanks | undefined;
  filled: number = 0;
  /** The first position whose logits it still needs. */
  firstWanted: number;
  drafted: number = 0;
  startedAt: number | undefined;
  reusedTokens: number = 0;
  done: boolean = false;
  readonly #context: SequenceContext;
  readonly #listener: Listener;
  readonly #promptLength: number;
  readonly #limit: number;
  readonly #reply: Reply;
  readonly #promptScores: Pick<PromptToken, "logprob" | "top">[] = [{ logprob: null }];
  /** With `stateDepths`, for each position. */
  readonly #states: Row["states"][] = [];
  #firstTokenAt: number | undefined;
  #accepted: number = 0;

  constructor(
    context: SequenceContext,
    promptIds: readonly number[],
    readonly settings: RequestSettings,
    readonly mode: Mode,
    listener: Listener,
  ) {
    this.#context = context;
    this.blanks = context.blankTokens && new Blanks(promptIds, context.blankTokens);
    // The keys of a prompt that is read both ways depend on all of it. A digest keeps the cache's names short.
    const scope = JSON.stringify([settings.cacheSalt, this.blanks && promptIds]);
    this.blockKind = `${blockKindOf(mode)}#${createHash("sha256").update(scope).digest("base64")}`;
    this.#listener = listener;
    this.tokens = [...promptIds];
    this.#promptLength = promptIds.length;
    // The last token is never fed back, so it needs no position.
    this.#limit = Math.min(settings.maxTokens, context.contextLength - promptIds.length + 1);
    this.firstWanted = settings.promptLogprobs ? 0 : promptIds.length - 1;
    this.sampler = new Sampler(context.ops, settings, promptIds);
    const before = this.blanks ? promptIds.slice(1, this.blanks.continues ? -2 : 1) : promptIds;
    this.#reply = new Reply(context.tokenizer.streamDecoder(before), settings.stop);
    this.#finishIfNothingToWrite();
  }

  /** A prompt that is being scored keeps its last token back, so that the reply starts after the scores are in. */
  get readable(): number {
    return this.tokens.length - (this.firstWanted < this.#promptLength - 1 ? 1 : 0);
  }

  get firstNeeded(): number {
    return this.settings.stateDepths ? this.#states.length : this.firstWanted;
  }

  /** Whether the next token is to be chosen from its newest row. */
  get awaitsToken(): boolean {
    return !this.done && this.filled + this.rows.length === this.tokens.length;
  }

  /** Whether its rows are to go deeper for no reason but to fill the cache. */
  get onlyFills(): boolean {
    if (this.mode.kind === "speculative" || this.settings.stateDepths) return false;
    return this.firstWanted >= this.filled + this.rows.length;
  }

  /** The most tokens that it may still write. */
  get remaining(): number {
    return this.#promptLength + this.#limit - this.tokens.length;
  }

  get isGreedy(): boolean {
    return this.settings.temperature < COLDEST;
  }

  #endsAt(id: number): boolean {
    if (this.settings.stopTokenIds?.includes(id)) return true;
    return (this.#context.endTokens.has(id) || id === this.blanks?.tokens.close) && !this.settings.ignoreEos;
  }

  /** Nothing follows an end, and a blank's opening has positions of its own. */
  canDraft(id: number): boolean {
    return !this.#endsAt(id) && id !== this.blanks?.tokens.open;
  }

  /** Hears that its rows have passed every layer, before any of their logits come. */
  recordStates(): void {
    if (this.settings.stateDepths) for (const { position, states } of this.rows) this.#states[position] = states;
  }

  /** False for a draft that is not known to be right, or that follows such a one. */
  isOwn({ id, position, draft }: Row): boolean {
    return id === this.tokens[position] && (!draft || this.isOwn(draft.parent));
  }

  /** Takes a row's logits from the full model, unless it is a wrong draft. */
  accept(row: Row, logits: Float32Array): void {
    if (this.done || row.position !== this.firstWanted || !this.isOwn(row)) return;
    const draftOf = (chosen: number): Draft | undefined =>
      this.rows.find(({ id, draft }) => id === chosen && draft?.parent === row)?.draft;
    this.#take(logits, (chosen) => draftOf(chosen)?.origin ?? { source: "full", exit: null });
  }

  /** Takes the newest row's logits from the exit at `layer`. */
  acceptEarly(logits: Float32Array, layer: number, confidence: number): void {
    this.#take(logits, () => ({ source: "early", exit: layer, confidence }));
  }

  #take(logits: Float32Array, originOf: (id: number) => Origin): void {
    const { ops, tokenizer, textOf } = this.#context;
    const normaliser = ops.logSumExp(logits, 1, -Infinity);
    if (!Number.isFinite(normaliser)) {
      this.done = true;
      this.#listener.fail(notANumber());
      return;
    }
    // Rows of the embedding beyond the tokenizer's last id stand for no text.
    const textual = logits.subarray(0, tokenizer.vocabSize);
    const logprobOf = (id: number): number => (logits[id] as number) - normaliser;
    const alternatives = this.settings.topLogprobs > 0 && {
      top: scoredTokens(textual, this.settings.topLogprobs, normaliser, textOf),
    };
    const position = ++this.firstWanted;
    if (position < this.#promptLength)
      this.#promptScores.push({ logprob: logprobOf(this.tokens[position] as number), ...alternatives });
    if (position < this.#promptLength || this.#limit === 0) {
      this.#finishIfNothingToWrite();
      return;
    }
    const id = this.sampler.sample(textual, position);
    const token: GeneratedToken = { id, text: "", logprob: logprobOf(id), ...originOf(id), ...alternatives };
    if (token.source === "draft" || token.source === "lookup") this.#accepted++;
    this.#firstTokenAt ??= performance.now();
    if (this.blanks && !this.blanks.continues) this.#fill(token, this.blanks);
    else if (this.#endsAt(id)) this.#finish({ ...token, text: textOf(id) });
    else this.#append(token);
  }

  #append(token: GeneratedToken): void {
    this.tokens.push(token.id);
    this.sampler.record(token.id);
    this.#listener.tokens(this.#reply.push(token));
    if (this.#reply.stopped || this.remaining === 0) this.#finish();
  }

  /** The token that ends a blank is one of the reply's, and carries the prompt's text up to the next. */
  #fill(token: GeneratedToken, blanks: Blanks): void {
    const closes = this.#endsAt(token.id);
    const text = [...blanks.takeText(), ...(closes ? [] : [token.id])];
    const isComplete = closes && !blanks.advance(this.tokens.length);
    this.tokens.push(closes ? blanks.tokens.open : token.id);
    if (!closes) this.sampler.record(token.id);
    this.#listener.tokens(this.#reply.push(token, [...text, ...blanks.takeText(this.remaining === 0)]));
    if (isComplete || this.#reply.stopped || this.remaining === 0) this.#finish(undefined, isComplete);
  }

  #finishIfNothingToWrite(): void {
    // The prompt's last token is read only for its states.
    const toRead = this.#promptLength - (this.settings.stateDepths ? 0 : 1);
    if (this.#limit === 0 && this.firstWanted === toRead) this.#finish();
  }

  #scoredPrompt(): PromptToken[] {
    const decoder = this.#context.tokenizer.streamDecoder();
    return this.#promptScores.map((score, position) => {
      const id = this.tokens[position] as number;
      return { id, text: decoder.push(id) + (position === this.#promptLength - 1 ? decoder.flush() : ""), ...score };
    });
  }

  #statesAt(depth: number): Float32Array {
    const hidden = this.#states[0]?.[depth]?.length ?? 0;
    const all = new Float32Array(this.#states.length * hidden);
    for (const [position, states] of this.#states.entries()) all.set(states[depth] as Float32Array, position * hidden);
    return all;
  }

  #finish(endToken?: GeneratedToken, hasEnded: boolean = endToken !== undefined): void {
    this.done = true;
    this.#listener.tokens(this.#reply.finish());
    const now = performance.now();
    const firstTokenAt = this.#firstTokenAt ?? now;
    this.#listener.finish({
      finishReason: hasEnded || this.#reply.stopped ? "stop" : "length",
      promptTokens: this.#promptLength,
      weightType: this.#context.ops.weightType,
      decoding: decodingOf(this.mode),
      ...(endToken && { endToken }),
      ...(this.settings.promptLogprobs && { prompt: this.#scoredPrompt() }),
      ...(this.settings.stateDepths && { states: this.settings.stateDepths.map((depth) => this.#statesAt(depth)) }),
      stats: {
        prefillSeconds: (firstTokenAt - (this.startedAt ?? now)) / 1000,
        decodeSeconds: (now - firstTokenAt) / 1000,
        reusedTokens: this.reusedTokens,
        drafted: this.drafted,
        accepted: this.#accepted,
      },
    });
  }
}
