// The loop of `offramp chat`: its slash commands, and what it says when a reply is cut short.
import { formatCount, InputError, isInputError } from "@offramp/base";
import type { Context } from "@offramp/terminal";
import type { ChatReply } from "@offramp/text-generation";
import { describeSpeed } from "../generation-text.js";
import type { Conversation } from "./conversation.js";
import { type Entry, type Input, readMessage } from "./input.js";
import { ReplyView } from "./view.js";

const HELP = `/retry        writes the last reply again
/continue     writes more of the last reply
/undo         forgets the last turn
/trim         forgets the older half of the turns, to make room
/clear        forgets all the turns
/system TEXT  sets the system message; with no text, shows it
/exit         leaves, as Ctrl-D does
Ctrl-C stops a reply. A paste is one message, and so are lines between """ and """.`;

const COMMAND = /^\/(?:(retry|continue|undo|trim|clear|help|\?)\s*|(system)(?:\s+(.*))?)$/;
const EXIT = /^\/(exit|quit|bye)\s*$/;
const WAYS_ON = "/trim forgets the older half, and /clear all of it.";

export interface SessionOptions {
  readonly json: boolean;
  readonly stats: boolean;
  readonly contextLength: number;
}

export class Session {
  constructor(
    private readonly conversation: Conversation,
    private readonly input: Input,
    private readonly context: Context,
    private readonly options: SessionOptions,
  ) {}

  /** At a terminal, a fault that the user can put right does not end the conversation. */
  async run(): Promise<void> {
    const { input, context } = this;
    for (let entry = await readMessage(input); entry; entry = await readMessage(input)) {
      if (!entry.isLiteral && EXIT.test(entry.text)) return;
      try {
        await this.#handle(entry);
      } catch (error) {
        if (!input.isTerminal || !isInputError(error)) throw error;
        this.#say(context.spell(error.message));
      }
      if (input.isTerminal) this.#say("");
    }
  }

  #say(line: string): void {
    this.context.progress.log(line);
  }

  async #handle({ text, isLiteral }: Entry): Promise<void> {
    const { conversation } = this;
    const [, plain, withText, argument] = (!isLiteral && COMMAND.exec(text)) || [];
    const command = plain ?? withText;
    if (command === undefined) {
      if (this.input.isTerminal && !isLiteral && /^\/[a-z]+\s*$/i.test(text))
        return this.#say(`There is no command ${text.trim()}. /help lists them.`);
      conversation.add(text);
      return this.#answer(false);
    }
    if (["help", "?"].includes(command)) return this.#say(HELP);
    if (command === "system") {
      if (argument?.trim()) conversation.system = argument.trim();
      return this.#say(conversation.system ? `System message: ${conversation.system}` : "There is no system message.");
    }
    if (conversation.length === 0) return this.#say("The conversation is empty.");
    if (command === "retry") return this.#answer(false);
    if (command === "continue") return this.#answer(!conversation.isWaiting);
    const before = conversation.length;
    if (command === "undo") conversation.forget(before - 1);
    else conversation.forget(0, command === "trim" ? Math.max(1, Math.floor(before / 2)) : before);
    this.#say(`Turns forgotten: ${before - conversation.length}, kept: ${conversation.length}.`);
    if (command === "trim" && conversation.isWaiting) return this.#answer(false);
  }

  async #answer(continues: boolean): Promise<void> {
    const { conversation, options } = this;
    const { signal } = this.input;
    const view = new ReplyView(this.context, options.json);
    const reply = await conversation
      .answer({ continues, signal }, (event) => view.show(event))
      .catch((error) => {
        if (signal.aborted) return "interrupted" as const;
        view.end();
        throw this.#explain(error);
      });
    view.end(reply);
    const wayOn = conversation.isWaiting ? "/retry sends the message again." : "/continue writes more.";
    if (reply === "interrupted") return this.#say(`Stopped. ${wayOn}`);
    const { generation, finishReason } = reply;
    if (finishReason === "length")
      this.#say(this.#isFull(reply) ? `${this.#full} ${WAYS_ON}` : `The reply reached its most tokens. ${wayOn}`);
    else if (reply.text === "" && !continues) this.#say("The model wrote no reply. /retry asks again.");
    if (options.stats) this.#say(`${describeSpeed(generation)}, from the cache: ${generation.stats.reusedTokens}`);
  }

  get #full(): string {
    return `The conversation has filled the context of ${formatCount(this.options.contextLength)} tokens.`;
  }

  #isFull({ generation }: ChatReply): boolean {
    return generation.promptTokens + generation.tokens.length > this.options.contextLength;
  }

  /** If the first turn does not fit, the library's own message is the right one. */
  #explain(error: unknown): unknown {
    if (!isInputError(error) || error.fault !== "prompt-too-long" || this.conversation.length < 2) return error;
    if (!this.input.isTerminal)
      return new InputError(`${this.#full} Put a line of /trim or /clear earlier in the input.`);
    return new InputError(
      `${this.#full} ${WAYS_ON}${this.conversation.isWaiting ? " /trim then sends your message." : ""}`,
    );
  }
}
