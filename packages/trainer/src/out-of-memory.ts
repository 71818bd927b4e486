import { InputError, isInputError } from "@offramp/base";
import type { Completed } from "./config/resolve.js";

/** TensorFlow's words for it. */
const EXHAUSTED = /OOM when|resource.?exhausted|allocation failed/i;

/** Whether a device has refused an allocation. */
export function isOutOfMemory(error: unknown): boolean {
  return isInputError(error)
    ? error.fault === "out-of-memory"
    : error instanceof Error && EXHAUSTED.test(error.message);
}

/** Those with which a run can resume. */
export function waysToSaveMemory({ training }: Completed): string[] {
  return [
    ...(training.microBatchSize > 1 ? [`lower \`training.microBatchSize\` from ${training.microBatchSize}`] : []),
    ...("recompute" in training && !training.recompute ? ["set `training.recompute` to true"] : []),
    "spread the model over more devices with `parallel.data` or `parallel.tensor`",
  ];
}

/** `error` itself, unless it is such a refusal. That is then told with what was going on, and with `remedies`. */
export function explainOutOfMemory(error: unknown, during: string, remedies: readonly string[]): unknown {
  if (!isOutOfMemory(error)) return error;
  const cause = isInputError(error) ? error.problem.replace(/\.$/, "") : "The device ran out of memory";
  return new InputError(
    `${cause} while ${during}. You can ${[...remedies, "or stop other programs that use that memory"].join("; ")}. ` +
      "What the run has saved is kept, and it resumes from there.",
    { fault: "out-of-memory", cause: error },
  );
}
