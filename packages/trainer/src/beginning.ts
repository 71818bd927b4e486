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
