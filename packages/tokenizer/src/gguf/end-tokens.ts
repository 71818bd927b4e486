// llama.cpp knows some tokens by their spelling, whatever a file says of them.

import type { Fields } from "./metadata.js";

type IdOf = (token: string) => number | undefined;

const ENDS: readonly string[] = [
  ...["<|endoftext|>", "<|end_of_text|>", "</s>", "<eos>", "[EOS]", "<｜end▁of▁sentence｜>"],
  ...["<|im_end|>", "<|eot_id|>", "<|eom_id|>", "<|eot|>", "<|end|>", "<end_of_turn>", "<end_of_utterance>"],
  ...["<EOT>", "_<EOT>", "[EOT]", "<turn|>", "<|tool_response>", "[e~[", "<|ifm|im_end|>"],
  ...["<|return|>", "<|call|>", "<|calls|>", "<|flush|>"],
];

/** The markers for filling in code, by the key that would name each. The spellings count where that is missing. */
const FILL_MARKERS: Readonly<Record<string, readonly string[]>> = {
  fim_pre_token_id: ["<|fim_prefix|>", "<fim-prefix>", "<fim_prefix>", "<｜fim▁begin｜>", "<PRE>", "▁<PRE>"],
  fim_suf_token_id: ["<|fim_suffix|>", "<fim-suffix>", "<fim_suffix>", "<｜fim▁hole｜>", "<SUF>", "▁<SUF>"],
  fim_mid_token_id: ["<|fim_middle|>", "<fim-middle>", "<fim_middle>", "<｜fim▁end｜>", "<MID>", "▁<MID>"],
  fim_pad_token_id: ["<|fim_pad|>", "<fim-pad>", "<fim_pad>", "<PAD>", "[PAD]"],
  fim_rep_token_id: ["<|fim_repo|>", "<|repo_name|>", "<fim-repo>", "<REPO>", "<reponame>"],
  fim_sep_token_id: ["<|file_sep|>"],
};
const ENDING_KEYS: readonly string[] = ["eos", "eot", "eom", "fim_pad", "fim_rep", "fim_sep"];

/** The end tokens that need no key. */
export function endsBySpelling(idOf: IdOf): number[] {
  const has = (token: string): boolean => idOf(token) !== undefined;
  const hasCall = has("<|call|>") || has("<|calls|>");
  // Beside these, the usual end tokens close only a part of a reply, or are plain text.
  const exempt = [hasCall && (has("<|return|>") || has("<|flush|>")) && "<|end|>", has("<|tool_response>") && "</s>"];
  return ENDS.filter((token) => !exempt.includes(token)).flatMap((token) => idOf(token) ?? []);
}

/** The tokens at which llama.cpp stops, and those that it makes control tokens. */
export function knownTokens(fields: Fields, idOf: IdOf): { ends: number[]; controls: number[] } {
  const spelled = (key: string): number | undefined =>
    fields.id(key) === undefined ? FILL_MARKERS[key]?.map(idOf).find((id) => id !== undefined) : undefined;
  const named = ENDING_KEYS.map((role) => `${role}_token_id`).flatMap((key) => fields.id(key) ?? spelled(key) ?? []);
  const ends = endsBySpelling(idOf);
  return {
    ends: [...new Set([...named, ...ends])],
    controls: [...ends, ...Object.keys(FILL_MARKERS).flatMap((key) => spelled(key) ?? [])],
  };
}
