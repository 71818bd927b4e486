export interface Token {
  readonly text: string;
  readonly logprob: number;
  readonly source: "full" | "draft" | "lookup" | "early";
  readonly exit: number | null;
}

export interface ModelCard {
  readonly id: string;
  readonly max_model_len: number;
  readonly chat: boolean;
  readonly exit: { mode: string; threshold: number | null; layers: number[]; drafter: number | null };
}

export interface Choice {
  readonly finish_reason: "stop" | "length" | null;
  readonly exit: { tokens: Token[]; decode_seconds?: number };
}

export class ApiError extends Error {
  constructor(
    readonly status: number,
    message: string,
  ) {
    super(message);
  }
}

/** Paths are relative, so that the page also works behind a proxy that adds a prefix. */
export class Api {
  /** Kept only for as long as the page is open. */
  key: string = "";

  async #fetch(path: string, body?: object, signal?: AbortSignal): Promise<Response> {
    const headers = { "content-type": "application/json", ...(this.key && { authorization: `Bearer ${this.key}` }) };
    const response = await fetch(path, { method: body ? "POST" : "GET", headers, body: JSON.stringify(body), signal });
    if (response.ok) return response;
    const reply = await response.json().catch(() => undefined);
    throw new ApiError(response.status, reply?.error?.message ?? `The server answered ${response.status}.`);
  }

  async model(): Promise<ModelCard> {
    return (await (await this.#fetch("v1/models")).json()).data[0];
  }

  async *stream(path: string, body: object, signal: AbortSignal): AsyncGenerator<Choice> {
    const response = await this.#fetch(path, { ...body, stream: true }, signal);
    const reader = (response.body as NonNullable<Response["body"]>).pipeThrough(new TextDecoderStream()).getReader();
    for (let unread = ""; ; ) {
      const { done, value } = await reader.read();
      if (done) throw new Error("The reply was cut short.");
      const events = (unread + value).split("\n\n");
      unread = events.pop() as string;
      for (const data of events.map((event) => event.slice("data: ".length))) {
        if (data === "[DONE]") return;
        const { error, choices } = JSON.parse(data);
        if (error) throw new Error(error.message);
        yield choices[0];
      }
    }
  }
}
