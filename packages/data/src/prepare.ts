import { dirname } from "node:path";
import { InputError, type Tokenizer } from "@offramp/tokenizer/internal";
import { DraftFile } from "./draft-file.js";
import { explainFileError } from "./errors.js";
import { copyIndexedInput } from "./indexed-input.js";
import { IndexedWriter } from "./indexed-writer.js";
import { makeFolder } from "./make-folder.js";
import { type OnBytes, trackPhase } from "./progress.js";
import { findSource, runsOf, type Source, type SourceOptions } from "./source.js";
import { type DatasetCounts, type Tally, type TokenizingOptions, tokenizeFiles } from "./tokenize.js";

/** Writes Megatron's PREFIX.bin and PREFIX.idx. If it fails, earlier files of those names are left as they were. */
export async function prepareDataset(
  options: SourceOptions & { readonly tokenizer: Tokenizer; readonly prefix: string },
): Promise<DatasetCounts> {
  const { prefix, onProgress } = options;
  if (/(^|[\\/])\.{0,2}$/.test(prefix)) {
    throw new InputError(`--out "${prefix}" names a folder. Add the start of the files' names, as in data/corpus.`);
  }
  const { files, ignored } = await findSource(options, [`${prefix}.bin`, `${prefix}.idx`]);
  try {
    await makeFolder(dirname(prefix));
    for (const suffix of [".bin", ".idx"]) await DraftFile.removeOthers(prefix + suffix);
    const counts = await writeDataset(files, prefix, options, trackPhase("tokenizing", files, onProgress));
    return { ...counts, skipped: counts.skipped + ignored };
  } catch (error) {
    throw explainFileError(error, `${prefix}.bin and .idx cannot be written`, "Choose another place with --out.");
  }
}

/** The counts depend on the files' content alone: `skipped` leaves out what listing them ignored. */
export async function writeDataset(
  files: Source["files"],
  prefix: string,
  options: TokenizingOptions,
  onBytes: OnBytes,
): Promise<DatasetCounts> {
  const total: Tally = { documents: 0, tokens: 0, skipped: 0, bytes: 0 };
  const writer = new IndexedWriter(prefix, options.tokenizer.vocabSize);
  try {
    for (const run of runsOf(files)) {
      const counts = Array.isArray(run)
        ? await tokenizeFiles(run, writer, options, onBytes)
        : await copyIndexedInput(run.path, options.tokenizer, writer);
      for (const key of Object.keys(total) as (keyof Tally)[]) total[key] += counts[key];
    }
    writer.commit();
  } finally {
    writer.discard();
  }
  return total;
}
