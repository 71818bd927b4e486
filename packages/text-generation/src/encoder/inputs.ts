import { formatCount, InputError } from "@offramp/base";
import type { PooledText } from "@offramp/early-exit";
import type { LoadedEncoder } from "@offramp/models";

/** A text, a pair of texts, or the very ids that the model is to read. */
export type EncoderInput = string | { readonly first: string; readonly second: string } | readonly number[];

export interface InputSettings {
  readonly truncate: boolean;
  readonly promptName?: string | undefined;
  /** Of the second text of each pair. */
  readonly maxDocumentTokens?: number | undefined;
  /** Of all the inputs together. */
  readonly mostTokens?: number | undefined;
  /** What a refusal calls each input. Default: the `noun` and its index. */
  readonly names?: readonly string[] | undefined;
  readonly noun: string;
}

export interface EncodedInputs {
  readonly texts: PooledText[];
  readonly tokens: number;
  /** The indices of those that were cut. */
  readonly truncated: number[];
}

interface Start {
  readonly ids: number[];
  readonly hasMore?: boolean | undefined;
}

/** How many tokens of each text of a pair are kept in `room`, by transformers' strategy `longest_first`. */
function shareOut(first: number, second: number, room: number): [number, number] {
  if (first + second <= room) return [first, second];
  const shorter = Math.min(first, second, Math.floor(room / 2));
  return first > second ? [room - shorter, shorter] : [shorter, room - shorter];
}

/** In characters. So few take little time to encode, and a refusal can then give their tokens. */
const PIECE = 40_000;

/** A text's ids, but only until there are more than `most`. Encoding all of a huge one would hold up every other call. */
function encodeStart(tokenizer: LoadedEncoder["tokenizer"], text: string, most: number): Start {
  if (text.length <= PIECE) return { ids: tokenizer.encodeDocument(text) };
  const pieces = tokenizer.documentEncoder();
  let ids: number[] = [];
  for (let at = 0; at < text.length; at += PIECE) {
    ids = ids.concat(pieces.push(text.slice(at, at + PIECE)));
    if (ids.length > most) return { ids, hasMore: true };
  }
  return { ids: ids.concat(pieces.flush()) };
}

function promptOf({ prompts, defaultPromptName }: LoadedEncoder, name: string | undefined = defaultPromptName): string {
  if (name === undefined) return "";
  if (Object.hasOwn(prompts, name)) return prompts[name] as string;
  const names = Object.keys(prompts).join(", ");
  const remedy = names
    ? `Use one of: ${names}`
    : "Leave it out, and start the text with any words that the model expects";
  throw new InputError(`The model has no prompt named ${JSON.stringify(name)}. ${remedy}.`, { key: "promptName" });
}

/** Checks and tokenizes every input. A special token's spelling in one of them stays text. */
export function encodeInputs(
  encoder: LoadedEncoder,
  inputs: readonly EncoderInput[],
  { truncate, promptName, maxDocumentTokens, mostTokens = Number.POSITIVE_INFINITY, names, noun }: InputSettings,
): EncodedInputs {
  const { tokenizer, contextLength, lowerCase, truncationSide, takesTypeIds } = encoder;
  const { before, after } = tokenizer.frame;
  const pairFrame = tokenizer.framePair([], []).ids.length;
  const cased = (text: string): string => (lowerCase ? text.toLowerCase() : text);
  const prompt = cased(promptOf(encoder, promptName));
  const promptIds = tokenizer.encode(prompt, { addSpecialTokens: false });
  const needed = truncate && truncationSide === "left" ? Number.POSITIVE_INFINITY : contextLength;
  const withPrompt = (text: string): Start =>
    tokenizer.specialTokenIn(prompt)
      ? { ids: promptIds.concat(tokenizer.encodeContinuation(cased(text))) }
      : encodeStart(tokenizer, prompt + cased(text), needed);
  const kept = (ids: readonly number[], most: number): readonly number[] =>
    truncationSide === "left" ? ids.slice(Math.max(0, ids.length - most)) : ids.slice(0, Math.max(0, most));
  const nameOf = (index: number): string => names?.[index] ?? `${noun} ${index}`;
  /** A reranker's query is the same in every pair. */
  let opening: (Start & { text: string }) | undefined;

  /** `whole` counts the tokens that it would have if it were not cut to the context: with `hasMore`, only some. */
  function encode(
    input: EncoderInput,
    index: number,
  ): PooledText & Pick<Start, "hasMore"> & { whole: number; isShortened?: boolean } {
    if (typeof input === "string") {
      const { ids: own, hasMore } = withPrompt(input);
      const framing = before.length + after.length;
      const ids = before.concat(kept(own, contextLength - framing), after);
      const unpooled = prompt && !encoder.poolsPrompt ? before.length + promptIds.length : 0;
      return { ids, unpooled: Math.min(unpooled, ids.length - 1), whole: own.length + framing, hasMore };
    }
    if ("first" in input) {
      if (opening?.text !== input.first) opening = { text: input.first, ...withPrompt(input.first) };
      const { ids: all, hasMore } = encodeStart(tokenizer, cased(input.second), needed);
      const [first, second] = [opening.ids, all.slice(0, maxDocumentTokens)];
      const lengths = shareOut(first.length, second.length, contextLength - pairFrame);
      const { ids, typeIds } = tokenizer.framePair(kept(first, lengths[0]), kept(second, lengths[1]));
      const whole = first.length + second.length + pairFrame;
      return {
        ids,
        typeIds: takesTypeIds ? typeIds : undefined,
        unpooled: 0,
        firstEnd: before.length + lengths[0],
        whole,
        hasMore: opening.hasMore || (hasMore && second.length === all.length),
        isShortened: second.length < all.length,
      };
    }
    if (promptName !== undefined)
      throw new InputError("Token ids are read as they are. Give text, or leave out `promptName`.");
    if (input.some((id) => id >= tokenizer.vocabSize)) {
      throw new InputError(
        `${nameOf(index)} has an id beyond the model's ${formatCount(tokenizer.vocabSize)} tokens, so it is from ` +
          "another tokenizer. Give text.",
      );
    }
    // The model was trained to find its closing tokens at the end.
    const closing = after.every((id, at) => id === input.at(at - after.length)) ? after : [];
    const ids = input.length > contextLength ? [...input.slice(0, contextLength - closing.length), ...closing] : input;
    return { ids, unpooled: 0, whole: input.length };
  }

  const truncated: number[] = [];
  let tokens = 0;
  const texts = inputs.map((input, index) => {
    const { whole, hasMore, isShortened, ...text } = encode(input, index);
    if (text.ids.length === 0) throw new InputError(`${nameOf(index)} has no tokens. Leave it out.`);
    if (whole > contextLength && (!truncate || text.ids.length > contextLength)) {
      const counted = `${hasMore ? "at least " : ""}${formatCount(whole)} tokens${noun === "Document" ? " with the query" : ""}`;
      throw new InputError(
        `${nameOf(index)} has ${counted}, but the model reads at most ${formatCount(contextLength)}. Shorten or ` +
          "split it, or ask for it to be cut with `truncate`.",
        { fault: "prompt-too-long" },
      );
    }
    if (whole > contextLength || isShortened) truncated.push(index);
    tokens += text.ids.length;
    if (tokens > mostTokens)
      throw new InputError(`The inputs have more than ${formatCount(mostTokens)} tokens in all. Split them up.`);
    return text;
  });
  return { texts, tokens, truncated };
}
