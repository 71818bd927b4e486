import { setMaxListeners } from "node:events";
import { InputError } from "@offramp/base";
import { RequestError } from "../errors.js";
import type { Host, HostEvents } from "./host.js";
import type { Call, FromWorker, Results, SentError, Update } from "./messages.js";

/** What has arrived for one call, and has not been read yet. */
interface Inbox {
  readonly messages: FromWorker[];
  failure?: { readonly reason: unknown };
  wake?: () => void;
}

function rebuild({ name, message, stack, fault }: SentError): Error {
  if (fault) return new RequestError(fault, message);
  return name === "InputError" ? new InputError(message) : Object.assign(new Error(message), { name, stack });
}

function stoppedBy(cause: string | Error): Error {
  if (cause instanceof Error && cause.name === "InputError") return cause;
  const text = typeof cause === "string" ? cause : cause.message.replace(/\.$/, "");
  return new Error(`The engine stopped: ${text}. Load the model again.`, { cause: text });
}

/** The caller's side of the engine: it turns messages into streams. */
export class Link {
  /** Resolves, with the error that calls then fail with, once the engine has ended or been closed. */
  readonly stopped: Promise<Error>;
  readonly #host: Host;
  /** Of the calls that the engine is still working on. */
  readonly #inboxes: Map<number, Inbox> = new Map();
  #calls: number = 0;
  #closedBy: Error | undefined;
  #onStopped: ((reason: Error) => void) | undefined;

  constructor(start: (events: HostEvents) => Host) {
    this.stopped = new Promise((resolve) => {
      this.#onStopped = resolve;
    });
    this.#host = start({
      messages: (messages) => {
        for (const message of messages) this.#deliver(message);
      },
      ended: (cause) => this.#failAll(stoppedBy(cause)),
    });
  }

  /** Yields the call's updates and returns its result. Leaving early cancels it. */
  async *call<Kind extends Call["kind"]>(
    call: Call & { kind: Kind },
    signal?: AbortSignal,
  ): AsyncGenerator<Update, Results[Kind]> {
    signal?.throwIfAborted();
    if (this.#closedBy) throw this.#closedBy;
    const id = ++this.#calls;
    const inbox: Inbox = { messages: [] };
    const abort = (): void => {
      inbox.failure = { reason: signal?.reason };
      this.#cancel(id);
    };
    this.#host.post({ ...call, id });
    this.#inboxes.set(id, inbox);
    this.#host.keepAlive(true);
    // One signal may stand for any number of requests, and each removes its listener.
    if (signal) setMaxListeners(0, signal);
    signal?.addEventListener("abort", abort);
    try {
      for (;;) {
        if (inbox.failure) throw inbox.failure.reason;
        const message = inbox.messages.shift();
        if (!message) {
          await new Promise<void>((resolve) => {
            inbox.wake = resolve;
          });
        } else if ("update" in message) yield message.update;
        else if ("error" in message) throw rebuild(message.error);
        else return message.result as Results[Kind];
      }
    } finally {
      signal?.removeEventListener("abort", abort);
      this.#cancel(id);
    }
  }

  close(): Promise<void> {
    this.#failAll(new Error("The generator has been disposed."));
    return this.#host.stop();
  }

  #deliver(message: FromWorker): void {
    const inbox = this.#inboxes.get(message.id);
    inbox?.messages.push(message);
    inbox?.wake?.();
    if (inbox && !("update" in message)) this.#forget(message.id);
  }

  #cancel(id: number): void {
    if (!this.#inboxes.has(id)) return;
    this.#inboxes.get(id)?.wake?.();
    this.#host.post({ kind: "cancel", id });
    this.#forget(id);
  }

  #forget(id: number): void {
    this.#inboxes.delete(id);
    if (this.#inboxes.size === 0) this.#host.keepAlive(false);
  }

  #failAll(reason: Error): void {
    this.#closedBy ??= reason;
    this.#onStopped?.(reason);
    for (const inbox of this.#inboxes.values()) {
      inbox.failure = { reason };
      inbox.wake?.();
    }
    this.#inboxes.clear();
  }
}
