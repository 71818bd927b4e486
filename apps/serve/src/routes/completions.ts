import type { Prompt, PromptToken } from "@offramp/text-generation";
import { z } from "zod";
import { Job } from "../job.js";
import { MOST_CHOICES, MOST_TOP_LOGPROBS } from "../limits.js";
import { defineRoute, type Route } from "../route.js";
import { answer, type ChoiceWriter, replySchema, type Written } from "./openai-reply.js";
import { limitOf, optionsOf, sharedFields, tokenCount } from "./openai-request.js";
import { ignoredFields, onlyAs } from "./other-fields.js";
import { reasoningFields } from "./reasoning.js";
import { wholeNumbers } from "./whole-numbers.js";

const DEFAULT_MAX_TOKENS = 16;

const ids = wholeNumbers({ least: 1 });
const batchOf = <Item extends z.ZodType>(item: Item): z.ZodArray<Item> => z.array(item).min(1).max(MOST_CHOICES);

const requestSchema = z.strictObject({
  ...sharedFields,
  prompt: z.union(
    [z.string(), ids, batchOf(ids), batchOf(z.string()), z.null()],
    `give a string, a list of token ids, or a list of 1 to ${MOST_CHOICES} of either`,
  ),
  max_tokens: tokenCount.describe(`Default: ${DEFAULT_MAX_TOKENS}`),
  max_completion_tokens: tokenCount.describe("The same, and it wins if both are given"),
  echo: z.boolean().nullish(),
  logprobs: z
    .union([z.int().min(0).max(MOST_TOP_LOGPROBS), z.literal(false)], `give 0 to ${MOST_TOP_LOGPROBS}`)
    .nullish(),
  suffix: onlyAs(""),
  // These concern only a chat's template.
  ...ignoredFields([...Object.keys(reasoningFields), "chat_template_kwargs"]),
});

const logprobsSchema = z.object({
  tokens: z.array(z.string()),
  token_logprobs: z.array(z.number().nullable()),
  top_logprobs: z.array(z.record(z.string(), z.number()).nullable()),
  text_offset: z.array(z.int()),
});
const reply = replySchema("text_completion", { text: z.string(), logprobs: logprobsSchema.nullable() });

/** The token itself is always among them. Of two with the same text, the likelier stands. */
function alternativesOf({ id, text, logprob, top = [] }: PromptToken): Record<string, number> | null {
  if (logprob === null) return null;
  const byText: Map<string, number> = new Map();
  const all = [{ text, logprob }, ...top.filter((other) => other.id !== id)];
  for (const one of all.sort((first, second) => second.logprob - first.logprob))
    if (!byText.has(one.text)) byText.set(one.text, one.logprob);
  return Object.fromEntries(byText);
}

/** In code points, as OpenAI counts. */
const lengthOf = (text: string): number => [...text].length;

function choiceWriter(job: Job, prompt: number, promptText: string, echo: boolean, scored: boolean): ChoiceWriter {
  let offset = lengthOf(promptText);
  /** `read` are the prompt's tokens. Counting back from its end leaves out any start token, which its text lacks. */
  const logprobsOf = (
    written: readonly PromptToken[],
    read: readonly PromptToken[] = [],
  ): z.output<typeof logprobsSchema> | null => {
    const tokens = [...read, ...written];
    for (const { text } of read) offset -= lengthOf(text);
    return scored
      ? {
          tokens: tokens.map(({ text }) => text),
          token_logprobs: tokens.map(({ logprob }) => logprob),
          top_logprobs: tokens.map(alternativesOf),
          text_offset: tokens.map(({ text }) => {
            offset += lengthOf(text);
            return Math.max(0, offset - lengthOf(text));
          }),
        }
      : null;
  };
  // An end token is scored too: lm-evaluation-harness drops the last entry, whatever it is.
  return {
    async whole(options): Promise<Written> {
      const generation = await job.write(prompt, { ...options, promptLogprobs: echo && scored });
      const { text, prompt: read, tokens, endToken } = generation;
      const logprobs = logprobsOf([...tokens, ...(endToken ? [endToken] : [])], read);
      return { fields: { text: echo ? promptText + text : text, logprobs }, generation };
    },
    async stream(options, send): Promise<Written> {
      if (echo) await send({ text: promptText, logprobs: logprobsOf([], scored ? await job.score(prompt) : []) }, []);
      const generation = await job.write(prompt, options, (token) =>
        send({ text: token.text, logprobs: logprobsOf([token]) }, [token]),
      );
      const { endToken } = generation;
      return { fields: { text: "", logprobs: endToken ? logprobsOf([endToken]) : null }, generation };
    },
  };
}

export const completionsRoute: Route = defineRoute({
  method: "POST",
  url: "/v1/completions",
  summary: "Continue one or more prompts",
  body: requestSchema,
  replies: { "application/json": reply, "text/event-stream": reply },
  async handle({ body, exchange, service }) {
    const given = body.prompt ?? "";
    const prompts = (typeof given === "string" || typeof given[0] === "number" ? [given] : given) as Prompt[];
    const { fields, maxTokens } = limitOf(body, "prompt", DEFAULT_MAX_TOKENS);
    const options = { ...optionsOf(body, service), maxTokens, topLogprobs: body.logprobs || 0 };
    const [echo, scored] = [body.echo ?? false, typeof body.logprobs === "number"];
    const scoresPrompts = echo && scored;
    const job = await Job.open(service, exchange, { prompts, samples: body.n ?? 1, options, scoresPrompts, fields });
    const texts = prompts.map((prompt) =>
      typeof prompt === "string" ? prompt : job.model.tokenizer.decode(prompt as number[]),
    );
    return answer(job, body, {
      idPrefix: "cmpl",
      object: { whole: "text_completion", event: "text_completion" },
      writerFor: (prompt) => choiceWriter(job, prompt, texts[prompt] as string, echo, scored),
    });
  },
});
