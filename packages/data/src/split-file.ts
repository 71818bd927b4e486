// A saved split: for each corpus, the hash of its tokens and the spans of them that are held out.
import { existsSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { dirname } from "node:path";
import { InputError, makeFolder } from "@offramp/base";
import { DraftFile } from "./draft-file.js";
import { explainFileError, unreadable } from "./errors.js";
import { type HeldOut, spansOutside } from "./split.js";
import type { Span } from "./token-stream.js";

const FORMAT_VERSION = 1;
const START_AGAIN = "Name another `splitFile` to make a new split.";

export interface CorpusIdentity {
  readonly name: string;
  readonly hash: string;
  readonly tokens: number;
}

export type CorpusSplit = CorpusIdentity & HeldOut;

export async function writeSplitFile(path: string, corpora: readonly CorpusSplit[]): Promise<void> {
  let draft: DraftFile | undefined;
  try {
    await makeFolder(dirname(path));
    draft = new DraftFile(path);
    draft.appendBytes(Buffer.from(`${JSON.stringify({ formatVersion: FORMAT_VERSION, corpora }, null, 2)}\n`));
    draft.finish();
    draft.publish();
    await DraftFile.removeOthers(path);
  } catch (error) {
    // Another run has saved its split in the meantime, and deleted this draft.
    if ((error as NodeJS.ErrnoException).code === "ENOENT" && existsSync(path)) return;
    throw explainFileError(error, `${path} cannot be written`, "Choose another place with `splitFile`.");
  } finally {
    draft?.discard();
  }
}

/** The saved split of each of `corpora`, in their order. It refuses a file that was made for other tokens. */
export async function readSplitFile(path: string, corpora: readonly CorpusIdentity[]): Promise<CorpusSplit[]> {
  const text = await readFile(path).catch((error) => {
    throw unreadable(error, path);
  });
  const { formatVersion, saved } = parseSplits(new TextDecoder().decode(text));
  if (Number.isSafeInteger(formatVersion) && (formatVersion as number) > FORMAT_VERSION) {
    throw new InputError(
      `${path} has format version ${formatVersion}, and this Offramp reads up to version ${FORMAT_VERSION}. Upgrade Offramp.`,
    );
  }
  if (!saved) throw new InputError(`${path} is not a split file, or is damaged. ${START_AGAIN}`);
  return corpora.map((corpus) => {
    const split = saved.find(({ hash, tokens }) => hash === corpus.hash && tokens === corpus.tokens);
    // A run's hash covers the spans as JSON, so the order of their keys must not depend on the file's.
    const spans = (part: readonly Span[]): Span[] => part.map(({ start, length }) => ({ start, length }));
    if (split) return { ...corpus, validation: spans(split.validation), test: spans(split.test) };
    throw new InputError(
      `${path} splits other tokens than those of ${corpus.name}: it was made for ` +
        `${saved.map(({ name }) => name).join(", ")}. Give the same data and tokenizer. Or: ${START_AGAIN}`,
    );
  });
}

function parseSplits(text: string): { formatVersion?: unknown; saved?: CorpusSplit[] | undefined } {
  const isSpan = ({ start, length }: Span): boolean =>
    Number.isInteger(start) && Number.isInteger(length) && length > 0;
  const isSound = ({ name, tokens, validation, test }: CorpusSplit): boolean =>
    typeof name === "string" &&
    [validation, test].every(Array.isArray) &&
    [...validation, ...test].every(isSpan) &&
    spansOutside(tokens, [...validation, ...test]).every(({ length }) => length >= 0);
  try {
    const { formatVersion, corpora } = JSON.parse(text) as { formatVersion: unknown; corpora: CorpusSplit[] };
    return { formatVersion, saved: formatVersion === FORMAT_VERSION && corpora.every(isSound) ? corpora : undefined };
  } catch {
    return {};
  }
}
