// The prompt box, its buttons, and the transcript that they write to.
import type { Api } from "./api.js";
import { byId, element } from "./dom.js";
import type { Legend } from "./legend.js";
import { compare, Reply } from "./reply.js";
import { chosenMode, exitSettings, isChat, sampling, settingsAreValid } from "./settings.js";

const prompt: HTMLTextAreaElement = byId<HTMLTextAreaElement>("prompt");
const transcript: HTMLElement = byId("transcript");

export class Conversation {
  #messages: { role: string; content: string }[] = [];
  #running: AbortController | undefined;

  constructor(
    private readonly api: Api,
    private readonly legend: Legend,
  ) {
    byId("ask").addEventListener("submit", (event) => {
      event.preventDefault();
      void this.#ask([chosenMode()]);
    });
    prompt.addEventListener("keydown", (event) => {
      if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) void this.#ask([chosenMode()]);
    });
    document.addEventListener("keydown", ({ key }) => key === "Escape" && this.#running?.abort());
    byId("compare").addEventListener("click", () => this.#ask(["full", chosenMode()]));
    byId("stop").addEventListener("click", () => this.#running?.abort());
    byId("clear").addEventListener("click", () => this.clear());
  }

  clear(): void {
    this.#running?.abort();
    this.#messages = [];
    transcript.replaceChildren();
    byId("problem").textContent = "";
  }

  refresh(): void {
    const isBusy = this.#running !== undefined;
    // A button that is disabled loses the focus, which would send the keyboard back to the top of the page.
    if (document.activeElement instanceof HTMLButtonElement) prompt.focus({ preventScroll: true });
    byId("send").disabled = isBusy;
    byId("compare").disabled = isBusy || chosenMode() === "full";
    byId("stop").disabled = !isBusy;
    byId("prompt-label").textContent = isChat() ? "Your message" : "Text to continue";
  }

  /** Runs the modes one after the other, so that neither slows the other. A chat goes on from the last. */
  async #ask(modes: readonly string[]): Promise<void> {
    const [text, chat, messages] = [prompt.value, isChat(), this.#messages];
    if (this.#running || !settingsAreValid() || (chat && text.trim() === "")) return;
    const { signal } = this.#setRunning(new AbortController());
    const question = { role: "user", content: text };
    const body = { ...sampling(), ...(chat ? { messages: [...messages, question] } : { prompt: text }) };
    const runs = modes.map(exitSettings).map((exit) => {
      const title = exit.threshold === undefined ? exit.mode : `${exit.mode} at ${exit.threshold}`;
      return { exit, reply: new Reply(this.legend, title, chat ? "" : text) };
    });
    const replies = runs.map(({ reply }) => reply);
    const shown = [
      ...(chat ? [element("article", "turn user", element("h2", "", "You"), element("p", "text", text))] : []),
      element("div", "pair", ...replies.map((reply) => reply.element)),
    ];
    byId("problem").textContent = "";
    if (chat) prompt.value = "";
    else transcript.replaceChildren();
    transcript.append(...shown);
    shown[0]?.scrollIntoView({ block: "nearest" });
    try {
      for (const { exit, reply } of runs)
        await reply.write(this.api.stream(chat ? "v1/chat/completions" : "v1/completions", { ...body, exit }, signal));
      if (replies[0] && replies[1])
        transcript.append(Object.assign(element("p", "verdict", compare(replies[0], replies[1])), { role: "status" }));
    } catch (error) {
      if (!signal.aborted) {
        byId("problem").textContent = (error as Error).message;
        byId("problem").scrollIntoView({ block: "nearest" });
      }
    }
    for (const reply of replies) if (reply.element.ariaBusy === null) reply.element.remove();
    const answer = replies.findLast(({ tokens }) => tokens.length > 0);
    if (chat && answer) messages.push(question, { role: "assistant", content: answer.text });
    // With nothing to show, the user gets their words back.
    if (!answer && (signal.aborted || byId("problem").textContent)) {
      for (const part of shown) part.remove();
      prompt.value ||= text;
    }
    this.#setRunning(undefined);
    if (answer && document.activeElement === prompt) byId("ask").scrollIntoView({ block: "nearest" });
  }

  #setRunning<Running extends AbortController | undefined>(running: Running): Running {
    this.#running = running;
    this.refresh();
    return running;
  }
}
