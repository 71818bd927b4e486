import { mkdir } from "node:fs/promises";
import { dirname } from "node:path";
import { type DocumentEncoder, InputError, type Tokenizer } from "@offramp/tokenizer";
import { type Piece, readDocuments } from "./documents.js";
import { explainFileError } from "./errors.js";
import { IndexedWriter } from "./indexed-writer.js";
import { type OnBytes, trackPhase } from "./progress.js";
import { findSource, type Source, type SourceOptions } from "./source.js";

export interface DatasetCounts {
  readonly documents: number;
  /** With each document's end-of-text token. */
  readonly tokens: number;
  /** Empty records and files, and the entries of folders that were left out. */
  readonly skipped: number;
  /** The documents' length in UTF-8. */
  readonly bytes: number;
}

/** Writes Megatron's PREFIX.bin and PREFIX.idx. If it fails, earlier files of those names are left as they were. */
export async function prepareDataset(
  options: SourceOptions & { readonly tokenizer: Tokenizer; readonly prefix: string },
): Promise<DatasetCounts> {
  const { tokenizer, prefix, onProgress } = options;
  if (/(^|[\\/])\.{0,2}$/.test(prefix)) {
    throw new InputError(`--out "${prefix}" names a folder. Add the start of the files' names, as in data/corpus.`);
  }
  const source = await findSource(options);
  try {
    await mkdir(dirname(prefix), { recursive: true });
    const counts = await writeDataset(source, tokenizer, prefix, trackPhase("tokenizing", source.files, onProgress));
    return { ...counts, skipped: counts.skipped + source.ignored };
  } catch (error) {
    throw explainFileError(error, `${prefix}.bin and .idx cannot be written`, "Choose another place with --out.");
  }
}

/** The counts depend on the files' content alone: `skipped` leaves out `source.ignored`. */
export async function writeDataset(
  source: Source,
  tokenizer: Tokenizer,
  prefix: string,
  onBytes: OnBytes,
): Promise<DatasetCounts> {
  const { endOfTextId } = tokenizer;
  if (endOfTextId === undefined) {
    throw new InputError(
      "The tokenizer has no end-of-text token to put between documents. Set eos_token in its tokenizer_config.json.",
    );
  }
  const counts = { documents: 0, tokens: 0, skipped: 0, bytes: 0 };
  const encoder = tokenizer.documentEncoder();
  const writer = new IndexedWriter(prefix, tokenizer.vocabSize);
  const append = (ids: readonly number[]): void => {
    writer.append(ids);
    counts.tokens += ids.length;
  };
  try {
    for (const { path } of source.files) {
      for await (const piece of readDocuments(path, source.textField, onBytes)) {
        if (piece.text === "") {
          counts.skipped++;
          continue;
        }
        counts.bytes += Buffer.byteLength(piece.text);
        append(encodePiece(encoder, piece, path));
        if (!piece.endsDocument) continue;
        append(encoder.flush());
        append([endOfTextId]);
        writer.endDocument();
        counts.documents++;
      }
    }
    writer.commit();
  } finally {
    writer.discard();
  }
  return counts;
}

function encodePiece(encoder: DocumentEncoder, { text, line }: Piece, path: string): number[] {
  try {
    return encoder.push(text);
  } catch (cause) {
    if (!(cause instanceof InputError)) throw cause;
    throw new InputError(`${path}${line === undefined ? "" : `, line ${line}`}: ${cause.message}`, { cause });
  }
}
