import { z } from "zod";
import { formatTable } from "./format.js";
import type { Progress } from "./progress.js";

// What several commands say in the same way.

export const jsonSetting = { json: z.boolean().default(false).describe("Print the result as JSON") };

/** Shows the phases of reading data on a progress bar. */
export function dataProgress(
  progress: Progress,
): (update: { phase: string; doneBytes: number; totalBytes: number }) => void {
  return ({ phase, doneBytes, totalBytes }) =>
    progress.update({ label: phase, done: doneBytes, total: totalBytes, unit: "bytes" });
}

/** Shows the download of a model's files on a progress bar, which goes when a file is complete. */
export function downloadProgress(
  progress: Progress,
): (update: { file: string; doneBytes: number; totalBytes: number }) => void {
  return ({ file, doneBytes, totalBytes }) => {
    progress.update({ label: `downloading ${file}`, done: doneBytes, total: totalBytes, unit: "bytes" });
    if (doneBytes === totalBytes) progress.finish();
  };
}

/** A row for each exit, and last the full model. */
export function formatScores(
  scores: readonly {
    layer: number;
    loss: number;
    perplexity: number;
    bitsPerByte: number;
    agreement: number;
    drafter?: true | undefined;
  }[],
): string {
  return formatTable(
    ["layer", "loss", "perplexity", "bits/byte", "agreement"],
    scores.map(({ layer, loss, perplexity, bitsPerByte, agreement, drafter }, index) => [
      `${layer} (${drafter ? "drafter" : index < scores.length - 1 ? "exit" : "full"})`,
      loss.toFixed(4),
      perplexity.toFixed(2),
      bitsPerByte.toFixed(4),
      `${(100 * agreement).toFixed(1)}%`,
    ]),
  );
}

/** Shows the phases of calibrating and measuring exits on a progress bar. */
export function assessmentProgress(progress: Progress): (phase: string, share: number) => void {
  return (label, share) => progress.update({ label, done: Math.floor(100 * share), total: 100 });
}
