import { existsSync } from "node:fs";
import { dirname } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { InputError, makeFolder } from "@offramp/base";
import type { Tokenizer } from "@offramp/tokenizer";
import { DraftFile } from "./draft-file.js";
import { explainFileError } from "./errors.js";
import { hashJson } from "./hashing.js";
import { copyIndexedInput } from "./indexed-input.js";
import { IndexedWriter } from "./indexed-writer.js";
import { identityOf, readPairRecord, type SourceIdentity, writePairRecord } from "./pair-record.js";
import { type OnBytes, trackPhase } from "./progress.js";
import { findSource, readingKey, runsOf, type Source, type SourceOptions } from "./source.js";
import { speltNotice } from "./special-tokens.js";
import { listTraining } from "./split-listing.js";
import { type DatasetCounts, type Tally, type TokenizingOptions, tokenizeFiles } from "./tokenize.js";

/**
 * Writes Megatron's PREFIX.bin and PREFIX.idx, and PREFIX.idx.json, which records the tokenizer and the sources. It
 * replaces only a pair that it made from the same data, since a run may depend on any other.
 */
export async function prepareDataset(
  options: SourceOptions & { readonly tokenizer: Tokenizer; readonly prefix: string },
): Promise<DatasetCounts> {
  const { prefix, tokenizer, onProgress, onNotice } = options;
  if (/(^|[\\/])\.{0,2}$/.test(prefix)) {
    throw new InputError(`\`out\` "${prefix}" names a folder. Add the start of the files' names, as in data/corpus.`);
  }
  const outputs = [`${prefix}.bin`, `${prefix}.idx`, `${prefix}.idx.json`];
  const [taken, index] = outputs.slice(0, 2).filter((path) => existsSync(path));
  const earlier = index === undefined ? undefined : readPairRecord(prefix);
  const refusal = new InputError(
    `${taken} exists, and was not made from this data and tokenizer. Choose another \`out\` or, if nothing needs it, ` +
      `delete ${prefix}.bin and ${prefix}.idx.`,
  );
  if (taken && !earlier) throw refusal;

  const { files, ignored } = await findSource(options, await listTraining(options, outputs));
  if (files.some(({ isIndexed }) => isIndexed) && files.some(({ isIndexed }) => !isIndexed)) {
    onNotice?.(
      "The data holds both text and token pairs. Both are merged, so check that one was not made from the other.",
    );
  }
  const sources: SourceIdentity[] = [];
  const onHashed = trackPhase("hashing", files, onProgress);
  for (const file of files) sources.push(await identityOf(file, onHashed));
  const reading = hashJson(
    readingKey(
      files.filter((file) => !file.isIndexed),
      options,
    ),
  );
  const record = { tokenizer: tokenizer.hash, sources, reading };
  if (
    earlier &&
    !isDeepStrictEqual(record, { tokenizer: earlier.tokenizer, sources: earlier.sources, reading: earlier.reading })
  )
    throw refusal;
  try {
    await makeFolder(dirname(prefix));
    for (const path of outputs) await DraftFile.removeOthers(path);
    const { spelt, ...counts } = await writeDataset(
      files,
      prefix,
      options,
      trackPhase("tokenizing", files, onProgress),
    );
    writePairRecord(prefix, record);
    if (spelt > 0) onNotice?.(speltNotice(spelt));
    return { ...counts, skipped: counts.skipped + ignored };
  } catch (error) {
    throw explainFileError(error, `${prefix}.bin and .idx cannot be written`, "Choose another place with `out`.");
  }
}

/** The counts depend on the files' content alone: `skipped` leaves out what listing them ignored. */
export async function writeDataset(
  files: Source["files"],
  prefix: string,
  options: TokenizingOptions,
  onBytes: OnBytes,
): Promise<Tally> {
  const total: Tally = { documents: 0, tokens: 0, skipped: 0, bytes: 0, spelt: 0 };
  const writer = new IndexedWriter(prefix, options.tokenizer.vocabSize);
  try {
    for (const run of runsOf(files)) {
      const counts = Array.isArray(run)
        ? await tokenizeFiles(run, writer, options, onBytes)
        : { ...(await copyIndexedInput(run.path, options.tokenizer, writer)), spelt: 0 };
      for (const key of Object.keys(total) as (keyof Tally)[]) total[key] += counts[key];
    }
    writer.commit();
  } finally {
    writer.discard();
  }
  return total;
}
