// Indexed datasets that the user brings. They may be far too large to read through before a run starts.
import { setImmediate } from "node:timers/promises";
import { InputError } from "@offramp/base";
import type { Tokenizer } from "@offramp/tokenizer";
import { documentLengths, openIndexed, probeHash } from "./indexed-reader.js";
import type { IndexedWriter } from "./indexed-writer.js";
import { prefixOf, readPairRecord } from "./pair-record.js";
import { boundaryIds } from "./special-tokens.js";
import { textBytes } from "./text-bytes.js";
import type { TokenStream } from "./token-stream.js";
import type { DatasetCounts } from "./tokenize.js";

const TOKENS_A_COPY = 1 << 20;

/** `path` is that of PREFIX.bin. */
export function openIndexedInput(
  path: string,
  tokenizer: Tokenizer,
): { stream: TokenStream; documents: number; hash: string } {
  const prefix = prefixOf(path);
  if ((readPairRecord(prefix)?.tokenizer ?? tokenizer.hash) !== tokenizer.hash) {
    throw new InputError(
      `${path} was prepared with another tokenizer, so its ids would mean other text. Use that tokenizer, or ` +
        "prepare the text again with this one.",
    );
  }
  const hash = probeHash(prefix, tokenizer.hash, tokenizer.vocabSize);
  const stream = openIndexed(prefix, tokenizer.vocabSize);
  return { stream, documents: stream.documents, hash };
}

/** Appends every document to `writer` as it is, and counts the empty ones as skipped. */
export async function copyIndexedInput(
  path: string,
  tokenizer: Tokenizer,
  writer: IndexedWriter,
): Promise<DatasetCounts> {
  const { stream } = openIndexedInput(path, tokenizer);
  try {
    let [documents, skipped, tokens, sinceTurn] = [0, 0, 0, 0];
    for (const length of documentLengths(prefixOf(path))) {
      for (const end = tokens + length; tokens < end; ) {
        const count = Math.min(end - tokens, TOKENS_A_COPY);
        writer.append(stream.read(tokens, count));
        tokens += count;
        sinceTurn += count;
        if (sinceTurn >= TOKENS_A_COPY) sinceTurn = await setImmediate(0);
      }
      if (length === 0) skipped++;
      else {
        writer.endDocument();
        documents++;
      }
    }
    return { documents, tokens, skipped, bytes: textBytes(stream, tokenizer, boundaryIds(tokenizer)) };
  } finally {
    stream.close();
  }
}
