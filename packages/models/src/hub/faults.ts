import { setTimeout as sleep } from "node:timers/promises";
import { InputError, systemErrorOf } from "@offramp/base";
import type { ModelId } from "./model-id.js";
import type { Connection } from "./settings.js";

interface FaultDetails {
  readonly status?: number;
  /** The Hub's X-Error-Code, such as GatedRepo. */
  readonly hubCode?: string | undefined;
  readonly refusesToken?: boolean;
  readonly retryAfterSeconds?: number | undefined;
}

/**
 * The Hub did not give what was asked. The message is a clause for `explainFault`, and never holds the server's own
 * words, which could repeat the token.
 */
export class HubFault extends Error {
  /** Set if a download had begun. */
  file: string | undefined;

  constructor(
    reason: string,
    readonly details: FaultDetails = {},
  ) {
    super(reason);
  }

  get mayPass(): boolean {
    const { status } = this.details;
    return status === undefined || status === 408 || status === 429 || (status >= 500 && status !== 501);
  }
}

const RETRIES = 3;
const FIRST_WAIT_SECONDS = 0.25;
/** The Hub counts requests in windows of five minutes. A server that asks for much longer is given up at once. */
const LONGEST_WAIT_SECONDS = 600;

export interface Patience {
  /** Stops a download, keeping what has arrived. The promise rejects with the signal's reason. */
  readonly signal?: AbortSignal | undefined;
  /** Hears of damaged checkpoints that were passed over, of waits for the Hub, and of a cached model that may be old or incomplete. */
  readonly onNotice?: ((message: string) => void) | undefined;
}

/**
 * Tries again after a fault that may pass. An attempt that takes `reached` further than ever renews the retries, and a
 * wait that the server asks for replaces the backoff. p-retry does neither, and undici's RetryAgent cannot repeat a
 * download that arrived whole with the wrong hash.
 */
export async function retrying<Result>(
  attempt: () => Promise<Result>,
  { signal, onNotice }: Patience,
  reached: () => number = () => 0,
): Promise<Result> {
  for (let failures = 0, furthest = reached(); ; failures++) {
    try {
      return await attempt();
    } catch (error) {
      if (reached() > furthest) [failures, furthest] = [0, reached()];
      if (!(error instanceof HubFault && error.mayPass) || failures === RETRIES) throw error;
      const asked = error.details.retryAfterSeconds;
      if (asked && asked > LONGEST_WAIT_SECONDS) throw error;
      if (asked) {
        const state = error.details.status === 429 ? "rate limit is reached" : "server is busy";
        onNotice?.(`The Hub's ${state}. Waiting ${asked} s, as it asks.`);
      }
      await sleep(1000 * (asked ?? FIRST_WAIT_SECONDS * 2 ** failures), undefined, { signal });
    }
  }
}

export const LOG_IN_AGAIN: string =
  "Log in again with `hf auth login`, and replace or unset HF_TOKEN if it is set. A public model needs no token.";

export function explainFault(fault: HubFault, id: ModelId, { endpoint, token }: Connection): InputError {
  const { status, hubCode, refusesToken, retryAfterSeconds = 0 } = fault.details;
  const page = `${endpoint}/${id.repository}`;
  const logIn = token
    ? "check that your token (HF_TOKEN, or that of `hf auth login`) is valid and may read it"
    : "set HF_TOKEN or run `hf auth login`";
  const say = (message: string): InputError => new InputError(message);
  if (refusesToken) return say(`${endpoint} would not supply ${id.text}: ${fault.message}. ${LOG_IN_AGAIN}`);
  if (hubCode === "GatedRepo") return say(`${id.repository} is gated. Accept its terms at ${page}, then ${logIn}.`);
  if (hubCode === "RevisionNotFound") {
    return say(`${id.repository} has no revision "${id.revision}". Give a branch, tag or commit that ${page} lists.`);
  }
  if (status === 403) {
    return say(`${endpoint} refuses access to ${id.text} (HTTP 403). Check the id and, if it is right, ${logIn}.`);
  }
  if (fault.file === undefined && (status === 401 || status === 404)) {
    return say(
      `${id.text} does not exist, as a folder or as a model that ${endpoint} shows you. Check the spelling: an id ` +
        `looks like openai-community/gpt2. If the model is private, ${logIn}.`,
    );
  }
  const remedy =
    status === 401
      ? `If the model is private or gated, ${logIn}`
      : status === 429
        ? `That is its rate limit: wait ${retryAfterSeconds > 60 ? Math.ceil(retryAfterSeconds / 60) : "a few"} minutes${token ? "" : ", or set HF_TOKEN"}`
        : "Check the network and HF_ENDPOINT";
  return say(
    fault.file === undefined
      ? `${id.text} is not a folder or in the cache, and ${endpoint} could not supply it: ${fault.message}. ${remedy}.`
      : `The download of ${fault.file} of ${id.text} was interrupted: ${fault.message}. ${remedy}. ` +
          "Run the same command again to resume.",
  );
}

/** The cache cannot take a download. */
export class CacheError extends InputError {}

export function diskFull(folder: string, detail: string = ""): CacheError {
  return new CacheError(
    `The disk that holds ${folder} is too full${detail}. Free some space and run the same command again to resume, ` +
      "or choose another disk with `cacheDir` or HF_HOME.",
  );
}

/** Any error that is not the file system's comes back as it is. */
export function explainDiskError(error: unknown, folder: string): unknown {
  const { code, syscall } = (systemErrorOf(error) ?? {}) as NodeJS.ErrnoException;
  if (code === "ENOSPC" || code === "EDQUOT") return diskFull(folder);
  if (syscall === undefined) return error;
  const message = `The cache ${folder} cannot be written (${code}). Choose another with \`cacheDir\` or HF_HOME.`;
  return new CacheError(message, { cause: error });
}
