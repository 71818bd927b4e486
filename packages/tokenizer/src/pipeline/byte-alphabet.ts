/** GPT-2 spells each byte as one visible character: itself where it is printable, else the next free one from 256. */
function spellBytes(): string[] {
  let nextFree = 256;
  return Array.from({ length: 256 }, (_, byte) => {
    const printable = (byte > 0x20 && byte < 0x7f) || (byte > 0xa0 && byte !== 0xad);
    return String.fromCharCode(printable ? byte : nextFree++);
  });
}

export const BYTE_ALPHABET: readonly string[] = spellBytes();
const BYTE_OF_LETTER: ReadonlyMap<string, number> = new Map(BYTE_ALPHABET.map((letter, byte) => [letter, byte]));

export function toByteAlphabet(text: string): string {
  return Array.from(Buffer.from(text), (byte) => BYTE_ALPHABET[byte]).join("");
}

/** Undefined if the token is not spelled in the alphabet. */
export function fromByteAlphabet(token: string): Uint8Array | undefined {
  const bytes = Array.from(token, (letter) => BYTE_OF_LETTER.get(letter));
  return bytes.every((byte) => byte !== undefined) ? Uint8Array.from(bytes) : undefined;
}

/** SentencePiece's name for a byte, such as `<0xE2>`. */
export function fallbackToken(byte: number): string {
  return `<0x${byte.toString(16).toUpperCase().padStart(2, "0")}>`;
}

export function fromFallbackToken(token: string): Uint8Array | undefined {
  return /^<0x[0-9a-f]{2}>$/i.test(token) ? Uint8Array.of(Number(token.slice(1, 5))) : undefined;
}
