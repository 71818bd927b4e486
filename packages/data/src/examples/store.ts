// All the records of a run's data, numbered together. Their tokens and labels stay in the cache.

import { join } from "node:path";
import { inTurn, type ReadOptions, trackPhase } from "../common/options.js";
import { closingOnError } from "../corpus/dataset.js";
import { nameOf } from "../corpus/source.js";
import type { CorpusIdentity } from "../corpus/split-file.js";
import { cached } from "../files/cache.js";
import type { Role } from "../files/dataset-folder.js";
import { hashJson } from "../files/hashing.js";
import type { Part } from "../files/split-listing.js";
import { HashList } from "../tokens/fingerprints.js";
import { documentLengths, openIndexed } from "../tokens/indexed-reader.js";
import { concatenate, type TokenStream } from "../tokens/stream.js";
import { type ExampleEntry, entryKey, exampleEntry, exampleFrom, labelFrom, readColumn } from "./cache-entry.js";
import type { Encoding } from "./encode.js";
import { judge } from "./findings.js";
import { indicesBelow, joined, startsOf } from "./indices.js";
import type { Label } from "./labels.js";
import { type ExampleList, listOf } from "./list.js";
import { exampleFiles, hashOfFiles } from "./reader.js";
import { type ExampleModel, type ExampleOptions, recordSettings } from "./record.js";

/** Some records of a store, by their places in it. A record's examples stay on one side of a split. */
export type Records = Uint32Array;

export interface StoreOptions extends ExampleOptions, Pick<Encoding, "longest">, Pick<ReadOptions, "onProgress"> {
  readonly cacheDir: string;
}

export interface StoredPart {
  readonly role: Role;
  readonly identity: CorpusIdentity;
  readonly records: Records;
}

export interface ExampleStore {
  /** Those to train on come first. */
  readonly parts: readonly StoredPart[];
  readonly skipped: number;
  /** [records]: each one's number in the files of its part. */
  readonly numbers: Uint32Array;
  /** Keys are below this. */
  readonly keyCount: number;
  /** One for each reply, with all that leads to it. A longer conversation may hold the whole of another. */
  keysOf(record: number): Uint32Array;
  lastKeyOf(record: number): number;
  examplesOf(records: Records): ExampleList;
  labelOf(record: number): Label | undefined;
  /** Caches a result that takes a pass over the records. `key` has all that decides it, besides them. */
  remember<Json>(key: unknown, work: () => Promise<Json>): Promise<Json>;
  close(): void;
}

const ROLES: readonly Role[] = ["train", "validation", "test"];

/** The documents of each entry's pair of this name, numbered together. */
function openDocuments(
  entries: readonly ExampleEntry[],
  name: string,
  opened: TokenStream[],
): { lengthOf(document: number): number; read(document: number): Int32Array } {
  const prefixes = entries.map(({ folder }) => join(folder, name));
  let count = 0;
  const streams = prefixes.map((prefix) => {
    const stream = openIndexed(prefix, Number.POSITIVE_INFINITY);
    opened.push(stream);
    count += stream.documents;
    return stream;
  });
  function* lengths(): Generator<number> {
    for (const prefix of prefixes) yield* documentLengths(prefix);
  }
  const [all, starts] = [concatenate(streams), startsOf(count, lengths())];
  const lengthOf = (document: number): number => (starts[document + 1] as number) - (starts[document] as number);
  return { lengthOf, read: (document) => all.read(starts[document] as number, lengthOf(document)) };
}

/** The same small number for equal hashes. */
function ranksOf(parts: readonly Float64Array[]): Uint32Array {
  const [list, hashes] = [new HashList(parts), joined<Float64Array>(Float64Array, parts)];
  return new Uint32Array(list.length).map((_, at) => list.indexOf(hashes[at] as number));
}

/** Each part is cached by itself, so that a run with one more reads only that. */
export async function openStore(
  model: ExampleModel,
  listed: readonly Part[],
  options: StoreOptions,
): Promise<ExampleStore> {
  const settings = recordSettings(model, options);
  const inOrder = ROLES.flatMap((role) => listed.filter((part) => part.role === role));
  const found = await inTurn(inOrder, async (part) => ({ ...(await exampleFiles(part, options)), role: part.role }));
  const files = found.flatMap((part) => part.files);
  const onHashed = trackPhase("hashing", files, options);
  const sources = await inTurn(found, async (part) => ({ ...part, hash: await hashOfFiles(part, onHashed) }));
  const reading = { key: entryKey(model, settings, options), onBytes: trackPhase("tokenizing", files, options) };
  const entries = await inTurn(sources, (source) => exampleEntry(source, model, settings, { ...options, ...reading }));

  const hashes = (name: "keys" | "kinds"): Promise<Float64Array[]> => inTurn(entries, (one) => readColumn(one, name));
  const counts = async (name: "numbers" | "examples" | "replies"): Promise<Uint32Array> =>
    joined<Uint32Array>(Uint32Array, await inTurn(entries, (one) => readColumn(one, name)));
  const findings = entries.map((entry) => entry.findings);
  const skipped = judge(findings, joined<Float64Array>(Float64Array, await hashes("kinds")), options);
  const [numbers, keys] = [await counts("numbers"), ranksOf(await hashes("keys"))];
  const firstKeys = startsOf(numbers.length, await counts("replies"));
  const firstExamples = startsOf(numbers.length, await counts("examples"));
  const exampleCount = (record: number): number =>
    (firstExamples[record + 1] as number) - (firstExamples[record] as number);

  const all = indicesBelow(numbers.length);
  let done = 0;
  const parts = sources.map((source, at): StoredPart => {
    const { records, parsed } = (entries[at] as ExampleEntry).findings;
    done += records;
    const identity = { name: nameOf(source), hash: source.hash, records: parsed };
    return { role: source.role, identity, records: all.subarray(done - records, done) };
  });
  const hash = hashJson([reading.key, entries.map((entry) => entry.hash)]);
  return closingOnError(async (opened) => {
    const [tokens, labels] = [openDocuments(entries, "tokens", opened), openDocuments(entries, "labels", opened)];
    return {
      ...{ parts, skipped, numbers, keyCount: keys.length, close: concatenate(opened).close },
      keysOf: (record) => keys.subarray(firstKeys[record], firstKeys[record + 1]),
      lastKeyOf: (record) => keys[(firstKeys[record + 1] as number) - 1] as number,
      labelOf: (record) => labelFrom(labels.read(record)),
      remember: async (key, work) => (await cached(options.cacheDir, "examples", [hash, key], work)).summary,
      examplesOf(records: Records): ExampleList {
        const indices = new Uint32Array(records.reduce((sum, record) => sum + exampleCount(record), 0));
        let count = 0;
        for (const record of records)
          for (let at = 0; at < exampleCount(record); at++) indices[count++] = (firstExamples[record] as number) + at;
        return listOf(indices.map(tokens.lengthOf), (at) => exampleFrom(tokens.read(indices[at] as number)));
      },
    };
  });
}
