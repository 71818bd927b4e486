import { chatMessagesOf, type Tokenizer } from "@offramp/tokenizer";
import { z } from "zod";
import { HttpError, refusal } from "../errors.js";
import { MOST_TOKENIZED_CHARACTERS } from "../limits.js";
import { KINDS } from "../model.js";
import { defineRoute, type Route } from "../route.js";
import { chatVariablesSchema, messagesSchema } from "./messages.js";
import { sharedFields } from "./openai-request.js";
import { wholeNumbers } from "./whole-numbers.js";

const { model } = sharedFields;
const ids = wholeNumbers();

const tokenizeSchema = z.strictObject({
  model,
  prompt: z.string().nullish(),
  add_special_tokens: z
    .boolean()
    .nullish()
    .describe("With prompt: false leaves out those that the tokenizer would put around it. Default: true"),
  messages: messagesSchema.nullish(),
  add_generation_prompt: z.boolean().nullish().describe("With messages. Default: true"),
  chat_template_kwargs: chatVariablesSchema,
});

function checkLength(param: string, values: readonly unknown[]): void {
  const { length } = values.map((value) => (typeof value === "string" ? value : JSON.stringify(value))).join("");
  if (length > MOST_TOKENIZED_CHARACTERS) throw refusal(param, `give at most ${MOST_TOKENIZED_CHARACTERS} characters.`);
}

function tokenize(tokenizer: Tokenizer, body: z.output<typeof tokenizeSchema>): number[] {
  const [prompt, messages] = [body.prompt ?? undefined, body.messages ?? undefined];
  const [framed, addGenerationPrompt] = [body.add_special_tokens ?? undefined, body.add_generation_prompt ?? undefined];
  const variables = body.chat_template_kwargs ?? undefined;
  if (prompt !== undefined && !messages) {
    checkLength("prompt", [prompt]);
    return tokenizer.encode(prompt, { addSpecialTokens: framed });
  }
  if (!messages || prompt !== undefined || framed)
    throw new HttpError(400, "Give either prompt or messages. Only a prompt can have special tokens added.", {
      param: "prompt",
    });
  const chat = chatMessagesOf(messages);
  checkLength("messages", [...chat, variables ?? {}].flatMap(Object.values));
  return tokenizer.encodeChat(chat, { addGenerationPrompt, variables, complete: true });
}

export const tokenRoutes: readonly Route[] = [
  defineRoute({
    method: "POST",
    url: "/tokenize",
    summary: "Give the ids that the model would read for a prompt or a conversation",
    kinds: KINDS,
    prefers: ({ tokenizer }, { messages }) => messages && tokenizer.hasChatTemplate,
    body: tokenizeSchema,
    replies: { "application/json": z.object({ tokens: ids, count: z.int(), max_model_len: z.int() }) },
    handle({ body, service }) {
      const { tokenizer, engine } = service.supervisor.model;
      const tokens = tokenize(tokenizer, body);
      return { tokens, count: tokens.length, max_model_len: engine.contextLength };
    },
  }),
  defineRoute({
    method: "POST",
    url: "/detokenize",
    summary: "Give the text of some ids",
    kinds: KINDS,
    body: z.strictObject({ model, tokens: ids }),
    replies: { "application/json": z.object({ prompt: z.string() }) },
    handle({ body, service }) {
      const { tokenizer } = service.supervisor.model;
      if (body.tokens.some((id) => id >= tokenizer.vocabSize))
        throw refusal("tokens", `ids are below ${tokenizer.vocabSize}.`);
      return { prompt: tokenizer.decode(body.tokens) };
    },
  }),
];
