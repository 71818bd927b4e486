import type { AddedToken } from "./definition.js";
import { escapeRegExp } from "./strings.js";

/** Cuts text into added tokens' ids and the non-empty texts between them. */
export type AddedTokenSplit = (text: string) => (string | number)[];

const SPACE = /\p{White_Space}/u;
/** Rust's `\w`, for the inside of a class of characters. */
export const WORD_CHARACTER = String.raw`\p{Alphabetic}\p{M}\p{Nd}\p{Pc}\p{Join_Control}`;

export function createAddedTokenSplit(tokens: readonly AddedToken[]): AddedTokenSplit {
  const longestFirst = tokens.filter(({ content }) => content).sort((a, b) => b.content.length - a.content.length);
  if (longestFirst.length === 0) return (text) => (text === "" ? [] : [text]);
  const byContent = new Map(longestFirst.map((token) => [token.content, token]));
  const pattern = new RegExp(longestFirst.map(patternOf).join("|"), "gu");

  return (text) => {
    const parts: (string | number)[] = [];
    let done = 0;
    for (const match of text.matchAll(pattern)) {
      const token = byContent.get(match[0]) as AddedToken;
      let start = match.index;
      while (token.lstrip && start > done && SPACE.test(text.charAt(start - 1))) start--;
      if (start > done) parts.push(text.slice(done, start));
      parts.push(token.id);
      done = match.index + match[0].length;
      while (token.rstrip && SPACE.test(text.charAt(done))) done++;
    }
    if (done < text.length) parts.push(text.slice(done));
    return parts;
  };
}

function patternOf({ content, single_word }: AddedToken): string {
  const literal = escapeRegExp(content);
  return single_word ? `(?<![${WORD_CHARACTER}])${literal}(?![${WORD_CHARACTER}])` : literal;
}
