// mpirun forwards its standard input to rank 0, and every rank's output back, from any host. Messages go as lines.
import { createInterface } from "node:readline";
import type { Readable } from "node:stream";
import { deserialize, serialize } from "node:v8";

const MARK = "offramp-message:";

export const lineOf = (message: unknown): string => `${MARK}${serialize(message).toString("base64")}\n`;

/** Libraries print too, so whatever is no message goes to `onText`. */
export function readLines(
  input: Readable,
  onMessage: (message: unknown) => void,
  onText?: (line: string) => void,
  onDamaged?: () => void,
): void {
  createInterface({ input, terminal: false }).on("line", (line) => {
    const start = line.indexOf(MARK);
    let message: unknown;
    try {
      if (start < 0) return onText?.(line);
      message = deserialize(Buffer.from(line.slice(start + MARK.length), "base64"));
    } catch {
      return onDamaged?.();
    }
    onMessage(message);
  });
}
