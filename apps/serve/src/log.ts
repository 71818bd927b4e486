import { type Output, printable } from "@offramp/terminal";

/** No caller passes a prompt, a reply, a header or a URL as a client sent it. */
export type Log = (
  level: "info" | "warn" | "error",
  message: string,
  fields?: Readonly<Record<string, unknown>>,
) => void;

export function logTo(output: Output, asJson: boolean, spell: (message: string) => string): Log {
  return (level, text, given = {}) => {
    const [message, fields] = [spell(text), given.cause ? { ...given, cause: spell(`${given.cause}`) } : given];
    const time = new Date().toISOString();
    const known = Object.entries(fields).filter(([, value]) => value !== undefined);
    const words = [time.slice(11, 19), level, message, ...known.map(([name, value]) => `${name}=${value}`)];
    try {
      output.write(`${asJson ? JSON.stringify({ time, level, message, ...fields }) : printable(words.join(" "))}\n`);
    } catch {
      // Losing the reader of the log is no reason to stop serving.
    }
  };
}
