import { type Context, printable } from "@offramp/terminal";
import type { ChatEvent, ChatReply } from "@offramp/text-generation";
import { dimmed } from "../generation-text.js";

type Kind = "text" | "reasoning";

/** JSON leaves these control characters as they are, and some terminals obey them. */
const UNESCAPED_CONTROLS = /[\x7f-\x9f]/g;

/** Shows one reply: its text on standard output, and its thinking on standard error. */
export class ReplyView {
  readonly #written: Record<Kind, string> = { text: "", reasoning: "" };
  /** Of the line that has not been ended. */
  #open: Kind | undefined;

  constructor(
    private readonly streams: Pick<Context, "stdout" | "stderr">,
    private readonly json: boolean,
  ) {}

  show(event: ChatEvent): void {
    if (event.type !== "text" && event.type !== "reasoning") return;
    const { type, text } = event;
    this.#written[type] += text;
    if (this.json) return;
    if (this.#open !== type) {
      if (this.#open) this.#write(this.#open, "\n\n");
      if (type === "reasoning") this.#write(type, "Thinking: ");
    }
    this.#open = type;
    this.#write(type, text);
  }

  /** There is no reply if it failed. */
  end(reply?: ChatReply | "interrupted"): void {
    if (this.#open) this.#write(this.#open, "\n");
    if (!this.json || !reply) return;
    const result = { ...(reply === "interrupted" ? { finishReason: reply } : reply.generation), ...this.#written };
    const escaped = (control: string): string => `\\u00${control.charCodeAt(0).toString(16)}`;
    this.streams.stdout.write(`${JSON.stringify(result).replace(UNESCAPED_CONTROLS, escaped)}\n`);
  }

  /** Control characters are spelt out in a pipe too, which often ends at the terminal, as with tee. */
  #write(kind: Kind, text: string): void {
    const { stdout, stderr } = this.streams;
    if (kind === "text") stdout.write(printable(text));
    else stderr.write(stderr.isTTY ? dimmed(printable(text)) : printable(text));
  }
}
