import { totalLength } from "../tokens/spans.js";
import { documentTokenizer, type TokenizingOptions } from "../tokens/special-tokens.js";
import type { Encoder } from "./encoding-pool.js";

/** The tokens of several texts, in two arrays, which pass between threads far faster than one for each. */
export interface Encoded {
  /** End to end. */
  readonly ids: Int32Array;
  /** [texts]: where each one's ids end. */
  readonly ends: Int32Array;
}

export function textEncoder<Job extends readonly { readonly text: string }[]>(
  options: TokenizingOptions,
): Encoder<Job, string[], Encoded> {
  const tokenizer = documentTokenizer(options);
  const inputOf = (job: Job): string[] => job.map(({ text }) => text);
  return {
    worker: "corpus/encoding-worker.js",
    workerData: () => ({ tokenizer: options.tokenizer.serialize(), specialTokens: options.specialTokens }),
    inputOf,
    costOf: (job) => totalLength(inputOf(job)),
    encode(texts: string[]): Encoded {
      const encoded = texts.map((text) => tokenizer.encodeDocument(text));
      const ids = new Int32Array(totalLength(encoded));
      let end = 0;
      const ends = Int32Array.from(encoded, (tokens) => {
        ids.set(tokens, end);
        end += tokens.length;
        return end;
      });
      return { ids, ends };
    },
  };
}
