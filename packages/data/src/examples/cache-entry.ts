// The examples of some files, in the cache. An entry has:
//
//   tokens.bin, tokens.idx   a document for each example, which has twice each id, plus 1 if it is learnt
//   labels.bin, labels.idx   a document for each record: its label as JSON in UTF-16, or nothing
//   numbers                  [records] u32: each one's number in the files
//   examples, replies        [records] u32: how many of these each one has
//   keys                     [replies] f64: a hash of each reply, with all that leads to it
//   kinds                    f64: the rows that ambiguity is judged by

import { appendFileSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import type { OnBytes } from "../common/options.js";
import { cached } from "../files/cache.js";
import { hashJson, shortHash } from "../files/hashing.js";
import { checkUnchanged } from "../files/listing.js";
import { extensionOf } from "../files/unsupported.js";
import { type IndexedWriter, writeIndexed } from "../tokens/indexed-writer.js";
import { type Example, learntSpans } from "./example.js";
import type { Findings, Tally } from "./findings.js";
import type { Label } from "./labels.js";
import { type ExampleFiles, type NumberedRecord, readExampleFiles } from "./reader.js";
import type { ExampleModel, ExampleOptions, RecordSettings } from "./record.js";

/** Raise it whenever the same records would give another entry, or be refused: a change to a layout, a check or a template's rendering. */
const FORMAT_VERSION = 1;
/** A template that has one of these may write the time of day. */
const TIME_DIRECTIVES = [..."HIMSp"].flatMap((letter) => [`%${letter}`, `%-${letter}`]);
const COLUMNS = {
  numbers: Uint32Array,
  examples: Uint32Array,
  replies: Uint32Array,
  keys: Float64Array,
  kinds: Float64Array,
};

export type Column = keyof typeof COLUMNS;

export interface ExampleEntry {
  readonly folder: string;
  /** Of its content. */
  readonly hash: string;
  readonly findings: Findings;
}

export const exampleFrom = (stored: Int32Array): Example => ({
  tokens: stored.map((value) => value >> 1),
  isReply: new Uint8Array(stored).map((value) => value & 1),
});

export function labelFrom(stored: Int32Array): Label | undefined {
  return stored.length > 0 ? JSON.parse(Buffer.from(new Uint16Array(stored).buffer).toString("utf16le")) : undefined;
}

export async function readColumn<Name extends Column>(
  { folder }: ExampleEntry,
  name: Name,
): Promise<InstanceType<(typeof COLUMNS)[Name]>> {
  const [{ buffer, byteOffset, length }, Type] = [await readFile(join(folder, name)), COLUMNS[name]];
  return new Type(buffer, byteOffset, length / Type.BYTES_PER_ELEMENT) as InstanceType<(typeof COLUMNS)[Name]>;
}

function append(
  folder: string,
  tokens: IndexedWriter,
  labels: IndexedWriter,
  records: readonly NumberedRecord[],
): void {
  for (const { examples, label } of records) {
    for (const { tokens: ids, isReply } of examples) {
      tokens.append(ids.map((id, at) => 2 * id + (isReply[at] as number)));
      tokens.endDocument();
    }
    const json = label ? JSON.stringify(label) : "";
    labels.append(new Int32Array(json.length).map((_, at) => json.charCodeAt(at)));
    labels.endDocument();
  }
  const keys = records.map(({ examples }) =>
    examples.flatMap((example) => learntSpans(example).map(({ end }) => shortHash(example.tokens.subarray(0, end)))),
  );
  const columns: Record<Column, number[]> = {
    numbers: records.map(({ number }) => number),
    examples: records.map(({ examples }) => examples.length),
    replies: keys.map(({ length }) => length),
    keys: keys.flat(),
    kinds: records.flatMap(({ kinds }) => kinds?.rows ?? []),
  };
  for (const name of Object.keys(COLUMNS) as Column[])
    if (records.length > 0) appendFileSync(join(folder, name), Buffer.from(new COLUMNS[name](columns[name]).buffer));
}

/** All but the files that decides an entry. Of the run's time it has only what the template can write. */
export function entryKey(model: ExampleModel, settings: RecordSettings, { encoding }: ExampleOptions): string {
  const [{ tokenizer, endTokens }, { now }] = [model, settings];
  const mentions = (text: string): boolean => tokenizer.chats.mentions(text);
  const time = mentions("strftime_now") && (TIME_DIRECTIVES.some(mentions) ? now.toString() : now.toDateString());
  return hashJson([FORMAT_VERSION, tokenizer.serialize(), [...endTokens], { ...settings, now: time }, encoding]);
}

/** Reads the files, unless the cache has their content under the same `key`. */
export async function exampleEntry(
  source: ExampleFiles & { readonly hash: string },
  model: ExampleModel,
  settings: RecordSettings,
  options: ExampleOptions & { readonly cacheDir: string; readonly key: string; readonly onBytes: OnBytes },
): Promise<ExampleEntry> {
  const paths = source.files.map(({ path }) => path);
  const notices: string[] = [];
  const onNotice = (notice: string): void => {
    notices.push(notice);
    options.onNotice?.(notice);
  };
  const key = [options.key, source.hash, source.files.map(({ path, format }) => [format, extensionOf(path)])];
  const { folder, summary, hashes } = await cached(options.cacheDir, "examples", key, async (draft) => {
    // The sizes give the one pair 32 bits for each number, and the other 16.
    const findings = await writeIndexed(join(draft, "tokens"), 2 ** 31, (tokens) =>
      writeIndexed(join(draft, "labels"), 2 ** 8, (labels) =>
        readExampleFiles(source, model, settings, { ...options, onNotice }, (records) =>
          append(draft, tokens, labels, records),
        ),
      ),
    );
    await checkUnchanged(source.files);
    return { findings, notices, paths };
  });

  // The files may have had other names when the entry was made. Of paths that a message holds, the longest is meant.
  const renamed = (message: string): string => {
    const [before] = summary.paths.filter((path) => message.includes(path)).sort((a, b) => b.length - a.length);
    return before ? message.replace(before, () => paths[summary.paths.indexOf(before)] as string) : message;
  };
  for (const notice of summary.notices.slice(notices.length)) options.onNotice?.(renamed(notice));
  const { findings } = summary;
  const [spelling, unprompted, skipped] = [findings.spelling, findings.unprompted, findings.skipped].map(
    ({ count, first }) => ({ count, first: first.map(renamed) }),
  ) as [Tally, Tally, Tally];
  return { folder, hash: hashJson(hashes), findings: { ...findings, spelling, unprompted, skipped } };
}
