import type { Choice, Token } from "./api.js";
import { byId, element } from "./dom.js";
import { describeOrigin, type Legend } from "./legend.js";

/** Over less time than this, a speed is mostly noise. */
const LEAST_TIMED_MS = 100;

/** One reply on the page. It is one stop for the Tab key, and the arrow keys move among its tokens. */
export class Reply {
  readonly element: HTMLElement;
  readonly tokens: Token[] = [];
  tokensPerSecond: number | undefined;
  readonly #text: HTMLElement;
  readonly #speed: HTMLElement = element("small", "speed", "waiting");
  /** By token. One with no text, such as part of a character, has none. */
  readonly #spans: (HTMLElement | undefined)[] = [];
  #tabStop: HTMLElement | undefined;
  #firstAt: number | undefined;

  constructor(
    private readonly legend: Legend,
    title: string,
    given: string,
  ) {
    this.#text = element("p", "text", element("span", "given", given));
    this.element = element("article", "turn", element("header", "", element("h2", "", title), this.#speed), this.#text);
    this.#text.addEventListener("keydown", (event) => this.#move(event));
  }

  get text(): string {
    return this.tokens.map(({ text }) => text).join("");
  }

  async write(choices: AsyncIterable<Choice>): Promise<void> {
    this.element.ariaBusy = "true";
    try {
      for await (const { exit, finish_reason: ending } of choices) {
        for (const token of exit.tokens) this.#add(token);
        const elapsed = performance.now() - (this.#firstAt ?? Number.POSITIVE_INFINITY);
        // The server's own timing comes last, and is free of the network's.
        const seconds = exit.decode_seconds ?? (elapsed > LEAST_TIMED_MS ? elapsed / 1000 : 0);
        if (seconds > 0 && this.tokens.length > 1) this.tokensPerSecond = (this.tokens.length - 1) / seconds;
        this.#showSpeed(ending === "length" ? "reached the limit" : "");
      }
    } catch (error) {
      this.#showSpeed("stopped");
      throw error;
    } finally {
      this.element.ariaBusy = "false";
    }
  }

  markFrom(first: number): void {
    for (const span of this.#spans.slice(first)) span?.classList.add("differs");
  }

  #showSpeed(note: string): void {
    const { tokens, tokensPerSecond: speed } = this;
    const parts = [
      `${tokens.length} token${tokens.length === 1 ? "" : "s"}`,
      speed && `${speed.toFixed(0)} tokens/s`,
      note,
    ];
    this.#speed.textContent = parts.filter(Boolean).join(", ");
  }

  #add(token: Token): void {
    this.#firstAt ??= performance.now();
    this.tokens.push(token);
    const span = token.text === "" ? undefined : this.legend.span(token, token.text);
    this.#spans.push(span);
    if (!span) return;
    span.classList.add("token");
    span.title = `${describeOrigin(token)}; confidence ${(100 * Math.exp(token.logprob)).toFixed(1)}%`;
    this.#tabStop ??= span;
    span.tabIndex = span === this.#tabStop ? 0 : -1;
    const describe = (): void => byId("detail").replaceChildren(`${JSON.stringify(token.text)}: ${span.title}`);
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
    const next = { ArrowLeft: at - 1, ArrowRight: at + 1, Home: 0, End: spans.length - 1 }[event.key];
    if (next === undefined || event.altKey) return;
    event.preventDefault();
    spans[next]?.focus();
  }
}

/** Marks where two finished replies part, and says what that and their speeds come to. */
export function compare(full: Reply, other: Reply): string {
  const length = Math.max(full.tokens.length, other.tokens.length);
  let same = 0;
  while (same < length && full.tokens[same]?.text === other.tokens[same]?.text) same++;
  for (const reply of [full, other]) reply.markFrom(same);
  const ratio = other.tokensPerSecond && full.tokensPerSecond && other.tokensPerSecond / full.tokensPerSecond;
  const verdict = same === length ? "The same text" : `They differ from token ${same + 1} on`;
  return ratio ? `${verdict}, at ${ratio.toFixed(2)} times the speed of full.` : `${verdict}.`;
}
