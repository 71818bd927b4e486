// Training text that the model writes itself, which is also what its exits will meet when they decode.

import { randomKey, randomUniform } from "@offramp/kernels";
import { type GenerationOptions, type TextGenerator, UNFILTERED } from "@offramp/text-generation";
import type { Tokenizer } from "@offramp/tokenizer";
import type { Example } from "./frozen-backbone.js";
import type { StateShape } from "./state-file.js";

interface Writing extends StateShape {
  readonly seed: number;
  /** Those that end a request which the model makes up. */
  readonly endTokens?: Iterable<number>;
  /** For a chat template that writes the date. */
  readonly now?: Date;
  readonly signal: AbortSignal | undefined;
}

/** Greedy text is rare because it soon loops, and then teaches little. */
const TEMPERATURES: readonly number[] = [0, 0.6, 0.7, 0.7, 0.8, 0.8, 0.9, 1];
const LONGEST_OPENING = 32;
/** How a user's turn starts. The model finishes it. */
const REQUESTS: readonly string[] = [
  ...["What is", "What are", "Why do", "Why is", "How do I", "How does", "How many", "Who was", "When did", "Which"],
  ...["Can you", "Explain", "Describe", "Compare", "List", "Suggest", "Summarize", "Rewrite", "Tell me", "Give me"],
  ...["Write a", "Write a short story", "Write a Python function", "Write an email", "I need", "I'm", "My", "If"],
];

/** All that the chat template writes before the words of a first user's turn. */
function userTurnStart(tokenizer: Tokenizer, now: Date | undefined): number[] {
  const [one = [], other = []] = ["A", "7"].map((content) =>
    tokenizer.encodeChat([{ role: "user", content }], { now }),
  );
  return one.slice(
    0,
    one.findIndex((id, at) => id !== other[at]),
  );
}

/** Example number `index` of a seed: a prompt that the model makes up, and then its reply. */
export async function writeExample(
  writer: TextGenerator,
  tokenizer: Tokenizer,
  index: number,
  { sequenceLength, depths, seed, endTokens = [], now, signal }: Writing,
): Promise<Example> {
  const draw = (purpose: string, choices: number): number =>
    Math.floor(choices * randomUniform(randomKey(seed, "own text", purpose), index, 0));
  const longestPrompt = Math.ceil(sequenceLength / 2);
  // A run writes its text again when it resumes, so neither the noise nor any setting is left to the generator.
  const sampling = (purpose: string, temperature: number): GenerationOptions => ({
    ...{ ...UNFILTERED, stop: [], temperature, ignoreEos: true, signal },
    noiseKey: randomKey(draw(purpose, 2 ** 32), "sampling"),
  });
  const opening = sampling("opening", 1);

  async function chatPrompt(): Promise<number[]> {
    const request = REQUESTS[draw("request", REQUESTS.length)] as string;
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

  const prompt = (await (tokenizer.hasChatTemplate ? chatPrompt() : plainPrompt())).slice(-longestPrompt);
  const { tokens, states } = await writer.generate(prompt, {
    ...sampling("reply", TEMPERATURES[draw("temperature", TEMPERATURES.length)] as number),
    maxTokens: sequenceLength + 1 - prompt.length,
    stateDepths: [...depths],
  });
  if (!states) throw new Error("the generator did not return the states that it was asked for");
  return { tokens: Int32Array.from([...prompt, ...tokens.map(({ id }) => id)]), promptLength: prompt.length, states };
}
