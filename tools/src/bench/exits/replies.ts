// The replies that are timed. They are written once beforehand, and every timed turn must give them again.
import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { type Generation, type GenerationOptions, type TextGenerator, UNFILTERED } from "@offramp/text-generation";
import { type BenchRequest, formOf, type Kind } from "./requests.js";

/** So many tokens that come again are taken for a loop. Sampling repeats short phrases by chance. */
const LOOP_TOKENS = { greedy: 8, sampled: 32 } as const;
const WRITTEN_AT_ONCE = 8;

export interface Reply {
  readonly kind: Kind;
  readonly prompt: readonly number[];
  /** Those that give it again. */
  readonly options: GenerationOptions;
  /** With the end token. */
  readonly ids: readonly number[];
  readonly ending: "ended" | "looped" | "capped";
}

/** One timed reply. Its first token comes from the prompt's pass, so neither of them is counted. */
export interface Turn {
  readonly tokens: number;
  readonly passes: number;
  readonly prefillSeconds: number;
  readonly decodeSeconds: number;
}

/** One way to write the same replies. */
export interface Writer {
  readonly name: string;
  readonly replies: readonly Reply[];
  write(reply: Reply): Promise<Turn>;
}

/** How many tokens come before the first sequence of `span` that has already occurred. */
export function lengthBeforeRepeat(ids: readonly number[], span: number): number {
  const seen: Set<string> = new Set();
  for (let start = 0; start + span <= ids.length; start++) {
    const sequence = ids.slice(start, start + span).join();
    if (seen.has(sequence)) return start;
    seen.add(sequence);
  }
  return ids.length;
}

const idsOf = ({ tokens, endToken }: Generation): number[] => tokens.concat(endToken ?? []).map(({ id }) => id);

/** A loop is easy to draft, so a reply that reaches no end token is cut where it first repeats itself. */
export async function writeReplies(
  generator: TextGenerator,
  requests: readonly BenchRequest[],
  asked: GenerationOptions & { readonly temperature: number },
): Promise<Reply[]> {
  const write = async (request: BenchRequest): Promise<Reply> => {
    const form = formOf(request, generator.hasChatTemplate);
    const prompt = await generator.encode(form.prompt);
    const options = { ...UNFILTERED, ...form.options, seed: requests.indexOf(request), ...asked };
    const whole = await generator.generate(prompt, options);
    const [{ kind }, ids] = [request, idsOf(whole)];
    const span = asked.temperature === 0 ? LOOP_TOKENS.greedy : LOOP_TOKENS.sampled;
    const maxTokens = whole.endToken ? ids.length : lengthBeforeRepeat(ids, span);
    return maxTokens < ids.length
      ? { kind, prompt, options: { ...options, maxTokens }, ids: ids.slice(0, maxTokens), ending: "looped" }
      : { kind, prompt, options, ids, ending: whole.finishReason === "stop" ? "ended" : "capped" };
  };
  const replies: Reply[] = [];
  for (let first = 0; first < requests.length; first += WRITTEN_AT_ONCE)
    replies.push(...(await Promise.all(requests.slice(first, first + WRITTEN_AT_ONCE).map(write))));
  return replies;
}

/** With no `sharedSalt` each turn has its own, so that nothing which an earlier one cached or taught can help it. */
export function writerOf(
  name: string,
  generator: TextGenerator,
  mode: GenerationOptions["mode"],
  replies: readonly Reply[],
  sharedSalt?: string,
): Writer {
  return {
    name,
    replies,
    async write({ prompt, options, ids }: Reply): Promise<Turn> {
      const generation = await generator.generate(prompt, {
        ...options,
        mode,
        cacheSalt: sharedSalt ?? randomUUID(),
        shareDrafts: !!sharedSalt,
      });
      assert.deepEqual(idsOf(generation), ids, `"${name}" wrote another reply.`);
      const { passes, prefillSeconds, decodeSeconds } = generation.stats;
      return { tokens: ids.length - 1, passes: passes - 1, prefillSeconds, decodeSeconds };
    },
  };
}
