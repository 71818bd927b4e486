import type { StreamDecoder } from "@offramp/tokenizer";
import type { GeneratedToken } from "./results.js";

/** Where the longest end of `text` that `stop` begins with starts, at `from` or later, or the text's length. */
export function startOfPartialMatch(text: string, stop: string, from: number): number {
  let start = Math.max(from, text.length - stop.length + 1);
  while (start < text.length && !stop.startsWith(text.slice(start))) start++;
  return start;
}

/** Gives a reply's tokens their text, and holds each back for as long as a later one could change it. */
export class Reply {
  /** Whether a stop string has been met. */
  stopped: boolean = false;
  #held: GeneratedToken[] = [];
  /** So many characters at the start of the held text are part of no stop string. */
  #exempt: number = 0;

  constructor(
    private readonly decoder: StreamDecoder,
    private readonly stops: readonly string[],
  ) {}

  /** Gives the tokens that are now settled. The token gets the text of `ids`. Unless `mayStop`, it is part of no stop string. */
  push(token: GeneratedToken, ids: readonly number[] = [token.id], mayStop: boolean = true): GeneratedToken[] {
    let own = "";
    for (let at = 0; at < ids.length; at++) own += this.decoder.push(ids[at] as number);
    this.#held.push({ ...token, text: own });
    if (this.stops.length === 0 && !this.decoder.pending) return this.#held.splice(0);
    if (!mayStop) this.#exempt = this.#held.reduce((length, held) => length + held.text.length, 0);
    const text = this.#cutAtStop();
    if (this.stopped) return this.#held.splice(0);
    const starts = this.stops.map((stop) => startOfPartialMatch(text, stop, this.#exempt));
    const safe = starts.reduce((least, start) => Math.min(least, start), text.length);
    // The last token would have to carry the remains of a character that is cut short.
    const candidates = this.decoder.pending ? this.#held.slice(0, -1) : this.#held;
    let end = 0;
    const unsettled = candidates.findIndex((held) => {
      end += held.text.length;
      return end > safe;
    });
    const settled = this.#held.splice(0, unsettled < 0 ? candidates.length : unsettled);
    for (const { text } of settled) this.#exempt = Math.max(0, this.#exempt - text.length);
    return settled;
  }

  /** Gives the rest. */
  finish(): GeneratedToken[] {
    const last = this.#held.pop();
    if (last) this.#held.push({ ...last, text: last.text + this.decoder.flush() });
    this.#cutAtStop();
    return this.#held.splice(0);
  }

  /** Gives the held text, as it was before any cut. */
  #cutAtStop(): string {
    const text = this.#held.map((token) => token.text).join("");
    const matches = this.stops.map((stop) => text.indexOf(stop, this.#exempt)).filter((at) => at >= 0);
    if (matches.length === 0) return text;
    this.stopped = true;
    let room = matches.reduce((first, at) => Math.min(first, at));
    this.#held = this.#held.map((token) => {
      const kept = token.text.slice(0, room);
      room -= kept.length;
      return { ...token, text: kept };
    });
    return text;
  }
}
