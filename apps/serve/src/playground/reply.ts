import type { Choice, Token } from "./api.js";
import { byId, element } from "./dom.js";
import { describeOrigin, type Legend } from "./legend.js";
import type { Ending, ReplyRecord } from "./session.js";

/** Over less time than this, a speed is mostly noise. */
const LEAST_TIMED_MS = 100;
/** Shorter replies say too little of their speeds to compare them. */
const LEAST_COMPARED_TOKENS = 16;
const ENDINGS: Readonly<Record<Ending, string>> = {
  stop: "",
  length: "reached the limit",
  context: "reached the end of the context",
  stopped: "stopped",
  failed: "cut off",
};
/** Line breaks, and other characters that take no room. Those that join or direct letters are not among them. */
const INVISIBLE = /(\r?\n|(?!\t)[\p{Cc}\u200b\ufeff])/u;

const percent = (share: number): string => `${(100 * share).toFixed(1)}%`;

/** The style sheet draws the marks, so they are not copied with the text. */
function withMarks(text: string): (Node | string)[] {
  const markOf = (part: string): Node => element("span", part.endsWith("\n") ? "mark line-break" : "mark");
  return text.split(INVISIBLE).flatMap((part, at) => (at % 2 === 1 ? [markOf(part), part] : part || []));
}

/** One reply on the page. It is one stop for the Tab key, and the arrow keys move among its tokens. */
export class Reply {
  readonly element: HTMLElement;
  readonly #text: HTMLElement;
  /** It is on the page only once the model has thought. */
  readonly #thinking: HTMLElement = Object.assign(element("p", "text"), { dir: "auto" });
  readonly #speed: HTMLElement = element("small", "speed", "waiting");
  /** By token. One with no text, such as part of a character, has none. */
  readonly #spans: (HTMLElement | undefined)[] = [];
  #tabStop: HTMLElement | undefined;
  #firstAt: number | undefined;

  /** `given` is the text that the reply continues. */
  constructor(
    readonly record: ReplyRecord,
    private readonly legend: Legend,
    given: string,
  ) {
    const { mode, threshold } = record.exit;
    const title = element("h2", "", threshold === undefined ? mode : `${mode} at ${threshold}`);
    this.#text = Object.assign(element("p", "text", element("span", "given", given)), { dir: "auto" });
    this.element = element("article", "turn", element("header", "", title, this.#speed), this.#text);
    this.element.addEventListener("keydown", (event) => this.#move(event));
    for (const token of record.tokens) this.#show(token);
    this.#setThinkingApart(0);
  }

  /** Adds the stream's next events to the record and to the page. The request allowed `maxTokens`. */
  take(choices: readonly Choice[], maxTokens: number): void {
    const { record } = this;
    for (const { delta, exit, finish_reason: reason } of choices) {
      for (const token of exit.tokens) {
        this.#firstAt ??= performance.now();
        record.tokens.push(token);
        this.#show(token);
      }
      const count = record.tokens.length;
      if (delta) record.content = (record.content ?? "") + (delta.content ?? "");
      const { thinkingTokens: thought } = record;
      // The marks around the thinking are in neither field.
      if (!record.content && (delta?.reasoning_content || thought !== undefined)) {
        record.thinkingTokens = count;
        this.#setThinkingApart(thought ?? 0);
      }
      const elapsed = performance.now() - (this.#firstAt ?? Number.POSITIVE_INFINITY);
      // The server's own timing comes last, and is free of the network's.
      const seconds = exit.decode_seconds ?? (elapsed > LEAST_TIMED_MS ? elapsed / 1000 : 0);
      if (seconds > 0 && count > 1) record.tokensPerSecond = (count - 1) / seconds;
      if (reason) record.ending = reason === "length" && count < maxTokens ? "context" : reason;
      if (count > 0 || reason) this.showSpeed(reason !== null);
    }
  }

  /** Moves the thinking's tokens, from `first` on, to their own box. */
  #setThinkingApart(first: number): void {
    const { thinkingTokens } = this.record;
    if (thinkingTokens === undefined) return;
    if (!this.#thinking.parentElement) {
      const box = element("details", "thinking", element("summary", "", "Thinking"), this.#thinking);
      this.#text.before(Object.assign(box, { open: true }));
    }
    this.#thinking.append(...this.#spans.slice(first, thinkingTokens).filter((span) => span !== undefined));
  }

  markFrom(first: number): void {
    for (const span of this.#spans.slice(first)) span?.classList.add("differs");
  }

  showSpeed(hasEnded: boolean): void {
    const { tokens, tokensPerSecond: speed, ending } = this.record;
    const parts = [
      `${tokens.length} token${tokens.length === 1 ? "" : "s"}`,
      speed && `${speed.toFixed(0)} tokens/s`,
      hasEnded && ENDINGS[ending],
    ];
    this.#speed.textContent = parts.filter(Boolean).join(", ");
    this.element.ariaBusy = `${!hasEnded}`;
  }

  /** Sampling may choose another token than the exit's likeliest, whose probability is the exit's confidence. */
  #describe(token: Token): string {
    const { confidence, logprob } = token;
    const tested =
      confidence !== undefined &&
      `confidence ${percent(confidence)}, for a threshold of ${percent(this.record.exit.threshold as number)}`;
    return [describeOrigin(token), tested, `probability ${percent(Math.exp(logprob))}`].filter(Boolean).join("; ");
  }

  #show(token: Token): void {
    const span = token.text === "" ? undefined : this.legend.span(token, ...withMarks(token.text));
    this.#spans.push(span);
    if (!span) return;
    span.classList.add("token");
    span.title = this.#describe(token);
    this.#tabStop ??= span;
    span.tabIndex = span === this.#tabStop ? 0 : -1;
    const describe = (): void =>
      byId("detail").replaceChildren(element("bdi", "", JSON.stringify(token.text)), `: ${span.title}`);
    span.addEventListener("pointerenter", describe);
    span.addEventListener("focus", () => {
      if (this.#tabStop) this.#tabStop.tabIndex = -1;
      [this.#tabStop, span.tabIndex] = [span, 0];
      describe();
    });
    this.#text.append(span);
  }

  #move(event: KeyboardEvent): void {
    const spans = this.#spans.filter((span) => span !== undefined);
    const at = spans.indexOf(event.target as HTMLElement);
    const right = getComputedStyle(this.#text).direction === "rtl" ? -1 : 1;
    const next = { ArrowLeft: at - right, ArrowRight: at + right, Home: 0, End: spans.length - 1 }[event.key];
    if (at < 0 || next === undefined || event.altKey) return;
    event.preventDefault();
    spans[next]?.focus();
  }
}

/** Marks where two finished replies part, and says what that and their speeds come to. */
export function compare(replies: readonly Reply[]): string {
  const [full, other] = replies.map(({ record }) => record) as [ReplyRecord, ReplyRecord];
  const length = Math.max(full.tokens.length, other.tokens.length);
  let same = 0;
  while (same < length && full.tokens[same]?.text === other.tokens[same]?.text) same++;
  for (const reply of replies) reply.markFrom(same);
  const isLong = Math.min(full.tokens.length, other.tokens.length) >= LEAST_COMPARED_TOKENS;
  const ratio = isLong && other.tokensPerSecond && full.tokensPerSecond && other.tokensPerSecond / full.tokensPerSecond;
  const verdict = same === length ? "The same text" : `They differ from token ${same + 1} on`;
  return ratio ? `${verdict}, at ${ratio.toFixed(2)} times the speed of full.` : `${verdict}.`;
}
