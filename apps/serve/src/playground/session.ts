// What the page remembers. It is plain data in the tab's session storage, so it outlasts a reload but not the tab.
import type { Token } from "./api.js";

export type Task = "chat" | "completion";
/** The first three are the server's: by an end token, by the limit on tokens, and by the end of the context. */
export type Ending = "stop" | "length" | "context" | "stopped" | "failed";

export interface ReplyRecord {
  readonly exit: { readonly mode: string; readonly threshold?: number };
  readonly tokens: Token[];
  /** Of a chat: what the model said, without its thinking. */
  content?: string;
  /** How many of the first tokens are its thinking, with the marks around that. */
  thinkingTokens?: number;
  tokensPerSecond?: number;
  /** It is `stopped` until it is known, which is how a reload leaves a reply. */
  ending: Ending;
}

export interface Turn {
  readonly text: string;
  readonly isComparison: boolean;
  /** The name of the model that it was sent to. */
  model?: string;
  replies: ReplyRecord[];
}

/** All that belongs to one task. */
export interface Pane {
  turns: Turn[];
  /** What is in the prompt box. */
  draft: string;
  problem: string;
}

export interface Session extends Record<Task, Pane> {
  settings: Record<string, string | undefined>;
  /** The name of the model that the user has picked, if they have. */
  picked?: string;
  /** The card, as JSON, of the model that the settings were chosen for. */
  card: string;
}

export const isWhole = ({ ending }: ReplyRecord): boolean => ending !== "stopped" && ending !== "failed";

/** The reply from which a chat goes on: the last that is whole or, if there is none, as much as was written. */
export const answerOf = ({ replies }: Turn): ReplyRecord | undefined =>
  replies.findLast(isWhole) ?? replies.find(({ tokens }) => tokens.length > 0);

/** Turns with no answer are left out, since chat templates expect the roles to alternate. */
export function messagesOf(turns: readonly Turn[]): { role: string; content: string }[] {
  return turns.flatMap((turn) => {
    const answer = answerOf(turn);
    if (!answer) return [];
    const content = answer.content ?? answer.tokens.map(({ text }) => text).join("");
    return [
      { role: "user", content: turn.text },
      { role: "assistant", content },
    ];
  });
}

/** It has the format's version, and the path because a proxy may put several servers on one origin. */
const STORAGE_KEY: string = `offramp-playground-1 ${location.pathname}`;

export function loadSession(): Session {
  const pane = (): Pane => ({ turns: [], draft: "", problem: "" });
  const empty = { chat: pane(), completion: pane(), settings: {}, card: "" };
  try {
    return { ...empty, ...JSON.parse(sessionStorage.getItem(STORAGE_KEY) ?? "{}") };
  } catch {
    // A browser that blocks storage has nothing to give back. Saving fails too, and the page then says so.
    return empty;
  }
}

/** False if the browser has blocked the storage, or it is full. */
export function saveSession(session: Session): boolean {
  try {
    sessionStorage.setItem(STORAGE_KEY, JSON.stringify(session));
    return true;
  } catch {
    return false;
  }
}
