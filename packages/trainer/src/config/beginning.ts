// What a run settles when it begins and keeps in run.json, so that it resumes on the very same tokens.

import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { DATA_RULES } from "@offramp/data";
import { z } from "zod";

export const beginningSchema = z.object({
  /** The version of the rules by which its data becomes tokens. */
  dataRules: z.int().min(1).max(DATA_RULES).default(1),
  /** The local time, with no zone, which a chat template that writes the date is given. */
  began: z.iso.datetime({ local: true }).optional(),
});
export type Beginning = Required<z.output<typeof beginningSchema>>;

/** How a run that began under the first data rules differs from a later one, beyond how `@offramp/data` reads its files. */
const FIRST_RULES = {
  /** Which of a model's end tokens close a reply. */
  endTokens: "statedEndTokens",
  /** By default, a small table is passed over until this many examples have been read. */
  leastExamplesRead: 0,
  /** Whether a model that is taught replies is saved as greedy, unless it says how to sample. */
  savesGreedy: false,
  /** Whether tuning moves training examples to a validation split that is too short, after they were split. */
  topsUpValidation: true,
  /** Whether tuning validates twice on all its held-out text, and not often on a part. */
  validatesOnAll: true,
  /** What the native backend rounds a model to while it writes its own text, if not its default. */
  writerType: "int8",
} as const;
const LATER_RULES = {
  endTokens: "endTokens",
  leastExamplesRead: 512,
  savesGreedy: true,
  topsUpValidation: false,
  validatesOnAll: false,
  writerType: undefined,
} as const;

type Rules = (typeof FIRST_RULES | typeof LATER_RULES) & {
  /** Whether tuning learns from the model's replies alone, and has it answer the prompts of any examples. */
  readonly tunesOnReplies: boolean;
};

export function rulesOf({ dataRules }: Pick<Beginning, "dataRules">): Rules {
  return { ...(dataRules === 1 ? FIRST_RULES : LATER_RULES), tunesOnReplies: dataRules >= 3 };
}

function localTime(date: Date): string {
  return new Date(date.getTime() - 60_000 * date.getTimezoneOffset()).toISOString().slice(0, 19);
}

/** A run that did not record when it began has the time in the name of its first event file. */
function firstStart(folder: string): Date | undefined {
  const events = join(folder, "tensorboard");
  const stamps = (existsSync(events) ? readdirSync(events) : []).flatMap(
    (name) => /\.tfevents\.(\d+)/.exec(name)?.[1] ?? [],
  );
  return stamps.length > 0 ? new Date(1000 * Math.min(...stamps.map(Number))) : undefined;
}

export function beginningOf(earlier: z.output<typeof beginningSchema> | undefined, folder: string): Beginning {
  const began = earlier?.began ?? localTime((earlier && firstStart(folder)) ?? new Date());
  return { dataRules: earlier?.dataRules ?? DATA_RULES, began };
}
