// Training text that the model writes itself, which is also what its exits will meet when they decode.

import { randomKey, randomUniform } from "@offramp/kernels";
import { type GenerationOptions, type TextGenerator, UNFILTERED } from "@offramp/text-generation";
import type { Tokenizer } from "@offramp/tokenizer";
import type { Example } from "./frozen-backbone.js";
import type { StateShape } from "./state-file.js";

export interface Writing extends Pick<StateShape, "sequenceLength"> {
  readonly seed: number;
  /** Those that end a request which the model makes up. */
  readonly endTokens?: Iterable<number>;
  /** For a chat template that writes the date. */
  readonly now?: Date;
  readonly signal: AbortSignal | undefined;
}

/** Greedy text is rare because it soon loops, and then teaches little. */
export const TEMPERATURES: readonly number[] = [0, 0.6, 0.7, 0.7, 0.8, 0.8, 0.9, 1];
export const LONGEST_OPENING = 32;
/** How a user's turn starts. The model finishes it. */
const REQUESTS: readonly string[] = [
  ...["What is", "What are", "Why do", "Why is", "How do I", "How does", "How many", "Who was", "When did", "Which"],
  ...["Can you", "Explain", "Describe", "Compare", "List", "Suggest", "Summarize", "Rewrite", "Tell me", "Give me"],
  ...["Write a", "Write a short story", "Write a Python function", "Write an email", "I need", "I'm", "My", "If"],
];

/** All that the chat template writes before the words of a first user's turn. */
export function userTurnStart(tokenizer: Tokenizer, now: Date | undefined): number[] {
  const [one = [], other = []] = ["A", "7"].map((content) =>
    tokenizer.encodeChat([{ role: "user", content }], { now }),
  );
  return one.slice(
    0,
    one.findIndex((id, at) => id !== other[at]),
  );
}

/** The random choices of one text. Each depends only on the seed, the text's number and its purpose. */
interface Improvisation {
  pick<Choice>(purpose: string, choices: readonly Choice[]): Choice;
  sampling(purpose: string, temperature: number): GenerationOptions;
  /** A request that the model makes up, through its chat template, or without one the start of a document. */
  prompt(): Promise<number[]>;
}

export function improvise(
  writer: TextGenerator,
  tokenizer: Tokenizer,
  index: number,
  { sequenceLength, seed, endTokens = [], now, signal }: Writing,
): Improvisation {
  const draw = (purpose: string, choices: number): number =>
    Math.floor(choices * randomUniform(randomKey(seed, "own text", purpose), index, 0));
  const pick: Improvisation["pick"] = (purpose, choices) => choices[draw(purpose, choices.length)] as never;
  const longestPrompt = Math.ceil(sequenceLength / 2);
  // A run writes its text again when it resumes, so neither the noise nor any setting is left to the generator.
  const sampling = (purpose: string, temperature: number): GenerationOptions => ({
    ...{ ...UNFILTERED, stop: [], temperature, ignoreEos: true, signal },
    noiseKey: randomKey(draw(purpose, 2 ** 32), "sampling"),
  });
  const opening = sampling("opening", 1);

  async function chatPrompt(): Promise<number[]> {
    const request = pick("request", REQUESTS);
    const start = [...userTurnStart(tokenizer, now), ...tokenizer.encodeDocument(request)].slice(-longestPrompt);
    const { text } = await writer.generate(start, {
      ...opening,
      maxTokens: 2 * LONGEST_OPENING,
      stop: ["\n"],
      stopTokenIds: [...endTokens],
    });
    return tokenizer.encodeChat([{ role: "user", content: request + text }], { now });
  }

  async function plainPrompt(): Promise<number[]> {
    const maxTokens = 1 + draw("length", LONGEST_OPENING);
    const { text, tokens } = await writer.generate("", { ...opening, maxTokens });
    const encoded = tokenizer.encode(text);
    return encoded.length > 0 ? encoded : tokens.map(({ id }) => id);
  }

  const whole = tokenizer.hasChatTemplate ? chatPrompt : plainPrompt;
  return { pick, sampling, prompt: async () => (await whole()).slice(-longestPrompt) };
}

/** Example number `index` of a seed: a prompt that the model makes up, and then its reply. */
export async function writeExample(
  writer: TextGenerator,
  tokenizer: Tokenizer,
  index: number,
  { depths, ...writing }: Writing & StateShape,
): Promise<Example> {
  const { pick, sampling, prompt: makeUp } = improvise(writer, tokenizer, index, writing);
  const prompt = await makeUp();
  const { tokens, states } = await writer.generate(prompt, {
    ...sampling("reply", pick("temperature", TEMPERATURES)),
    maxTokens: writing.sequenceLength + 1 - prompt.length,
    stateDepths: [...depths],
  });
  if (!states) throw new Error("the generator did not return the states that it was asked for");
  return { tokens: Int32Array.from([...prompt, ...tokens.map(({ id }) => id)]), promptLength: prompt.length, states };
}
