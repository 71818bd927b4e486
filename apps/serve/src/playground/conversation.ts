// The prompt box, its buttons, and the transcript that they write to.
import { ApiError, type ModelCard } from "./api.js";
import type { Connection } from "./connection.js";
import { byId } from "./dom.js";
import { Follower } from "./follower.js";
import type { Legend } from "./legend.js";
import { answerOf, isWhole, messagesOf, type Pane, type Session, type Task, type Turn } from "./session.js";
import { chosenMode, chosenTask, exitSettings, sampling, settingsAreValid } from "./settings.js";
import { TurnView } from "./turn-view.js";

const prompt: HTMLTextAreaElement = byId<HTMLTextAreaElement>("prompt");
const transcript: HTMLElement = byId("transcript");

function fullContext({ max_model_len }: ModelCard, task: Task, isChatBegun: boolean): string {
  const limit = `the model reads at most ${max_model_len} tokens`;
  if (isChatBegun) return `The chat is full: ${limit}. Press Clear to start a new one.`;
  return `The ${task === "chat" ? "message" : "text"} is too long: ${limit}. Shorten it.`;
}

/**
 * Takes back the last turn, which has nothing to show, and gives the user their words or the turn that it `replaced`. If
 * the box has new words, the turn stays in the transcript.
 */
function withdraw(pane: Pane, task: Task, replaced: Turn | undefined): void {
  if (!replaced && task === "chat" && pane.draft.trim() !== "") return;
  const { text } = pane.turns.pop() as Turn;
  if (replaced) pane.turns.push(replaced);
  else if (task === "chat") pane.draft = text;
}

export class Conversation {
  readonly #follower: Follower = new Follower();
  /** A turn keeps its view while the other task is shown, and its reply goes on. */
  readonly #views: WeakMap<Turn, TurnView> = new WeakMap();
  #shown: Task | undefined;
  #running: { readonly task: Task; readonly controller: AbortController } | undefined;

