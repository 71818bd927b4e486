import { isInputError } from "@offramp/base";
import type {
  GeneratedToken,
  Generation,
  GenerationOptions,
  Prompt,
  PromptToken,
  TextGenerator,
} from "@offramp/text-generation";
import { HttpError } from "./errors.js";
import type { Exchange } from "./exchange.js";
import { ALTERNATIVES_IN_A_TOKEN, MOST_CHOICES } from "./limits.js";
import type { Model } from "./model.js";
import { mostTokens, type Service } from "./service.js";
import { explainFailure, type Fields, refusalOf } from "./task.js";

/** Gives a prompt's ids, and throws for all that `encode` would. */
export type Encoding = (generator: TextGenerator) => Promise<number[]>;

export interface Order {
  readonly prompts: readonly (Prompt | Encoding)[];
  /** Choices for each prompt. */
  readonly samples: number;
  /** Without `maxTokens`, a reply has the model's default, or else all the room that there is. */
  readonly options: GenerationOptions;
  /** Whether the prompts' own log-probabilities will be asked for. */
  readonly scoresPrompts?: boolean;
  readonly fields: Fields & { readonly maxTokens: string };
}

/** The generating that one request asks for. It has its places in the queue until the exchange ends. */
export class Job {
  /** Each prompt's. */
  ids: readonly (readonly number[])[] = [];
  readonly usage: { promptTokens: number; completionTokens: number } = { promptTokens: 0, completionTokens: 0 };
  #maxTokens: readonly number[] = [];

  private constructor(
    readonly service: Service,
    readonly exchange: Exchange,
    readonly model: Model,
    private readonly options: GenerationOptions,
  ) {}

  /** Throws for all that could be wrong with the order, so that nothing the client did can fail a reply midway. */
  static async open(service: Service, exchange: Exchange, order: Order): Promise<Job> {
    const { prompts, samples } = order;
    const choices = prompts.length * samples;
    if (choices > MOST_CHOICES) {
      const message = `${prompts.length} prompts with ${samples} choices each are more than the limit of ${MOST_CHOICES}.`;
      throw new HttpError(400, message, { param: "n" });
    }
    const [{ model }, most] = [service.supervisor, mostTokens(service)];
    service.queue.admit(exchange, choices);
    const job = new Job(service, exchange, model, { ...order.options, signal: exchange.signal });
    job.ids = await Promise.all(prompts.map((prompt) => job.#encode(prompt, order)));
    job.usage.promptTokens = job.ids.reduce((sum, ids) => sum + ids.length, 0);
    job.#maxTokens = job.#roomForReplies(order, most);
    if (exchange.logged) Object.assign(exchange.logged, { choices, ...job.usage });
    return job;
  }

  async #encode(prompt: Prompt | Encoding, { scoresPrompts, fields }: Order): Promise<number[]> {
    const options = { ...this.options, ...(scoresPrompts && { promptLogprobs: true }) };
    const { generator } = this.model;
    return (typeof prompt === "function" ? prompt(generator) : generator.encode(prompt, options)).catch(
      async (error) => {
        throw isInputError(error) ? refusalOf(error, fields) : await this.#explain(error);
      },
    );
  }

  #roomForReplies({ samples, options: { maxTokens, topLogprobs = 0 }, fields }: Order, limit: number): number[] {
    const most = Math.floor(limit / (1 + Math.floor(topLogprobs / ALTERNATIVES_IN_A_TOKEN)));
    const { contextLength, defaults } = this.model.generator;
    const read = samples * this.usage.promptTokens;
    const share = Math.max(1, Math.floor((most - read) / (samples * this.ids.length)));
    const wanted = maxTokens ?? Math.min(share, defaults.maxTokens ?? share);
    // The last token is never read.
    const lengths = this.ids.map(({ length }) => Math.min(wanted, contextLength - length + 1));
    const total = lengths.reduce((sum, length) => sum + samples * length, read);
    if (total <= most) return lengths;
    const message = `The request comes to ${total} tokens over all its choices, but its limit is ${most}. Split it up.`;
    throw new HttpError(400, message, { param: fields.maxTokens });
  }

  #explain(error: unknown): Promise<unknown> {
    return explainFailure(this.service, this.model, error);
  }

  /** The tokens of the prompt with this index, with their log-probabilities. */
  async score(prompt: number): Promise<readonly PromptToken[]> {
    const options = { ...this.options, maxTokens: 0, promptLogprobs: true };
    try {
      return (await this.model.generator.generate(this.ids[prompt] as number[], options)).prompt ?? [];
    } catch (error) {
      throw await this.#explain(error);
    }
  }

  /** Writes one reply to the prompt with this index. It waits for `onToken` before taking the next token. */
  async write(
    prompt: number,
    options: GenerationOptions,
    onToken?: (token: GeneratedToken) => Promise<void>,
  ): Promise<Generation> {
    const { queue, metrics } = this.service;
    const request = { ...this.options, chatVariables: undefined, maxTokens: this.#maxTokens[prompt], ...options };
    const stream = this.model.generator.stream(this.ids[prompt] as number[], request);
    queue.open++;
    try {
      for (let written = 0; ; written++) {
        const { done, value } = await stream.next();
        if (written === 0 && request.maxTokens !== 0) metrics.countFirstToken(this.exchange.seconds);
        if (done) {
          if (written > 0) this.model.isDamaged = false;
          metrics.countGeneration(value);
          this.#count(value.endToken);
          return value;
        }
        this.#count(value);
        await onToken?.(value);
      }
    } catch (error) {
      throw await this.#explain(error);
    } finally {
      queue.open--;
    }
  }

  #count(token: GeneratedToken | undefined): void {
    if (!token) return;
    this.service.metrics.countToken(token);
    this.usage.completionTokens++;
    if (this.exchange.logged) this.exchange.logged.completionTokens = this.usage.completionTokens;
  }
}
