import { randomInt } from "node:crypto";
import { type DecodingOps, InputError } from "@offramp/kernels";
import type { Tokenizer } from "@offramp/tokenizer";
import { Reply } from "./reply.js";
import type { GeneratedToken, Generation, PromptToken, ScoredToken } from "./results.js";
import { Sampler } from "./sampling.js";
import type { Scheduled } from "./scheduler.js";
import type { RequestSettings } from "./settings.js";
import { topTokens } from "./top-tokens.js";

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
  /** A token's text in the middle of a text. */
  textOf(id: number): string;
}

/** One request: it takes logits as they come, and makes the reply. */
export class Sequence implements Scheduled {
  readonly tokens: number[];
  readonly table: number[] = [];
  filled: number = 0;
  firstWanted: number;
  startedAt: number | undefined;
  reusedTokens: number = 0;
  done: boolean = false;
  readonly #context: SequenceContext;
  readonly #settings: RequestSettings;
  readonly #listener: Listener;
  readonly #promptLength: number;
  readonly #limit: number;
  readonly #sampler: Sampler;
  readonly #reply: Reply;
  readonly #promptScores: Pick<PromptToken, "logprob" | "top">[] = [{ logprob: null }];
  #firstTokenAt: number | undefined;

  constructor(context: SequenceContext, promptIds: readonly number[], settings: RequestSettings, listener: Listener) {
    this.#context = context;
    this.#settings = settings;
    this.#listener = listener;
    this.tokens = [...promptIds];
    this.#promptLength = promptIds.length;
    // The last token is never fed back, so it needs no position.
    this.#limit = Math.min(settings.maxTokens, context.contextLength - promptIds.length + 1);
    this.firstWanted = settings.promptLogprobs ? 0 : promptIds.length - 1;
    this.#sampler = new Sampler(context.ops, { ...settings, seed: settings.seed ?? randomInt(2 ** 32) }, promptIds);
    this.#reply = new Reply(context.tokenizer.streamDecoder(promptIds), settings.stop);
    this.#finishIfNothingToWrite();
  }

  /** Takes the logits that follow the token at `firstWanted`. */
  accept(logits: Float32Array): void {
    const { ops, tokenizer, endTokens, textOf } = this.#context;
    const normaliser = ops.logSumExp(logits, 1, -Infinity);
    if (!Number.isFinite(normaliser)) {
      this.done = true;
      this.#listener.fail(new InputError("The model's output is not a number: its weights are damaged."));
      return;
    }
    // Rows of the embedding beyond the tokenizer's last id stand for no text.
    const textual = logits.subarray(0, tokenizer.vocabSize);
    const logprobOf = (id: number): number => (logits[id] as number) - normaliser;
    const alternatives = this.#settings.topLogprobs > 0 && {
      top: Array.from(topTokens(textual, this.#settings.topLogprobs))
        .sort((first, second) => logprobOf(second) - logprobOf(first) || first - second)
        .map((id): ScoredToken => ({ id, text: textOf(id), logprob: logprobOf(id) })),
    };
    const position = ++this.firstWanted;
    if (position < this.#promptLength) {
      this.#promptScores.push({ logprob: logprobOf(this.tokens[position] as number), ...alternatives });
      this.#finishIfNothingToWrite();
      return;
    }
    const id = this.#sampler.sample(textual, position);
    const token: GeneratedToken = { id, text: "", logprob: logprobOf(id), source: "full", exit: null, ...alternatives };
    this.#firstTokenAt ??= performance.now();
    if (endTokens.has(id) && !this.#settings.ignoreEos) this.#finish({ ...token, text: textOf(id) });
    else this.#append(token);
  }

  #append(token: GeneratedToken): void {
    this.tokens.push(token.id);
    this.#sampler.record(token.id);
    this.#listener.tokens(this.#reply.push(token));
    if (this.#reply.stopped || this.tokens.length === this.#promptLength + this.#limit) this.#finish();
  }

  #finishIfNothingToWrite(): void {
    if (this.#limit === 0 && this.firstWanted === this.#promptLength - 1) this.#finish();
  }

  #scoredPrompt(): PromptToken[] {
    const decoder = this.#context.tokenizer.streamDecoder();
    return this.#promptScores.map((score, position) => {
      const id = this.tokens[position] as number;
      return { id, text: decoder.push(id), ...score };
    });
  }

  #finish(endToken?: GeneratedToken): void {
    this.done = true;
    this.#listener.tokens(this.#reply.finish());
    const now = performance.now();
    const firstTokenAt = this.#firstTokenAt ?? now;
    this.#listener.finish({
      finishReason: endToken || this.#reply.stopped ? "stop" : "length",
      promptTokens: this.#promptLength,
      weightType: this.#context.ops.weightType,
      ...(endToken && { endToken }),
      ...(this.#settings.promptLogprobs && { prompt: this.#scoredPrompt() }),
      stats: {
        prefillSeconds: (firstTokenAt - (this.startedAt ?? now)) / 1000,
        decodeSeconds: (now - firstTokenAt) / 1000,
        reusedTokens: this.reusedTokens,
        drafted: 0,
        accepted: 0,
      },
    });
  }
}
