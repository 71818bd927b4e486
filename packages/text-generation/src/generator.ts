import { randomInt } from "node:crypto";
import { setImmediate } from "node:timers/promises";
import { type Backend, type BackendOptions, InputError, openBackend } from "@offramp/kernels";
import { type LoadedModel, type LocateOptions, loadModel, locateModel } from "@offramp/models";
import { KvCache } from "@offramp/transformer";
import { z } from "zod";
import { generationSettings, logSumExp, sample } from "./sampling.js";

const requestSchema = z.strictObject(generationSettings);
export type GenerationOptions = z.input<typeof requestSchema>;

export interface GeneratedToken {
  readonly id: number;
  /** What the token adds to the text. A character that spans tokens comes whole with the last of them. */
  readonly text: string;
  /** The full model's, before temperature. */
  readonly logprob: number;
  readonly source: "full";
  readonly exit: null;
}

export interface Generation {
  /** The continuation, without the prompt. */
  readonly text: string;
  /** `stop` for an end-of-text token, which is left out; `length` for `maxTokens` or the end of the context. */
  readonly finishReason: "stop" | "length";
  readonly promptTokens: number;
  readonly weightType: "fp32";
  readonly tokens: readonly GeneratedToken[];
  readonly stats: { prefillSeconds: number; decodeSeconds: number; drafted: number; accepted: number };
}

export class TextGenerator {
  readonly #backend: Backend;
  readonly #loaded: LoadedModel;

  constructor(backend: Backend, loaded: LoadedModel) {
    this.#backend = backend;
    this.#loaded = loaded;
  }

  /** What runs the model, such as "native backend on CPU (avx2, 8 threads)". */
  get device(): string {
    return `${this.#backend.name} backend on ${this.#backend.device}`;
  }

  /** The most tokens, prompt included, that the model can read. */
  get contextLength(): number {
    return this.#loaded.model.config.maxPositions;
  }

  /** Throws what `stream` would for a prompt that the model cannot take. The message calls it `subject`. */
  checkPrompt(prompt: string, subject?: string): void {
    this.#encode(prompt, subject);
  }

  #encode(prompt: string, subject: string = "The prompt"): number[] {
    if (typeof prompt !== "string") throw new InputError(`${subject} must be a string.`);
    const { tokenizer } = this.#loaded;
    const ids = tokenizer.encode(prompt);
    if (ids.length > this.contextLength) {
      throw new InputError(
        `${subject} has ${ids.length} tokens, but the model reads at most ${this.contextLength}. Shorten it.`,
      );
    }
    if (ids.length > 0) return ids;
    const documentStart = tokenizer.beginOfTextId ?? tokenizer.endOfTextId;
    if (documentStart === undefined) throw new InputError(`${subject} is empty, and this model has no start token.`);
    return [documentStart];
  }

  /** Yields the tokens that follow `prompt`, and returns the whole result. An empty prompt starts a new document. */
  async *stream(prompt: string, options: GenerationOptions = {}): AsyncGenerator<GeneratedToken, Generation> {
    const { data: request, error } = requestSchema.safeParse(options);
    if (error) throw new InputError(z.prettifyError(error));
    const { model, tokenizer, endTokens } = this.#loaded;
    const sampling = { ...request, seed: request.seed ?? randomInt(2 ** 32) };
    const promptIds = this.#encode(prompt);
    // The last token is never fed back, so it needs no position.
    const limit = Math.min(request.maxTokens, this.contextLength - promptIds.length + 1);
    const decoder = tokenizer.streamDecoder(promptIds);
    const cache = new KvCache(promptIds.length + Math.max(0, limit - 1));
    const tokens: GeneratedToken[] = [];
    const stats = { prefillSeconds: 0, decodeSeconds: 0, drafted: 0, accepted: 0 };
    let finishReason: Generation["finishReason"] = "length";
    try {
      while (tokens.length < limit) {
        const previous = tokens.at(-1);
        const start = performance.now();
        const logits = model.backbone.nextLogits(
          this.#backend,
          Int32Array.from(previous ? [previous.id] : promptIds),
          cache,
        );
        // Rows of the embedding beyond the tokenizer's last id stand for no text.
        const id = sample(logits.subarray(0, tokenizer.vocabSize), cache.length, sampling);
        const logprob = (logits[id] as number) - logSumExp(logits);
        stats[previous ? "decodeSeconds" : "prefillSeconds"] += (performance.now() - start) / 1000;
        if (Number.isNaN(logprob)) throw new InputError("The model's output is not a number: its weights are damaged.");
        if (endTokens.has(id) && !request.ignoreEos) {
          finishReason = "stop";
          break;
        }
        // Tokens go out one late, so that the last can carry the remains of a character that was cut short.
        if (previous) yield previous;
        tokens.push({ id, text: decoder.push(id), logprob, source: "full", exit: null });
        await setImmediate();
      }
    } finally {
      cache.dispose();
    }
    const last = tokens.pop();
    if (last) {
      const completed = { ...last, text: last.text + decoder.flush() };
      tokens.push(completed);
      yield completed;
    }
    const text = tokens.map((token) => token.text).join("");
    return { text, finishReason, promptTokens: promptIds.length, weightType: "fp32", tokens, stats };
  }

  /** `stream`, run to its end. */
  async generate(
    prompt: string,
    options: GenerationOptions = {},
    onToken?: (token: GeneratedToken) => void,
  ): Promise<Generation> {
    const stream = this.stream(prompt, options);
    for (let next = await stream.next(); ; next = await stream.next()) {
      if (next.done) return next.value;
      try {
        onToken?.(next.value);
      } catch (error) {
        // Ends the stream, which frees its cache.
        await stream.throw(error);
      }
    }
  }

  async dispose(): Promise<void> {
    this.#loaded.model.dispose();
  }
}

/** Opens a run folder or a model folder. */
export async function loadGenerator(
  model: string,
  options: Omit<BackendOptions, "precision"> & LocateOptions = {},
): Promise<TextGenerator> {
  const folder = await locateModel(model, options);
  const backend = await openBackend({ ...options, precision: "fp32" });
  return new TextGenerator(backend, await loadModel(folder, backend));
}
