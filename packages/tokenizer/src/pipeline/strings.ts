/** V8 keeps a whole string alive for the sake of a slice of it, so a word that outlives its text must be a copy. */
export function detached(word: string): string {
  return Buffer.from(word, "utf16le").toString("utf16le");
}

export function escapeRegExp(text: string): string {
  return text.replace(/[.*+?^${}()|[\]\\]/g, "\\$&");
}

/** Of the start that two texts, or two lists of ids, share. */
export function commonLength<Item>(one: ArrayLike<Item>, other: ArrayLike<Item>): number {
  let length = 0;
  while (length < one.length && one[length] === other[length]) length++;
  return length;
}
