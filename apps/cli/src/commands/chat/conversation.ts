import type { ChatEvent, ChatOptions, ChatReply, TextGenerator } from "@offramp/text-generation";

/** A user's message, and as much as has been written of its reply. */
interface Turn {
  readonly asked: string;
  text: string;
  reasoning: string;
  attempts: number;
}

/** The turns so far. Only the last may lack a reply: it is kept so that it can be sent again. */
export class Conversation {
  #turns: Turn[] = [];

  constructor(
    private readonly generator: TextGenerator,
    private readonly options: ChatOptions,
    public system: string | undefined,
  ) {}

  get length(): number {
    return this.#turns.length;
  }

  /** Whether the last message has no reply. */
  get isWaiting(): boolean {
    return this.#turns.at(-1)?.text === "";
  }

  /** It takes the place of a message that has no reply, since many templates insist that the roles alternate. */
  add(asked: string): void {
    if (this.isWaiting) this.#turns.pop();
    this.#turns.push({ asked, text: "", reasoning: "", attempts: 0 });
  }

  /** Forgets the turns from `start` up to `end`. */
  forget(start: number, end: number = this.length): void {
    this.#turns.splice(start, end - start);
  }

  /**
   * Writes the last turn's reply afresh, or more of it. The turn keeps what was written, even if this throws, and keeps
   * its earlier reply if nothing was.
   */
  async answer(
    { continues, signal }: { readonly continues: boolean; readonly signal: AbortSignal },
    onEvent: (event: ChatEvent) => void,
  ): Promise<ChatReply> {
    const turn = this.#turns.at(-1) as Turn;
    const messages = this.#turns.flatMap((one) => [
      { role: "user", content: one.asked },
      { role: "assistant", content: one.text, ...(one.reasoning && { reasoning_content: one.reasoning }) },
    ]);
    if (!continues) messages.pop();
    if (this.system) messages.unshift({ role: "system", content: this.system });
    // The same seed would give the same reply again.
    const { seed = -1 } = this.options;
    const options = { ...this.options, seed: seed < 0 ? seed : seed + turn.attempts++, signal };
    const written = continues ? { text: turn.text, reasoning: turn.reasoning } : { text: "", reasoning: "" };
    try {
      return await this.generator.chat(messages, { ...options, continueFinalMessage: continues }, (event) => {
        if (event.type === "text" || event.type === "reasoning") written[event.type] += event.text;
        onEvent(event);
      });
    } finally {
      if (written.text !== "") Object.assign(turn, written);
    }
  }
}
