import { open, readFile, truncate, writeFile } from "node:fs/promises";
import { writeDemoCorpus } from "../../demo-corpus.js";

/** About as long as a web page. */
const DOCUMENT = /\S.{0,4000}(?= |$)/gs;
const WORDS_A_NEW_WORD = 50;
const TOKENS_A_DOCUMENT = 1000;

/**
 * JSON Lines of at least `bytes`, from the demo corpus over and over. One word in fifty gets an ending that it has not
 * had before, since real text keeps bringing new words and a cache of words would otherwise never miss.
 */
export async function writeCorpusOfSize(path: string, bytes: number, scratch: string): Promise<void> {
  const lines = (await readFile((await writeDemoCorpus(scratch)).train, "utf8")).trim().split("\n");
  const documents = lines.flatMap((line) => (JSON.parse(line) as { text: string }).text.match(DOCUMENT) ?? []);
  const file = await open(path, "w");
  try {
    let words = 0;
    const vary = (word: string): string =>
      ++words % WORDS_A_NEW_WORD === 0 ? word + lettersOf(words / WORDS_A_NEW_WORD) : word;
    for (let written = 0, at = 0; written < bytes; at++) {
      const text = (documents[at % documents.length] as string).split(" ").map(vary).join(" ");
      written += (await file.write(`${JSON.stringify({ text })}\n`)).bytesWritten;
    }
  } finally {
    await file.close();
  }
}

function lettersOf(number: number): string {
  return number.toString(26).replace(/\d/g, (digit) => "qrstuvwxyz"[Number(digit)] as string);
}

/** A real index of 16-bit documents, over a file of zeros that takes no room on disk. */
export async function writeSparseDataset(prefix: string, tokens: number): Promise<void> {
  const documents = tokens / TOKENS_A_DOCUMENT;
  const counting = (length: number, step: number): BigInt64Array => {
    const values = new BigInt64Array(length);
    for (let at = 0; at < length; at++) values[at] = BigInt(at * step);
    return values;
  };
  await writeFile(`${prefix}.idx`, [
    Buffer.from("MMIDIDX\0\0\x01\0\0\0\0\0\0\0\x08", "latin1"),
    BigInt64Array.of(BigInt(documents), BigInt(documents + 1)),
    new Int32Array(documents).fill(TOKENS_A_DOCUMENT),
    counting(documents, 2 * TOKENS_A_DOCUMENT),
    counting(documents + 1, 1),
  ]);
  await writeFile(`${prefix}.bin`, "");
  await truncate(`${prefix}.bin`, 2 * tokens);
}
