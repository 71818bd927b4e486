import { modelSourceSettings } from "@offramp/models/settings";
import { type Command, defineCommand, printable } from "@offramp/terminal";
import { rerankSettings } from "@offramp/text-generation/encoder-settings";
import { exitsEarly } from "@offramp/text-generation/settings";
import { z } from "zod";
import {
  describeCuts,
  ENCODER_GENERAL_FLAGS,
  ENCODER_INPUT_FLAGS,
  EXIT_MODE_FLAGS,
  encoderSettings,
  readTexts,
  unusedExitKeys,
} from "./encoder-input.js";

const CHARACTERS_SHOWN = 60;

export const rerankCommand: Command = defineCommand({
  name: "rerank",
  summary: "Order documents by how well they answer a query",
  examples: ['offramp rerank cross-encoder/ms-marco-MiniLM-L6-v2 --query "Where is my order?" --prompts answers.jsonl'],
  argument: { name: "MODEL", key: "model" },
  schema: z.strictObject({
    ...modelSourceSettings,
    query: z.string().describe("What each document is scored against"),
    prompts: z
      .string()
      .min(1)
      .describe('The documents: a JSON Lines file with a {"prompt": …} on each line, or a CSV file'),
    ...encoderSettings,
    ...rerankSettings,
  }),
  flags: {
    Input: { "--query TEXT": "query", ...ENCODER_INPUT_FLAGS, "--max-document-tokens N": "maxDocumentTokens" },
    Decoding: EXIT_MODE_FLAGS,
    General: { "--top-n N": "topN", ...ENCODER_GENERAL_FLAGS },
  },
  unused: unusedExitKeys,
  async run(config, { stdout, hooks, progress }) {
    const { texts, names } = await readTexts(config);
    const { encoderOptionsIn, loadReranker } = await import("@offramp/text-generation");
    const options = z.object(rerankSettings).parse(config);
    const reranker = await loadReranker(config.model, { ...encoderOptionsIn(config), ...hooks });
    try {
      progress.log(`Reranking with ${reranker.weightType} weights, with the ${reranker.device}.`);
      const { results, truncated } = await reranker.rerank(config.query, texts, { ...options, names });
      if (truncated.length > 0) progress.log(describeCuts(truncated, names));
      const cut = new Set(truncated);
      for (const { index, score, exit } of results) {
        const opening = printable((texts[index] as string).slice(0, CHARACTERS_SHOWN).replace(/\s+/g, " "));
        const line =
          stdout.isTTY && !config.json
            ? `${score.toFixed(3).padStart(8)} ${String(index).padStart(5)}  ${opening}${exit === null ? "" : ` (exit ${exit})`}`
            : JSON.stringify({
                index,
                score,
                exit: exitsEarly(config) ? exit : undefined,
                truncated: cut.has(index) || undefined,
              });
        stdout.write(`${line}\n`);
      }
    } finally {
      await reranker.dispose();
    }
  },
});
