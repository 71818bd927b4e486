// The JavaScript library knows only ASCII digits and letters, and ignores most split behaviours. These steps follow
// the Rust one, which is what transformers runs.

import { WORD_CHARACTER } from "./added-tokens.js";
import { toByteAlphabet } from "./byte-alphabet.js";
import { type PreTokenizerStep, type SplitBehavior, stepsOf } from "./definition.js";
import { libraryStage } from "./library.js";
import { escapeRegExp } from "./strings.js";

/** `atStart` says that the text is the start of the whole input. */
type Split = (text: string, atStart: boolean) => string[];

export interface PreTokenizer {
  readonly split: Split;
  /** Turns a word into what the model reads. It is apart from `split` so that a cached word can skip it. */
  readonly spell: (word: string) => string;
}

const PUNCTUATION = /[\p{P}!-/:-@[-`{-~]/gu;

/** GPT-2's words, each at most `longest` characters after its leading space. JavaScript's `\s` is not Unicode's. */
export function gpt2WordPattern(longest?: number): RegExp {
  const run = `{1,${longest ?? ""}}`;
  const space = String.raw`\p{White_Space}`;
  const words = String.raw`'(?:[stmd]|re|ve|ll)| ?\p{L}${run}| ?\p{N}${run}| ?[^${space}\p{L}\p{N}]${run}`;
  return new RegExp(`${words}|${space}${run}(?![^${space}])|${space}${run}`, "gu");
}

export function createPreTokenizer(stage: PreTokenizerStep | null): PreTokenizer {
  const steps = stepsOf(stage);
  const splits = steps.map((step, index): Split => {
    const split = createSplit(step);
    const spellsNow = step.type === "ByteLevel" && index < steps.length - 1;
    return spellsNow ? (text, atStart) => split(text, atStart).map(toByteAlphabet) : split;
  });
  return {
    split: splits.length === 0 ? (text) => [text] : splits.reduce(chain),
    spell: steps.at(-1)?.type === "ByteLevel" ? toByteAlphabet : (word) => word,
  };
}

function chain(first: Split, second: Split): Split {
  return (text, atStart) => {
    const words: string[] = [];
    first(text, atStart).forEach((part, index) => {
      for (const word of second(part, atStart && index === 0)) words.push(word);
    });
    return words;
  };
}

function createSplit(step: PreTokenizerStep): Split {
  switch (step.type) {
    case "ByteLevel": {
      const split = step.use_regex === false ? (text: string) => [text] : matching(gpt2WordPattern());
      return (text) => split(step.add_prefix_space && !text.startsWith(" ") ? ` ${text}` : text);
    }
    case "Metaspace":
      return metaspace(step);
    case "Split":
      return splitOn(libraryStage("pre_tokenizer", step).pattern, step.behavior ?? "Isolated", step.invert);
    case "Digits":
      return splitOn(/\p{N}/gu, step.individual_digits ? "Isolated" : "Contiguous");
    case "Punctuation":
      return splitOn(PUNCTUATION, step.behavior ?? "Isolated");
    case "CharDelimiterSplit":
      return splitOn(new RegExp(escapeRegExp(String(step.delimiter)), "gu"), "Removed");
    case "Whitespace":
      return matching(new RegExp(String.raw`[${WORD_CHARACTER}]+|[^${WORD_CHARACTER}\p{White_Space}]+`, "gu"));
    case "WhitespaceSplit":
      return matching(/\P{White_Space}+/gu);
    case "BertPreTokenizer":
      return chain(matching(/\P{White_Space}+/gu), splitOn(PUNCTUATION, "Isolated"));
  }
  const stage = libraryStage("pre_tokenizer", step);
  return (text) => stage.pre_tokenize_text(text);
}

function matching(pattern: RegExp): (text: string) => string[] {
  return (text) => text.match(pattern) ?? [];
}

function metaspace(step: PreTokenizerStep): Split {
  const mark = step.replacement ?? "▁";
  const scheme = step.add_prefix_space === false ? "never" : (step.prepend_scheme ?? "always");
  const split = splitOn(new RegExp(escapeRegExp(mark), "gu"), "MergedWithNext");
  return (text, atStart) => {
    let marked = text.replaceAll(" ", mark);
    if (!marked.startsWith(mark) && (scheme === "always" || (scheme === "first" && atStart))) marked = mark + marked;
    return step.split === false ? [marked] : split(marked, atStart);
  };
}

/** The behaviour says what becomes of the delimiters: the matches, or with `invert` the text between them. */
function splitOn(pattern: RegExp, behavior: SplitBehavior, invert: boolean = false): Split {
  return (text) => {
    const words: string[] = [];
    let afterDelimiter = false;
    const add = (part: string, isDelimiter: boolean): void => {
      if (part === "" || (isDelimiter && behavior === "Removed")) return;
      const joins =
        (behavior === "MergedWithPrevious" && isDelimiter && !afterDelimiter) ||
        (behavior === "MergedWithNext" && !isDelimiter && afterDelimiter) ||
        (behavior === "Contiguous" && isDelimiter === afterDelimiter);
      words.push(joins ? (words.pop() ?? "") + part : part);
      afterDelimiter = isDelimiter;
    };
    let end = 0;
    for (const match of text.matchAll(pattern)) {
      add(text.slice(end, match.index), invert);
      add(match[0], !invert);
      end = match.index + match[0].length;
    }
    add(text.slice(end), invert);
    return words;
  };
}
