import { once } from "node:events";
import type { ServerResponse } from "node:http";
import type { FastifyReply } from "fastify";
import { type errorBody, HttpError } from "./errors.js";

/** nginx's status for a request whose client left. It is logged and counted, and never sent. */
const CLIENT_LEFT: number = 499;

/** An event of a stream whose events are named by their types. */
export type TypedEvent = { readonly type: string } & Readonly<Record<string, unknown>>;
type ErrorBody = ReturnType<typeof errorBody>;

/** One request, from its arrival until its reply has gone out or its client has left. */
export class Exchange {
  readonly #startedAt: number = performance.now();
  readonly #controller: AbortController = new AbortController();
  /** Aborts, with an `HttpError`, when there is no more reason to work on it. */
  readonly signal: AbortSignal = this.#controller.signal;
  /** Resolves with the status to record. */
  readonly ended: Promise<number>;
  /** For its line in the log, which it has unless this is unset. */
  logged: Record<string, unknown> | undefined = {};
  readonly #response: ServerResponse;
  /** Of an error that came after the headers. */
  #lateStatus: number | undefined;
  #drained: Promise<unknown> | undefined;
  #failureEvents: ((body: ErrorBody) => readonly TypedEvent[]) | undefined;

  constructor(
    readonly reply: FastifyReply,
    stallSeconds: number,
  ) {
    const response = reply.raw;
    const { socket } = reply.request.raw;
    this.#response = response;
    this.ended = new Promise((resolve) => {
      const end = (): void => {
        socket.off("close", end);
        resolve(response.writableEnded ? (this.#lateStatus ?? response.statusCode) : CLIENT_LEFT);
        this.abort(new HttpError(CLIENT_LEFT, "The client has left."));
      };
      // A reply that waits behind another on the same connection never hears that it has closed.
      socket.setMaxListeners(0).once("close", end);
      response.once("close", end);
    });
    // Silence is the client's fault only if it owes us bytes, or has not taken ours.
    response.setTimeout(1000 * stallSeconds, () => {
      if (reply.request.raw.complete && socket.writableLength === 0) return;
      this.#lateStatus = CLIENT_LEFT;
      socket.destroy();
    });
  }

  get seconds(): number {
    return (performance.now() - this.#startedAt) / 1000;
  }

  abort(reason: HttpError): void {
    this.#controller.abort(reason);
  }

  /** Whether the reply has become a stream of server-sent events. */
  get isStreaming(): boolean {
    return this.#response.headersSent;
  }

  /** With `failureEvents`, each event is named by its type, there is no [DONE], and those events tell of an error. */
  startEvents(failureEvents?: (body: ErrorBody) => readonly TypedEvent[]): void {
    this.#failureEvents = failureEvents;
    this.reply.hijack();
    this.#response.writeHead(200, {
      "content-type": "text/event-stream; charset=utf-8",
      "cache-control": "no-store",
      "x-content-type-options": "nosniff",
      // Or nginx would hold the events back.
      "x-accel-buffering": "no",
    });
    this.#response.flushHeaders();
  }

  /** Resolves once the client is ready for more. Until then its tokens wait, within the limit of its request. */
  async sendEvent(data: unknown): Promise<void> {
    this.signal.throwIfAborted();
    if (this.#response.write(this.#textOf(data))) return;
    this.#drained ??= once(this.#response, "drain", { signal: this.signal })
      .catch(() => this.signal.throwIfAborted())
      .finally(() => {
        this.#drained = undefined;
      });
    await this.#drained;
  }

  /** With an error's body in place of the usual last event, if there was one. */
  endEvents(failure?: { readonly status: number; readonly body: ErrorBody }): void {
    this.#lateStatus = failure?.status;
    this.abort(new HttpError(CLIENT_LEFT, "The reply has ended."));
    const events = failure ? (this.#failureEvents?.(failure.body) ?? [failure.body]) : [];
    const done = failure || this.#failureEvents ? "" : "data: [DONE]\n\n";
    this.#response.end(events.map((event) => this.#textOf(event)).join("") + done);
  }

  #textOf(event: unknown): string {
    const name = this.#failureEvents ? `event: ${(event as TypedEvent).type}\n` : "";
    return `${name}data: ${JSON.stringify(event)}\n\n`;
  }
}
