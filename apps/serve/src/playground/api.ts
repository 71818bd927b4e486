export interface Token {
  readonly text: string;
  readonly logprob: number;
  readonly source: "full" | "draft" | "lookup" | "early";
  readonly exit: number | null;
  /** Of an early token: the figure that the threshold tested. */
  readonly confidence?: number;
}

export interface ListedModel {
  readonly id: string;
  readonly kind: "generator" | "embedder" | "reranker" | "classifier";
}

/** Of a generator. */
export interface ModelCard extends ListedModel {
  readonly max_model_len: number;
  readonly chat: boolean;
  readonly sampling: { readonly temperature: number } & Readonly<Record<string, number>>;
  readonly exit: { mode: string; threshold: number | null; layers: number[]; drafter: number | null };
}

export interface Choice {
  /** Of a chat. */
  readonly delta?: { readonly content?: string | null; readonly reasoning_content?: string | null };
  readonly finish_reason: "stop" | "length" | null;
  readonly exit: { tokens: Token[]; decode_seconds?: number };
}

/** Its message gives the cause and the remedy. `code` is the server's, if it gave one. */
export class ApiError extends Error {
  constructor(
    message: string,
    readonly code?: string,
  ) {
    super(message);
  }
}

const CHECK_SERVER = "Check that it is running, and try again.";
const UNREACHABLE: string = `The server cannot be reached. ${CHECK_SERVER}`;
const CUT_OFF: string = `The connection to the server was lost before the reply ended: it may have stopped. ${CHECK_SERVER}`;
/** By code, for the errors whose own messages are written for a programmer or give no remedy. */
const MESSAGES: Readonly<Record<string, string>> = {
  invalid_api_key: "The server asked for its API key. Try again once that is entered.",
  draining: "The server is shutting down. Start it again, and try again.",
};

const errorOf = ({ message, code }: { message: string; code?: string }): ApiError =>
  new ApiError(MESSAGES[code ?? ""] ?? message, code);

/** Paths are relative, so that the page also works behind a proxy that adds a prefix. */
export class Api {
  /** Kept only for as long as the page is open, and never stored. */
  key: string = "";

  async #fetch(path: string, body?: object, signal?: AbortSignal): Promise<Response> {
    const headers = { "content-type": "application/json", ...(this.key && { authorization: `Bearer ${this.key}` }) };
    const init = { method: body ? "POST" : "GET", headers, body: JSON.stringify(body), signal };
    const response = await fetch(path, init).catch(() => Promise.reject(new ApiError(UNREACHABLE)));
    if (response.ok) return response;
    const error = (await response.json().catch(() => undefined))?.error;
    throw errorOf(error?.message ? error : { message: `The server answered ${response.status}. ${CHECK_SERVER}` });
  }

  async models(signal?: AbortSignal): Promise<ListedModel[]> {
    const cards = (await (await this.#fetch("v1/models", undefined, signal)).json().catch(() => undefined))?.data;
    if (!cards?.[0]?.kind) throw new ApiError(`What answers at this address is not Offramp's server. ${CHECK_SERVER}`);
    // What changes with a restart is left out, so that the same model always has the same card.
    return cards.map((card: ListedModel) => ({ ...card, created: undefined, status: undefined }));
  }

  /** Gives together the events that arrive together, so that a page that falls behind draws less often. */
  async *stream(path: string, body: object, signal: AbortSignal): AsyncGenerator<Choice[]> {
    const response = await this.#fetch(path, { ...body, stream: true }, signal);
    const reader = (response.body as NonNullable<Response["body"]>).pipeThrough(new TextDecoderStream()).getReader();
    for (let unread = ""; ; ) {
      const text = (await reader.read().catch(() => undefined))?.value;
      if (text === undefined || signal.aborted) throw new ApiError(CUT_OFF);
      const parts = (unread + text).split("\n\n");
      unread = parts.pop() as string;
      const data = parts.map((part) => part.slice("data: ".length));
      const events = data.filter((one) => one !== "[DONE]").map((one) => JSON.parse(one));
      yield events.flatMap(({ choices = [] }) => choices);
      if (events.at(-1)?.error) throw errorOf(events.at(-1).error);
      if (data.includes("[DONE]")) return;
    }
  }
}
