import { formatCount, formatDuration } from "@offramp/base";
import { printable, printableLine, truncate, widthOf } from "./format.js";
import type { Output } from "./streams.js";

export interface ProgressUpdate {
  /** Names the phase. A new label starts a new estimate of the time left. */
  readonly label: string;
  readonly done: number;
  /** 0 if unknown. */
  readonly total: number;
  readonly detail?: string;
  readonly unit?: "bytes";
}

interface Phase {
  latest: ProgressUpdate;
  latestIsShown: boolean;
  updatedAt: number;
  shownAt?: number;
  readonly startedAt: number;
  /** Recent progress, oldest first. */
  readonly samples: { readonly time: number; readonly done: number }[];
}

// Times are in milliseconds.
const REDRAW_INTERVAL = 100;
const PLAIN_LINE_INTERVAL = 5000;
const BRIEF_PHASE = 1000;
const SAMPLE_INTERVAL = 1000;
const SAMPLES_KEPT = 30;
const BAR_WIDTH = { least: 8, most: 24 } as const;
const ERASE_TO_END = "\x1b[K";

/**
 * One redrawn line on a terminal, and occasional plain lines anywhere else. It draws as it is updated, and not on a timer
 * as ora and its like do, because a training step blocks the thread.
 */
export class Progress {
  readonly #stream: Output;
  readonly #now: () => number;
  readonly #redraws: boolean;
  #phase: Phase | undefined;

  /** `now` gives the time in milliseconds. */
  constructor(stream: Output, now: () => number = () => performance.now()) {
    this.#stream = stream;
    this.#now = now;
    this.#redraws = stream.isTTY === true && process.env.TERM !== "dumb";
  }

  update(update: ProgressUpdate): void {
    const time = this.#now();
    const previous = this.#phase?.latest;
    if (previous && (update.label !== previous.label || update.done < previous.done)) this.finish();
    const justCompleted = isComplete(update) && !(this.#phase && isComplete(this.#phase.latest));

    this.#phase ??= { latest: update, latestIsShown: false, updatedAt: time, startedAt: time, samples: [] };
    const phase = this.#phase;
    phase.latest = update;
    phase.updatedAt = time;
    phase.latestIsShown = false;
    const newest = phase.samples.at(-1);
    if (!newest || (time - newest.time >= SAMPLE_INTERVAL && update.done > newest.done)) {
      if (phase.samples.push({ time, done: update.done }) > SAMPLES_KEPT) phase.samples.shift();
    }

    const interval = this.#redraws ? REDRAW_INTERVAL : PLAIN_LINE_INTERVAL;
    if (justCompleted || phase.shownAt === undefined || time - phase.shownAt >= interval) this.#show(phase);
  }

  /** Prints a line above the bar. */
  log(line: string): void {
    const barredPhase = this.#redraws ? this.#phase : undefined;
    this.#stream.write(`${barredPhase ? `\r${ERASE_TO_END}` : ""}${printable(line)}\n`);
    if (barredPhase) this.#show(barredPhase);
  }

  /** Clears the bar, or prints the last plain line. A later update starts afresh. */
  finish(): void {
    if (!this.#phase) return;
    if (this.#redraws) this.#stream.write(`\r${ERASE_TO_END}`);
    else if (!this.#phase.latestIsShown) this.#show(this.#phase);
    this.#phase = undefined;
  }

  #show(phase: Phase): void {
    if (!this.#redraws && phase.updatedAt - phase.startedAt < BRIEF_PHASE) return;
    // Writing in the last column makes some terminals wrap, and a wrapped line cannot be redrawn.
    const width = this.#redraws ? (this.#stream.columns || 80) - 1 : undefined;
    const line = formatLine(phase.latest, formatTimeLeft(phase), width);
    this.#stream.write(this.#redraws ? `\r${line}${ERASE_TO_END}` : `${line}\n`);
    phase.shownAt = phase.updatedAt;
    phase.latestIsShown = true;
  }
}

function isComplete({ done, total }: ProgressUpdate): boolean {
  return total > 0 && done >= total;
}

function formatTimeLeft({ latest, updatedAt, samples: [oldest] }: Phase): string {
  if (!oldest || latest.done <= oldest.done || !(latest.done < latest.total)) return "";
  const secondsEach = (updatedAt - oldest.time) / 1000 / (latest.done - oldest.done);
  return `${formatDuration(Math.ceil(secondsEach * (latest.total - latest.done)))} left`;
}

function formatAmounts({ done, total, unit }: ProgressUpdate): string {
  const amounts = total > 0 ? [done, total] : [done];
  if (unit !== "bytes") return amounts.map(formatCount).join("/");
  const units = ["B", "kB", "MB", "GB", "TB"];
  const power = Math.min(Math.floor(Math.log10(Math.max(...amounts, 1)) / 3), units.length - 1);
  return `${amounts.map((amount) => (amount / 1000 ** power).toFixed(power > 0 ? 1 : 0)).join("/")} ${units[power]}`;
}

/** Where `width` is short, the bar gives way first, then the detail, and then the label. */
function formatLine(update: ProgressUpdate, timeLeft: string, width: number | undefined): string {
  const join = (...parts: string[]): string => parts.filter(Boolean).join("  ");
  const label = printableLine(update.label);
  const detail = printableLine(update.detail ?? "");
  const count = formatAmounts(update);
  if (width === undefined) return join(label, count, detail, timeLeft);

  const roomBeside = (...parts: string[]): number => width - widthOf(join(...parts, count, timeLeft)) - 2;
  const barWidth = Math.min(roomBeside(label, detail), BAR_WIDTH.most);
  const filled = Math.floor(barWidth * Math.min(Math.max(update.done / update.total, 0), 1));
  const bar = barWidth >= BAR_WIDTH.least && update.total > 0 ? "█".repeat(filled).padEnd(barWidth, "░") : "";
  const line = join(truncate(label, roomBeside()), bar, count, truncate(detail, roomBeside(label)), timeLeft);
  return truncate(line, width);
}
