import Ajv from "ajv/dist/2020.js";
import addFormats from "ajv-formats";
import { compileFormat } from "../src/grammar/compile.js";
import { Terms } from "../src/grammar/terms.js";

const ajv = addFormats(
  new Ajv({ strict: false, ownProperties: true, validateSchema: false, logger: false, code: { optimize: false } }),
);
export const validatorOf = (schema) => ajv.compile(schema);

/** A value in the layout of replies. */
export const spell = (value) => JSON.stringify(value, null, 1).replace(/,\n */g, ", ").replace(/\n */g, "");

/** A schema's term, byte by byte. */
export function matcherOf(schema) {
  const terms = new Terms();
  const work = compileFormat(terms, { schema }, 0, []);
  let step = work.next();
  while (!step.done) step = work.next();
  const { start } = step.value;
  let seed = 1;
  const below = (count) => {
    seed = (seed * 48271) % 2147483647;
    return seed % count;
  };
  return {
    takes: (text) =>
      Buffer.from(text).reduce((state, byte) => state && terms.step(state, byte), start)?.mayEnd === true,
    /** Some of the texts that it matches, at random. It throws at a dead end. */
    samples: (count) =>
      Array.from({ length: count }).flatMap(() => {
        const bytes = [];
        for (let state = start; bytes.length < 400; state = terms.step(state, bytes.at(-1))) {
          const ranges = terms.symbolsAfter(state);
          if (state.mayEnd && (ranges.length === 0 || below(8) === 0))
            return new TextDecoder("utf-8", { fatal: true }).decode(Uint8Array.from(bytes));
          const [first, last] = ranges[below(ranges.length)];
          bytes.push(first + below(last - first + 1));
        }
        return [];
      }),
  };
}
