// A token's log-probability, as chat completions and responses give it.
import type { GeneratedToken, ScoredToken } from "@offramp/text-generation";
import type { Tokenizer } from "@offramp/tokenizer";
import { z } from "zod";

const scoreSchema = z.object({ token: z.string(), logprob: z.number(), bytes: z.array(z.int()) });
export const logprobSchema = scoreSchema.extend({ top_logprobs: z.array(scoreSchema) });
export type Logprob = z.output<typeof logprobSchema>;

export function logprobOf(tokenizer: Tokenizer, token: GeneratedToken): Logprob {
  const scoreOf = ({ id, text, logprob }: ScoredToken): z.output<typeof scoreSchema> => ({
    token: text,
    logprob,
    bytes: tokenizer.bytesOf(id),
  });
  return { ...scoreOf(token), top_logprobs: token.top?.map(scoreOf) ?? [] };
}
