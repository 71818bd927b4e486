import { join } from "node:path";
import { checkFormatVersion, InputError, isRecord, readJsonFile, writeFileAtomically } from "@offramp/base";
import { z } from "zod";

export const REPORT_FILE = "offramp_report.json";
/** Also that of an unfinished job's files. */
const FORMAT_VERSION = 1;

/** All that decides a job's result, but for the machine's speed. The first two and `data` are hashes. */
export const identitySchema = z.object({
  model: z.string(),
  exits: z.string().nullable(),
  data: z.string().nullable(),
  weightType: z.string(),
  minutes: z.number(),
  tokens: z.number(),
  seqLength: z.number(),
  seed: z.number(),
});
export type Identity = z.output<typeof identitySchema>;

const reportSchema = z.object({
  /** As it was given. */
  model: z.string(),
  weightType: z.string(),
  /** Of the file of weights. */
  fileBytes: z.number(),
  /** The layers of the exits that were carried over. */
  exits: z.array(z.number()),
  /** `fewestTokens` is below `tokens` if the later layers got fewer, for lack of time. */
  text: z.object({
    source: z.enum(["model", "data"]),
    tokens: z.number(),
    fewestTokens: z.number(),
    heldOutTokens: z.number(),
  }),
  /** The calibrated model is first. */
  results: z.array(
    z.object({
      weightType: z.string(),
      calibrated: z.boolean(),
      bytes: z.number(),
      bitsPerWeight: z.number(),
      tokensPerSecond: z.number(),
      divergence: z.number(),
      agreement: z.number(),
      perplexityRatio: z.number(),
    }),
  ),
  device: z.string(),
  /** Over all attempts, without the work that an interruption lost. */
  seconds: z.number(),
  settings: identitySchema,
});
export type QuantizeReport = z.output<typeof reportSchema>;

export function writeVersioned(path: string, json: object, indent?: number): Promise<void> {
  return writeFileAtomically(path, `${JSON.stringify({ formatVersion: FORMAT_VERSION, ...json }, null, indent)}\n`);
}

export async function readVersioned<Output>(path: string, schema: z.ZodType<Output>): Promise<Output> {
  const json = await readJsonFile(path);
  checkFormatVersion(path, isRecord(json) ? json.formatVersion : undefined, FORMAT_VERSION);
  const { data, error } = schema.safeParse(json);
  if (!error) return data;
  throw new InputError(`${path} is damaged, at ${error.issues[0]?.path.join(".")}. Choose another \`out\`.`);
}

export const readReport = (folder: string): Promise<QuantizeReport> =>
  readVersioned(join(folder, REPORT_FILE), reportSchema);
