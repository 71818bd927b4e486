import { z } from "zod";
import { formatTable, percent } from "./format.js";

// What several commands say in the same way.

export const jsonSetting = { json: z.boolean().default(false).describe("Print the result as JSON") };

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
      percent(agreement),
    ]),
  );
}
