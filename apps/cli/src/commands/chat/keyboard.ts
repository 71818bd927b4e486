import { createInterface, type Interface } from "node:readline";
import { PassThrough } from "node:stream";
import type { ReadStream } from "node:tty";
import type { Entry, Input } from "./input.js";

const CTRL_C = "\x03";
/** Asks the terminal to mark the start and end of a paste, or to stop. */
const BRACKETED_PASTE = { on: "\x1b[?2004h", off: "\x1b[?2004l" } as const;
const PROMPT = { first: "> ", more: ". " } as const;
/** Up to the first key that may end a read. */
const FIRST_LINE = new RegExp(`^[^\r\n${CTRL_C}]*(?:\r\n|[\r\n${CTRL_C}])?`);

type Read = Awaited<ReturnType<Input["read"]>>;

/**
 * A terminal's lines, with readline's editing and history. Readline gets keys only while a line is wanted, so that what is
 * typed during a reply waits for the next prompt. The terminal stays in raw mode, where Ctrl-C is a key and no signal: it
 * ends neither the engine's processes nor a parent such as npx.
 */
export class Keyboard implements Input {
  readonly isTerminal: boolean = true;
  readonly #keys: PassThrough = new PassThrough();
  readonly #editor: Interface;
  #controller: AbortController = new AbortController();
  #typedAhead: string = "";
  /** The lines that a paste has ended. They are sent with the next line that the user ends. */
  #pasted: string[] = [];
  #isPasting: boolean = false;
  #isClosed: boolean = false;
  #resolve: ((read: Read) => void) | undefined;

  constructor(
    private readonly stdin: ReadStream,
    private readonly screen: NodeJS.WritableStream,
  ) {
    // Readline calls this as it opens and closes, and around Ctrl-Z.
    const setRawMode = (isRaw: boolean): void => {
      stdin.setRawMode(isRaw);
      if (process.env.TERM !== "dumb") screen.write(isRaw ? BRACKETED_PASTE.on : BRACKETED_PASTE.off);
    };
    const input = Object.assign(this.#keys, { setRawMode });
    this.#editor = createInterface({ input, output: screen, terminal: true, historySize: 1000 });
    this.#editor.on("line", (line) => this.#endLine(line));
    this.#editor.on("SIGINT", () => this.#cancel());
    this.#editor.on("close", () => {
      this.#isClosed = true;
      if (this.#resolve) screen.write("\n");
      this.#give(undefined);
    });
    input.on("keypress", (_, { name }: { name?: string }) => {
      if (name === "paste-start" || name === "paste-end") this.#isPasting = name === "paste-start";
    });
    stdin.setEncoding("utf8").on("data", this.#receive).on("end", this.close).on("error", this.close);
  }

  get signal(): AbortSignal {
    return this.#controller.signal;
  }

  read(isMore: boolean): Promise<Read> {
    if (this.#isClosed) return Promise.resolve(undefined);
    this.#controller = new AbortController();
    return new Promise((resolve) => {
      this.#resolve = resolve;
      this.#prompt(isMore);
      this.#edit();
    });
  }

  readonly close = (): void => {
    this.#controller.abort();
    this.stdin.off("data", this.#receive).pause();
    if (!this.#isClosed) this.#editor.close();
  };

  readonly #receive = (keys: string): void => {
    const stops = !this.#resolve && keys.includes(CTRL_C);
    // As a terminal does, Ctrl-C discards what was typed ahead.
    this.#typedAhead = stops ? keys.slice(keys.lastIndexOf(CTRL_C) + 1) : this.#typedAhead + keys;
    if (stops) this.#controller.abort();
    this.#edit();
  };

  #edit(): void {
    while (this.#resolve && this.#typedAhead !== "") {
      const [keys] = FIRST_LINE.exec(this.#typedAhead) as RegExpExecArray;
      this.#typedAhead = this.#typedAhead.slice(keys.length);
      this.#keys.emit("data", keys);
    }
  }

  #prompt(isMore: boolean): void {
    this.#editor.setPrompt(isMore ? PROMPT.more : PROMPT.first);
    this.#editor.prompt(true);
  }

  #endLine(line: string): void {
    const isLiteral = this.#pasted.length > 0;
    if (line !== "" || this.#isPasting) this.#pasted.push(line);
    if (this.#isPasting) this.#prompt(true);
    else this.#give({ text: this.#pasted.join("\n"), isLiteral } satisfies Entry);
  }

  #cancel(): void {
    const wasEmpty = this.#editor.line === "" && this.#editor.getPrompt() === PROMPT.first;
    this.#isPasting = false;
    // To the line's end, and then delete back to its start.
    for (const name of ["e", "u"]) this.#editor.write(null, { ctrl: true, name });
    this.screen.write(wasEmpty ? "\nCtrl-D or /exit leaves.\n" : "\n");
    this.#give("cancelled");
  }

  #give(read: Read): void {
    this.#resolve?.(read);
    this.#resolve = undefined;
    this.#pasted = [];
  }
}
