/** V8 keeps a whole string alive for the sake of a slice of it, so a word that outlives its text must be a copy. */
export function detached(word: string): string {
  return Buffer.from(word, "utf16le").toString("utf16le");
}

export function escapeRegExp(text: string): string {
  return text.replace(/[.*+?^${}()|[\]\\]/g, "\\$&");
}
