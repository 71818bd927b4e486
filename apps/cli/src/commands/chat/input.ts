// Where a conversation's messages come from, and how their lines are put together.
import { createInterface } from "node:readline";
import { Readable } from "node:stream";
import { InputError, refuseIf } from "@offramp/base";

/** One line, or all the lines of a paste. */
export interface Entry {
  readonly text: string;
  /** It is a message, whatever it starts with. */
  readonly isLiteral: boolean;
}

export interface Input {
  /** Whether a person is there, who can put a fault right. */
  readonly isTerminal: boolean;
  /** Gives undefined at the end of the input, and "cancelled" for Ctrl-C. `isMore` is for a message's further lines. */
  read(isMore: boolean): Promise<Entry | "cancelled" | undefined>;
  /** Aborts if the user stops the reply to what was last read. */
  readonly signal: AbortSignal;
  close(): void;
}

const QUOTES = '"""';

/** The next entry that is not blank. The lines between two marks of """ are one message. */
export async function readMessage(input: Input): Promise<Entry | undefined> {
  let quoted: string | undefined;
  for (;;) {
    const entry = await input.read(quoted !== undefined);
    if (entry === undefined) {
      refuseIf(quoted !== undefined && !input.isTerminal, `The input ended inside ${QUOTES}. Close it with ${QUOTES}.`);
      return undefined;
    }
    if (entry === "cancelled") quoted = undefined;
    else if (quoted !== undefined) quoted += `\n${entry.text}`;
    else if (!entry.isLiteral && entry.text.startsWith(QUOTES)) quoted = entry.text.slice(QUOTES.length);
    else if (entry.text.trim() !== "") return entry;
    if (!quoted?.trimEnd().endsWith(QUOTES)) continue;
    const text = quoted.trimEnd().slice(0, -QUOTES.length);
    if (text.trim() !== "") return { text: text.replace(/^\n|\n$/g, ""), isLiteral: true };
    quoted = undefined;
  }
}

/** It passes each chunk on as it comes, since the program that writes them may be waiting for a reply. */
async function* decode(bytes: Readable, encoding: string): AsyncGenerator<string> {
  const decoder = new TextDecoder(encoding, { fatal: true });
  const textOf = (chunk?: Buffer): string => {
    try {
      const text = decoder.decode(chunk, { stream: chunk !== undefined });
      if (!text.includes("\0")) return text;
    } catch {
      // The message below covers it.
    }
    throw new InputError(
      `The input is not ${encoding.toUpperCase()} text. Name its encoding with \`encoding\`, such as utf-16le or windows-1252.`,
    );
  };
  for await (const chunk of bytes) yield textOf(chunk);
  yield textOf();
}

/** The lines of a pipe or a file. */
export function pipedInput(stdin: Readable, encoding: string = "utf-8"): Input {
  const input = Readable.from(decode(stdin, encoding));
  const lines = createInterface({ input, crlfDelay: Number.POSITIVE_INFINITY })[Symbol.asyncIterator]();
  return {
    isTerminal: false,
    signal: new AbortController().signal,
    async read(): Promise<Entry | undefined> {
      const { done, value } = await lines.next();
      return done ? undefined : { text: value, isLiteral: false };
    },
    close: () => void stdin.destroy(),
  };
}