  constructor(
    private readonly session: Session,
    private readonly connection: Connection,
    private readonly legend: Legend,
    private readonly save: () => void,
  ) {
    const stop = (): void => this.#running?.controller.abort();
    byId("ask").addEventListener("submit", (event) => {
      event.preventDefault();
      this.#send(false);
    });
    prompt.addEventListener("keydown", (event) => {
      if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) this.#send(false);
    });
    prompt.addEventListener("input", () => {
      session[chosenTask()].draft = prompt.value;
    });
    // While a character is being composed, Esc belongs to the input method.
    document.addEventListener("keydown", ({ key, isComposing }) => key === "Escape" && !isComposing && stop());
    // Leaving the page breaks the connection, which would otherwise be stored as the server's failure.
    addEventListener("beforeunload", stop);
    byId("compare").addEventListener("click", () => this.#send(true));
    byId("stop").addEventListener("click", stop);
    byId("clear").addEventListener("click", () => {
      if (this.#running?.task === chosenTask()) stop();
      Object.assign(session[chosenTask()], { turns: [], problem: "" });
      byId("detail").replaceChildren();
      this.refresh();
      save();
    });
  }

  /** Brings the page into line with the session and the settings. */
  refresh(): void {
    const task = chosenTask();
    const { turns, draft, problem } = this.session[task];
    const isBusy = this.#running !== undefined;
    // A button that is disabled loses the focus, which would send the keyboard back to the top of the page.
    if (document.activeElement?.matches("main button")) prompt.focus({ preventScroll: true });
    byId("send").disabled = isBusy;
    byId("compare").disabled = isBusy || chosenMode() === "full";
    byId("stop").disabled = !isBusy;
    byId("prompt-label").textContent = task === "chat" ? "Your message" : "Text to continue";
    if (byId("problem").textContent !== problem) byId("problem").textContent = problem;
    if (prompt.value !== draft) prompt.value = draft;
    // Turns come and go only at the end, and those that stay are left alone, with their focus and selection.
    const wanted = turns.map((turn) => (this.#views.get(turn) ?? this.#restore(turn, task)).element);
    for (const child of [...transcript.children]) if (!wanted.includes(child as HTMLElement)) child.remove();
    transcript.append(...wanted.slice(transcript.children.length));
    if (task !== this.#shown && turns.length > 0) this.#follower.reveal(transcript);
    this.#shown = task;
  }

  #newView(turn: Turn, task: Task): TurnView {
    const view = new TurnView(turn, task, this.legend);
    this.#views.set(turn, view);
    return view;
  }

  #restore(turn: Turn, task: Task): TurnView {
    const [view, { turns }] = [this.#newView(turn, task), this.session[task]];
    view.showReplies(turns.slice(0, turns.indexOf(turn)));
    view.settle(() => this.#retry());
    return view;
  }

  #send(isComparison: boolean): void {
    const task = chosenTask();
    const pane = this.session[task];
    const text = pane.draft;
    if (this.#running || !settingsAreValid() || (task === "chat" && text.trim() === "")) return;
    if (task === "chat") pane.draft = "";
    void this.#ask(task, { text, isComparison, replies: [] }, task === "chat" ? undefined : pane.turns.pop());
  }

  /** Sends the chat's last message again, in its place. */
  #retry(): void {
    if (this.#running || !settingsAreValid()) return;
    const last = this.session.chat.turns.pop() as Turn;
    void this.#ask(
      "chat",
      { text: last.text, isComparison: last.isComparison && chosenMode() !== "full", replies: [] },
      last,
    );
  }

  async #ask(task: Task, turn: Turn, replaced: Turn | undefined): Promise<void> {
    const [pane, view, controller] = [this.session[task], this.#newView(turn, task), new AbortController()];
    pane.turns.push(turn);
    [pane.problem, this.#running] = ["", { task, controller }];
    this.refresh();
    this.#follower.reveal(view.element);
    const problem = await this.#write(task, turn, view, controller.signal).catch((error: Error) => {
      if (controller.signal.aborted) return "";
      for (const reply of turn.replies) if (!isWhole(reply)) reply.ending = "failed";
      // The server may come back with another model or key.
      if (turn.model) this.connection.look();
      return error.message;
    });
    const end = (): void => {
      this.#running = undefined;
      // A turn that has been cleared leaves nothing behind.
      if (pane.turns.includes(turn)) {
        pane.problem = problem;
        if (!answerOf(turn)) withdraw(pane, task, replaced);
      }
      view.settle(() => this.#retry());
      this.refresh();
    };
    const newest = view.replies.findLast(({ record }) => record.tokens.length > 0)?.element ?? view.element;
    this.#follower.follow(newest, end, transcript);
    this.save();
  }

  /** Runs the modes one after the other, so that neither slows the other. It gives what the user must be told, if anything. */
  async #write(task: Task, turn: Turn, view: TurnView, signal: AbortSignal): Promise<string> {
    const earlier = this.session[task].turns.slice(0, -1);
    const card = await this.connection.model(signal);
    if (!card) return "The server has no model that writes text.";
    if (task === "chat" && !card.chat) return `${card.id} has no chat template. Choose Completion.`;
    const [messages, settings] = [messagesOf(earlier), sampling(card)];
    const [path, input] =
      task === "chat"
        ? ["v1/chat/completions", { messages: [...messages, { role: "user", content: turn.text }] }]
        : ["v1/completions", { prompt: turn.text }];
    const modes = turn.isComparison ? ["full", chosenMode()] : [chosenMode()];
    turn.model = card.id;
    turn.replies = modes.map((mode) => ({ exit: exitSettings(mode), tokens: [], ending: "stopped" }));
    view.showReplies(earlier);
    try {
      for (const [at, reply] of view.replies.entries()) {
        this.#follower.follow((view.replies[at - 1] ?? view).element, () => {}, reply.element);
        const body = { model: card.id, ...input, ...settings, exit: reply.record.exit };
        for await (const choices of this.connection.api.stream(path, body, signal))
          this.#follower.follow(reply.element, () => reply.take(choices, settings.max_tokens));
      }
    } catch (error) {
      if (!(error instanceof ApiError && error.code === "context_length_exceeded")) throw error;
      return fullContext(card, task, messages.length > 0);
    }
    return task === "chat" && answerOf(turn)?.ending === "context" ? fullContext(card, task, true) : "";
  }
}
