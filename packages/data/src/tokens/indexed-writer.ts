import { writeFileSync } from "node:fs";
import { type FileHandle, realpath, rm } from "node:fs/promises";
import { replaceFile, unlessMissing } from "@offramp/base";
import { encodeHeader, HEADER_BYTES, tokenTypeFor } from "./indexed-format.js";
import { NUMBERS_A_BLOCK, numbersIn } from "./indexed-reader.js";

export interface IndexedWriter {
  append(ids: Int32Array): void;
  endDocument(): void;
}

/** Appends numbers of one type to a file, through a buffer. */
class NumberWriter<Value extends number | bigint> {
  private count: number = 0;

  constructor(
    private readonly file: FileHandle,
    private readonly block: NodeJS.TypedArray & Record<number, Value>,
  ) {}

  push(value: Value): void {
    (this.block as Record<number, Value>)[this.count++] = value;
    if (this.count === NUMBERS_A_BLOCK) this.flush();
  }

  flush(): void {
    writeFileSync(this.file.fd, this.block.subarray(0, this.count));
    this.count = 0;
  }
}

/**
 * Lets `write` fill PREFIX.bin and PREFIX.idx, in flat memory. Nothing appears under those names before it is done. A
 * document of more than `longestSequence` tokens, whose length does not fit the index, becomes several sequences.
 */
export async function writeIndexed<Result>(
  prefix: string,
  vocabSize: number,
  write: (writer: IndexedWriter) => Promise<Result>,
  longestSequence: number = 2 ** 31 - 1,
): Promise<Result> {
  const [type, indexPath] = [tokenTypeFor(vocabSize), `${prefix}.idx`];
  const width = type.array.BYTES_PER_ELEMENT;
  const highestId = width === 2 ? 2 ** 16 - 1 : 2 ** 31 - 1;

  let result: Result | undefined;
  const fill = async (bin: FileHandle, index: FileHandle): Promise<void> => {
    const tokens = new NumberWriter<number>(bin, new type.array(NUMBERS_A_BLOCK));
    const lengths = new NumberWriter<number>(index, new Int32Array(NUMBERS_A_BLOCK));
    /** The sequences that carry on a document. */
    const continuations = new Set<number>();
    let [sequences, length] = [0, 0];
    const endSequence = (): number => {
      lengths.push(length);
      length = 0;
      return ++sequences;
    };
    const append = (ids: Int32Array): void => {
      for (const id of ids) {
        if (id < 0 || id > highestId) throw new RangeError(`Token id ${id} does not fit in ${8 * width} bits.`);
        if (length === longestSequence) continuations.add(endSequence());
        tokens.push(id);
        length++;
      }
    };
    // Room for the header, whose counts are known only at the end.
    writeFileSync(index.fd, Buffer.alloc(HEADER_BYTES));
    result = await write({ append, endDocument: endSequence });
    tokens.flush();
    lengths.flush();

    const rest = new NumberWriter<bigint>(index, new BigInt64Array(NUMBERS_A_BLOCK));
    let offset = 0;
    for (const each of numbersIn(index.fd, indexPath, Int32Array, HEADER_BYTES, sequences)) {
      rest.push(BigInt(offset));
      offset += each * width;
    }
    for (let first = 0; first <= sequences; first++) if (!continuations.has(first)) rest.push(BigInt(first));
    rest.flush();
    await index.write(encodeHeader({ type, sequences, documents: sequences - continuations.size }), 0, HEADER_BYTES, 0);
    // Two renames are not one step. With the old index gone first, a crash cannot pair it with the new tokens.
    await Promise.all([bin.sync(), index.sync()]);
    await unlessMissing(realpath(indexPath).then((old) => rm(old)));
  };
  await replaceFile(indexPath, (index) => replaceFile(`${prefix}.bin`, (bin) => fill(bin, index)));
  return result as Result;
}
