// Training text for heads without attention: the model's replies, end to end. Such a head takes each row alone, so no
// time or space need go on prompts, nor on what a model writes after its reply has ended.

import type { TextGenerator } from "@offramp/text-generation";
import { commonLength, type Tokenizer } from "@offramp/tokenizer";
import type { HeldOutSequence } from "../feeds/held-out.js";
import type { Example } from "./frozen-backbone.js";
import { improvise, LONGEST_OPENING, TEMPERATURES, userTurnStart, type Writing } from "./own-text.js";
import type { StateShape } from "./state-file.js";
import { CODE, PROSE, THEMES, type Theme } from "./themes.js";

/** Of a text that the model writes so as to be asked about it. */
const LONGEST_MATERIAL = 80;
const TASKS_ON_MATERIAL = 3;
/** A plain model starts half of its documents by itself. */
const DOCUMENTS: readonly (readonly string[] | undefined)[] = [undefined, PROSE, undefined, CODE];
/** A sequence that has read this many times its length in prompts keeps their states too. That bounds its cost when replies are short. */
const MOST_READ = 3;

interface Answering extends Writing, StateShape {
  /** The model's. */
  readonly contextLength: number;
}

/** Gives the prompt of a sequence's request number `turn`. */
export type Prompter = (turn: number) => readonly number[];

/**
 * One stored sequence, as it fills. A reply's first row is the last of its prompt, and stands under the token that ended
 * the reply before. So every row has its true target, and every row that is drafted from has its true previous state.
 */
class Transcript implements Example {
  readonly tokens: Int32Array;
  readonly states: Float32Array[];
  readonly exchanges: HeldOutSequence[] = [];
  #rows: number = 0;
  #turn: number = 0;
  #read: number = 0;
  #lastPrompt: readonly number[] | undefined;

  constructor(
    private readonly writer: TextGenerator,
    private readonly choices: ReturnType<typeof improvise>,
    private readonly answering: Answering,
  ) {
    const { sequenceLength, hidden, depths } = answering;
    this.tokens = new Int32Array(sequenceLength + 1);
    this.states = depths.map(() => new Float32Array(sequenceLength * hidden));
  }

  get room(): number {
    return this.answering.sequenceLength - this.#rows;
  }

  pick<Choice>(purpose: string, choices: readonly Choice[]): Choice {
    return this.choices.pick(`${purpose} ${this.#turn}`, choices);
  }

  /** Adds what the model writes after a prompt, as far as there is room, and gives that text. An `opening` is no reply. */
  async write(whole: readonly number[], { longest = this.room, isOpening = false } = {}): Promise<string> {
    if (this.room === 0) return "";
    const { sequenceLength, hidden, depths, contextLength } = this.answering;
    const prompt = whole.slice(-Math.max(contextLength - sequenceLength, Math.ceil(contextLength / 2)));
    const kept = this.#read > MOST_READ * sequenceLength ? Math.min(prompt.length, this.room) - 1 : 0;
    const statesFrom = prompt.length - 1 - kept;
    const temperature = isOpening ? 1 : this.pick("temperature", TEMPERATURES);
    const { text, tokens, endToken, states } = await this.writer.generate(prompt, {
      ...this.choices.sampling(`reply ${this.#turn++}`, temperature),
      ...{ ignoreEos: false, maxTokens: Math.min(longest, this.room - kept), stateDepths: [...depths], statesFrom },
    });
    if (!states) throw new Error("the generator did not return the states that it was asked for");
    const reply = [...tokens, ...(endToken ? [endToken] : [])].map(({ id }) => id);
    if (this.#rows === 0) this.tokens[0] = prompt[statesFrom] as number;
    this.tokens.set([...prompt.slice(statesFrom + 1), ...reply], this.#rows + 1);
    for (const [at, values] of states.entries()) this.states[at]?.set(values, this.#rows * hidden);
    this.#rows += kept + reply.length;
    // What it shares with the prompt before comes from the cache.
    this.#read += prompt.length - commonLength(prompt, this.#lastPrompt ?? []);
    this.#lastPrompt = prompt;
    if (!isOpening)
      this.exchanges.push({ tokens: Int32Array.from([...prompt, ...reply.slice(0, -1)]), promptLength: prompt.length });
    return text;
  }
}

/** Without a sentence that the limit on its length has cut short, if it has a whole one. */
const wholeSentences = (text: string): string => /^.*[.?!]/s.exec(text)?.[0] ?? text;

/** The model finishes a request and answers it, and then any tasks on that answer. */
async function converse(
  transcript: Transcript,
  tokenizer: Tokenizer,
  { openings, tasks }: Theme,
  now?: Date,
): Promise<void> {
  const asking = (content: string): number[] => tokenizer.encodeChat([{ role: "user", content }], { now });
  const opening = transcript.pick("opening", openings);
  const start = [...userTurnStart(tokenizer, now), ...tokenizer.encodeDocument(opening)];
  const [rest = ""] = (await transcript.write(start, { longest: LONGEST_OPENING, isOpening: true })).split("\n");
  const material = await transcript.write(
    asking(opening + wholeSentences(rest)),
    tasks && { longest: LONGEST_MATERIAL },
  );
  for (let count = 0; tasks && count < TASKS_ON_MATERIAL; count++) {
    const parts = [transcript.pick("task", tasks), material];
    await transcript.write(asking((transcript.pick("order", [true, false]) ? parts : parts.reverse()).join("\n\n")));
  }
}

/** A plain model continues one of the `openings`, or else one of its own. */
async function compose(
  transcript: Transcript,
  tokenizer: Tokenizer,
  openings: readonly string[] | undefined,
): Promise<void> {
  const start = tokenizer.beginOfTextId ?? tokenizer.endOfTextId;
  const opening =
    openings || start === undefined
      ? transcript.pick("document", openings ?? PROSE)
      : await transcript.write([start], { longest: LONGEST_OPENING, isOpening: true });
  const prompt = tokenizer.encode(opening);
  await transcript.write(prompt.length > 0 ? prompt : [start ?? 0]);
}

/** Sequence number `index` of a seed: replies to the `prompter`'s requests, or else to ones that the model makes up. */
export async function writeReplies(
  writer: TextGenerator,
  tokenizer: Tokenizer,
  index: number,
  answering: Answering,
  prompter?: Prompter,
): Promise<Example> {
  const transcript = new Transcript(writer, improvise(writer, tokenizer, index, answering), answering);
  for (let turn = 0; transcript.room > 0; turn++) {
    if (prompter) await transcript.write(prompter(turn));
    else if (!tokenizer.hasChatTemplate) await compose(transcript, tokenizer, DOCUMENTS[index % DOCUMENTS.length]);
    else await converse(transcript, tokenizer, THEMES[index % THEMES.length] as Theme, answering.now);
  }
  return transcript;
}
