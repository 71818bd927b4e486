// How close a reply is to its reference.
/** Runs of letters and digits, in lower case. Scripts that write no spaces count by the character. */
function wordsOf(text: string): string[] {
  const unspaced = String.raw`\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Thai}`;
  return (
    text
      .normalize("NFC")
      .toLowerCase()
      .match(new RegExp(String.raw`[${unspaced}]|(?:(?![${unspaced}])[\p{L}\p{M}\p{N}])+`, "gu")) ?? []
  );
}

/** White space at either end does not count. */
export const isExactMatch = (reply: string, reference: string): boolean => reply.trim() === reference.trim();

/** The F-measure of the longest common subsequence of words, without stemming. */
export function rougeL(reply: string, reference: string): number {
  const [ours, theirs] = [wordsOf(reply), wordsOf(reference)];
  const longest = new Int32Array(theirs.length + 1);
  for (const word of ours) {
    let diagonal = 0;
    for (const [at, other] of theirs.entries()) {
      const above = longest[at + 1] as number;
      longest[at + 1] = word === other ? diagonal + 1 : Math.max(above, longest[at] as number);
      diagonal = above;
    }
  }
  return (2 * (longest.at(-1) as number)) / Math.max(1, ours.length + theirs.length);
}
