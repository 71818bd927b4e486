import type {
  ChatEvent,
  ChatOptions,
  ChatReply,
  ConversationMessage,
  GeneratedToken,
  GenerationOptions,
  PreparedChat,
} from "@offramp/text-generation";
import { HttpError } from "./errors.js";
import type { Exchange } from "./exchange.js";
import { type Encoding, Job, type Order } from "./job.js";
import type { Service } from "./service.js";

export interface ChatOrder extends Pick<Order, "samples" | "fields"> {
  readonly messages: readonly ConversationMessage[];
  readonly options: ChatOptions;
}

/** A `Job` that answers one conversation. */
export class ChatJob {
  private constructor(
    readonly job: Job,
    private readonly chat: PreparedChat,
  ) {}

  /** Throws for all that could be wrong with the order. */
  static async open(service: Service, exchange: Exchange, order: ChatOrder): Promise<ChatJob> {
    const { messages, options, samples, fields } = order;
    if (!service.supervisor.model.tokenizer.hasChatTemplate)
      throw new HttpError(400, "This model has no chat template. Use /v1/completions.", { param: fields.prompt });
    let chat: PreparedChat | undefined;
    const encode: Encoding = async (generator) => {
      chat = await generator.prepareChat(messages, { ...options, signal: exchange.signal });
      return chat.ids;
    };
    const sizes = { maxTokens: options.maxTokens, topLogprobs: options.topLogprobs };
    const job = await Job.open(service, exchange, { prompts: [encode], samples, options: sizes, fields });
    return new ChatJob(job, chat as PreparedChat);
  }

  /** Writes one reply. `onEvents` is awaited for each token, and once more for what was held back at the end. */
  async write(
    options: GenerationOptions,
    onEvents?: (events: readonly ChatEvent[], token?: GeneratedToken) => Promise<void>,
  ): Promise<ChatReply> {
    // The job has set the limit.
    const [{ maxTokens: _, ...asked }, reader] = [this.chat.options, this.chat.reader()];
    const generation = await this.job.write(0, { ...asked, ...options }, async (token) => {
      const events = await reader.push(token);
      await onEvents?.(events, token);
    });
    const { events, reply } = await reader.finish(generation);
    await onEvents?.(events);
    return reply;
  }
}
