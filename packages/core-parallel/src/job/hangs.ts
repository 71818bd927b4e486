// Noticing a rank that hangs. A process that is stopped, or cut off, misses its heartbeats. A rank that lives but is
// stuck makes a call take far longer than it ever has.
import { Watchdog } from "@offramp/base";
import { HungRankError } from "./errors.js";

export const TIMEOUT_SECONDS = 30;
/** A call is stuck once it has taken this many times both the timeout and the slowest earlier call. */
const STUCK_FACTOR = 20;

/** What is said of a silent rank, after its name. */
export function silenceOf(seconds: number, place?: { readonly host: string; readonly pid: number }): string {
  const where = place ? `(process ${place.pid} on ${place.host}) ` : "";
  return `${where}has hung: it gave no sign of life for ${seconds} s.`;
}

/** Times the calls that a job's leader makes. */
export class CallWatch {
  readonly #names: Set<string> = new Set();
  #slowest: number = 0;

  constructor(
    private readonly timeoutSeconds: number = TIMEOUT_SECONDS,
    private readonly busyRanks: () => readonly number[],
  ) {}

  /** The first call of a name has nothing to be compared with, and may take any time. */
  time<Result>(name: string, call: Promise<Result>, onStuck: (error: Error) => void): Promise<Result> {
    const limit = STUCK_FACTOR * Math.max(this.timeoutSeconds, this.#slowest);
    const what = `has hung: the job's "${name}" has not ended in ${Math.round(limit)} s, far longer than any before.`;
    const onSilence = (): void => onStuck(new HungRankError(this.busyRanks()[0], what));
    const watchdog = new Watchdog(this.#names.has(name) ? limit : Number.POSITIVE_INFINITY, onSilence);
    return call.finally(() => {
      watchdog.stop();
      this.#names.add(name);
      this.#slowest = Math.max(this.#slowest, watchdog.silentSeconds);
    });
  }
}
