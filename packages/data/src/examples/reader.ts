// The one reader of examples, for training and for scoring. It holds a few jobs of records at a time.

import { InputError } from "@offramp/base";
import type { JsonRecord } from "@offramp/tokenizer";
import { inTurn, type OnBytes } from "../common/options.js";
import { type Encoder, encodeJobs } from "../corpus/encoding-pool.js";
import { detectFormat } from "../files/formats.js";
import { hashFile, hashJson } from "../files/hashing.js";
import type { DataFile, Listing } from "../files/listing.js";
import type { RecordFile } from "../records/entries.js";
import { splitFieldCheck } from "../records/other-fields.js";
import { type DataRecord, placeOf, recordsOf, rejectRecord } from "../records/records.js";
import { sizeOf } from "../records/text-field.js";
import { type Findings, noTally, type Tally, tally } from "./findings.js";
import { isListed } from "./layout.js";
import {
  type ExampleModel,
  type ExampleOptions,
  type ExampleRecord,
  type Outcome,
  outcomesOf,
  type RecordSettings,
  usesFirstRules,
} from "./record.js";

export interface ExampleFiles extends Pick<Listing, "paths"> {
  readonly files: readonly (DataFile & RecordFile)[];
}

/** The numbers count all the records that could be parsed, from 0, so they are the same for any model. */
export type NumberedRecord = ExampleRecord & { readonly number: number };

interface Reading extends ExampleOptions {
  readonly onBytes?: OnBytes;
  /** The numbers of the records to read. Default: all. */
  readonly only?: ReadonlySet<number> | undefined;
  /** Says what is wrong with a record, which is then a bad one. */
  readonly problemOf?: (record: ExampleRecord) => string | undefined;
}

/** Problems in parsing wait their turn in a job, so that the first problem in the file is the one that is told. */
interface Job {
  /** Before its records. */
  readonly skipped: Tally;
  readonly records: (DataRecord & { readonly number: number })[];
  cost: number;
  /** After them. */
  readonly error?: unknown;
}

/** Both count characters of plain text. Laying out and checking a record costs as much as tokenizing thousands. */
const COST = { record: 2 ** 10, job: 2 ** 17 };

/** The files that have records. Any other stops the command, unless it was only found in a folder. */
export async function exampleFiles({ paths, files }: Listing, options: ExampleOptions): Promise<ExampleFiles> {
  const found = await inTurn(files, async (file) => {
    const format = file.isIndexed ? "text" : await detectFormat(file, options);
    if (format !== "text" && format !== "empty") return [{ ...file, format }];
    const problem = `${file.path} holds no prompts and replies, as the other data does.`;
    if (!file.inFolder) throw new InputError(`${problem} Leave it out, or use it in a run of its own.`);
    options.onNotice?.(`${problem} It is left out.`);
    return [];
  });
  return { paths, files: found.flat() };
}

/** Of the files' content. */
export async function hashOfFiles({ files }: ExampleFiles, onBytes?: OnBytes): Promise<string> {
  return hashJson(await inTurn(files, (file) => hashFile(file, onBytes)));
}

async function* readJobs({ files }: ExampleFiles, options: Reading, counts: { parsed: number }): AsyncGenerator<Job> {
  const isFirst = usesFirstRules(options);
  const ready: Job[] = [];
  let job: Job = { skipped: noTally(), records: [], cost: 0 };
  const end = (error?: unknown): void => {
    ready.push({ ...job, error });
    job = { skipped: noTally(), records: [], cost: 0 };
  };
  const onSkip = (message: string): void => {
    if (job.records.length > 0) end();
    tally(job.skipped, message);
  };
  const reading = { ...options, textField: options.replyField, asJson: true, asWritten: !isFirst, onSkip };
  const checkSplit = splitFieldCheck("`ignoreFields` FIELD");
  try {
    for (const file of files) {
      for await (const record of recordsOf(file, reading)) {
        const [{ fields, line }, number] = [record, counts.parsed++];
        if (options.only?.has(number) === false) continue;
        const heeded = Object.entries(fields).filter(([name]) => !isFirst && !isListed(name, options.ignoreFields));
        checkSplit(Object.fromEntries(heeded), placeOf(file, line));
        job.records.push({ ...record, number });
        job.cost += COST.record + sizeOf(fields);
        if (job.cost >= COST.job) end();
        if (ready.length > 0) yield* ready.splice(0);
      }
    }
    end();
  } catch (error) {
    end(error);
  }
  yield* ready;
}

function recordEncoder(model: ExampleModel, settings: RecordSettings): Encoder<Job, JsonRecord[], Outcome[]> {
  return {
    worker: "examples/record-worker.js",
    workerData: () => ({ tokenizer: model.tokenizer.serialize(), endTokens: model.endTokens, settings }),
    inputOf: ({ records }) => records.map(({ fields }) => fields),
    costOf: ({ cost }) => cost,
    encode: (records) => outcomesOf(records, model, settings),
  };
}

/** Gives `onRecords` all the records that can be used, in order and some at a time. */
export async function readExampleFiles(
  source: ExampleFiles,
  model: ExampleModel,
  settings: RecordSettings,
  options: Reading,
  onRecords: (records: readonly NumberedRecord[]) => void,
): Promise<Findings> {
  const counts = { records: 0, parsed: 0 };
  const [spelling, unprompted, skipped] = [noTally(), noTally(), noTally()];
  const [leftOut, kinds] = [new Set<string>(), new Set<string>()];
  const rejecting = { ...options, onSkip: (message: string) => tally(skipped, message) };

  const accept = ({ file, line, number }: Job["records"][number], outcome: Outcome): NumberedRecord[] => {
    const [{ record, problem }, place] = [outcome, placeOf(file, line)];
    for (const name of outcome.leftOut) leftOut.add(name);
    if (problem?.isOfField) throw new InputError(`${place}: ${problem.message}`);
    const fault = record ? options.problemOf?.(record) : problem?.message;
    if (fault !== undefined) rejectRecord(file, line, fault, rejecting);
    if (!record || fault !== undefined) return [];
    counts.records++;
    if (record.spelt !== undefined) tally(spelling, `${record.spelt} at ${place}`);
    if (record.isUnprompted) tally(unprompted, place);
    for (const name of record.kinds?.names ?? []) kinds.add(name);
    return [{ ...record, number }];
  };
  const jobs = readJobs(source, options, counts);
  for await (const [job, outcomes] of encodeJobs(jobs, recordEncoder(model, settings), options.threads)) {
    options.signal?.throwIfAborted();
    if (job.skipped.count > 0) tally(skipped, job.skipped.first[0] as string, job.skipped.count);
    onRecords(job.records.flatMap((record, at) => accept(record, outcomes[at] as Outcome)));
    if (job.error) throw job.error;
  }
  if (counts.records > 0) return { ...counts, spelling, unprompted, skipped, leftOut: [...leftOut], kinds: [...kinds] };
  const why = skipped.count > 0 ? ` All ${skipped.count} were skipped, such as ${skipped.first[0]}` : "";
  throw new InputError(`${source.paths.join(", ")} holds no record that can be used.${why}`);
}
