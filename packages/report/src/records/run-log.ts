import { join } from "node:path";
import { AppendOnlyFile } from "./append-only-file.js";
import type { MetricsRecord, TestRecord, ValidationRecord } from "./metrics.js";
import { findKept, metricsPath, readMetrics, secondsOf } from "./metrics-file.js";
import { eventOf, openEventFile } from "./tensorboard.js";

/** `check` throws if the folder is no longer the caller's to write in. */
type Lock = { check(): void };

/** A run's `metrics.jsonl`, which is the record, and its `tensorboard/`, which is a view of that record. */
export class RunLog {
  lastValidation: ValidationRecord | undefined;
  #lastTest: TestRecord | undefined;

  private constructor(
    private readonly metrics: AppendOnlyFile,
    private readonly tensorBoard: AppendOnlyFile,
    private readonly lock: Lock | undefined,
  ) {}

  /**
   * Cuts the metrics back to `lastStep`, the step of the checkpoint being resumed, and rebuilds the TensorBoard events
   * from what is left. Starting afresh also drops a validation from before the first step.
   */
  static async open(
    runFolder: string,
    lastStep: number,
    afresh: boolean = lastStep === 0,
    lock?: Lock,
  ): Promise<RunLog> {
    const path = metricsPath(runFolder);
    const { lastLine, seconds } = afresh ? { lastLine: undefined, seconds: 0 } : await findKept(path, lastStep);
    const metrics = new AppendOnlyFile(path, lastLine?.end ?? 0);
    let tensorBoard: AppendOnlyFile | undefined;
    try {
      if (lastLine?.terminated === false) metrics.append("\n");

      // Records hold no time of day, so the earlier steps are laid end to end, finishing now.
      let wallTime = now() - seconds;
      tensorBoard = openEventFile(join(runFolder, "tensorboard"), wallTime);
      const log = new RunLog(metrics, tensorBoard, lock);
      for await (const record of readMetrics(runFolder)) {
        wallTime += secondsOf(record);
        log.#updateViews(record, wallTime);
      }
      return log;
    } catch (error) {
      metrics.close();
      tensorBoard?.close();
      throw error;
    }
  }

  /** Records must come in order of step. Readers of either output see this one as soon as the call returns. */
  append(record: MetricsRecord): void {
    this.lock?.check();
    this.metrics.append(`${JSON.stringify(record)}\n`);
    this.#updateViews(record, now());
  }

  /** The latest test, if it was of that step and that data. */
  testOf(step: number, dataHash: string | undefined): TestRecord | undefined {
    return this.#lastTest?.step === step && this.#lastTest.dataHash === dataHash ? this.#lastTest : undefined;
  }

  #updateViews(record: MetricsRecord, wallTime: number): void {
    if (record.type === "test") this.#lastTest = record;
    this.tensorBoard.append(eventOf(record, wallTime));
    if (record.type === "val") this.lastValidation = record;
  }

  /** Call before saving a checkpoint, so that a power cut cannot leave the metrics behind it. */
  sync(): void {
    this.lock?.check();
    this.metrics.sync();
    this.tensorBoard.sync();
  }

  close(): void {
    this.metrics.close();
    this.tensorBoard.close();
  }
}

function now(): number {
  return Date.now() / 1000;
}
