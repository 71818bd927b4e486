import { HubFault } from "./faults.js";
import type { Connection } from "./settings.js";

const MOST_REDIRECTS = 10;

/** Aborts when the caller does, or when too long passes without `renew`. */
export class Deadline {
  readonly signal: AbortSignal;
  readonly #timer: NodeJS.Timeout;
  readonly #controller: AbortController = new AbortController();
  readonly #caller: AbortSignal | undefined;
  readonly #abort = (): void => this.#controller.abort(this.#caller?.reason);

  constructor(seconds: number, caller: AbortSignal | undefined) {
    caller?.throwIfAborted();
    this.signal = this.#controller.signal;
    this.#caller = caller;
    caller?.addEventListener("abort", this.#abort);
    const expire = (): void => this.#controller.abort(new HubFault(`nothing came for ${seconds} seconds`));
    this.#timer = setTimeout(expire, 1000 * seconds);
  }

  renew(): void {
    this.#timer.refresh();
  }

  /** What to throw for an error that the exchange ended in. */
  explain(error: unknown): unknown {
    if (this.signal.aborted) return this.signal.reason;
    if (error instanceof HubFault) return error;
    const { cause } = error as { cause?: NodeJS.ErrnoException };
    if (!cause) return new HubFault("its answer was not a Hub's");
    return new HubFault(`the connection failed${cause.code ? ` (${cause.code})` : ""}`);
  }

  /** Also closes any response that is still open. */
  end(): void {
    clearTimeout(this.#timer);
    this.#caller?.removeEventListener("abort", this.#abort);
    this.#controller.abort();
  }
}

interface RequestOptions {
  readonly signal: AbortSignal;
  readonly method?: "GET" | "HEAD";
  readonly headers?: Readonly<Record<string, string>>;
}

/**
 * Follows redirects itself, so that the token goes to the endpoint's origin and nowhere else. A HEAD stops at the
 * redirect that describes a large file, since the storage behind it does not know the Hub's hashes.
 */
export async function request(
  { endpoint, token }: Connection,
  address: string,
  { signal, method = "GET", headers }: RequestOptions,
): Promise<Response> {
  let url = new URL(address);
  for (let redirects = 0; redirects <= MOST_REDIRECTS; redirects++) {
    const credentials =
      token && url.origin === new URL(endpoint).origin ? { authorization: `Bearer ${token}` } : undefined;
    const response = await fetch(url, {
      ...{ method, signal, redirect: "manual" },
      headers: { "user-agent": "offramp", ...headers, ...credentials },
    });
    if (response.ok || (method === "HEAD" && response.status < 400 && response.headers.has("x-linked-size"))) {
      return response;
    }
    await response.body?.cancel();
    const location = response.headers.get("location");
    if (response.status >= 400 || location === null) throw faultOf(response);
    url = new URL(location, url);
  }
  throw new HubFault("it redirects in a circle");
}

function faultOf({ status, headers }: Response): HubFault {
  const retryAfter = headers.get("retry-after") ?? "";
  return new HubFault(`it answered HTTP ${status}`, {
    status,
    hubCode: headers.get("x-error-code") ?? undefined,
    retryAfterSeconds: /^\d+$/.test(retryAfter) ? Number(retryAfter) : undefined,
  });
}

export function fileAddress({ endpoint }: Connection, repository: string, revision: string, name: string): string {
  return `${endpoint}/${repository}/resolve/${encodeURIComponent(revision)}/${encodeURIComponent(name)}`;
}
