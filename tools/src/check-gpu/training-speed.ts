import { mkdtemp } from "node:fs/promises";
import { join } from "node:path";
import { availableThreads } from "@offramp/base";
import { compareTorchTraining } from "../bench/train-torch.js";
import type { Context } from "./context.js";
import { writeCorpus } from "./corpus.js";
import { type CaseName, caseFor } from "./shapes.js";

/** `pnpm bench train --backend torch` for one model, on made-up text. `only` chooses among PyTorch's modes. */
export async function timeTraining(context: Context, name: CaseName, only: string[] | undefined): Promise<void> {
  const { device, python } = context;
  const scratch = await mkdtemp(join(context.scratch, name));
  const data = writeCorpus(join(scratch, "text.jsonl"), device === "cpu" ? 100 : 2000, 20_000);
  const place = { data, scratch, python, threads: device === "cpu" ? 1 : availableThreads() };
  const label = device === "cpu" ? `${name}, shrunk` : name;
  await compareTorchTraining(label, caseFor(name, device), place, { device, rounds: device === "cpu" ? 2 : 5, only });
}
