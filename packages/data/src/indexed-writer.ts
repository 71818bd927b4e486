import { rmSync } from "node:fs";
import { DraftFile } from "./draft-file.js";
import { encodeHeader, HEADER_BYTES, type TokenType, tokenTypeFor } from "./indexed-format.js";
import { readExactly } from "./indexed-reader.js";

const LENGTHS_A_READ = 65_536;
const IDS_A_COPY = 65_536;

/** Writes PREFIX.bin and PREFIX.idx in flat memory. Nothing appears under those names before `commit`. */
export class IndexedWriter {
  private readonly type: TokenType;
  /** Ids on their way to the file, in its type. */
  private readonly staging: Uint16Array | Int32Array;
  private readonly bin: DraftFile;
  private readonly index: DraftFile;
  private sequences: number = 0;
  private sequenceLength: number = 0;
  /** The sequences that carry on a document, which happens only when its length does not fit the index. */
  private readonly continuations: Set<number> = new Set();

  constructor(
    prefix: string,
    vocabSize: number,
    private readonly longestSequence: number = 2 ** 31 - 1,
  ) {
    this.type = tokenTypeFor(vocabSize);
    this.staging = new this.type.array(IDS_A_COPY);
    this.bin = new DraftFile(`${prefix}.bin`);
    try {
      this.index = new DraftFile(`${prefix}.idx`);
    } catch (error) {
      this.bin.discard();
      throw error;
    }
    // Room for the header, whose counts are known only at the end.
    for (let at = 0; at < HEADER_BYTES; at++) this.index.append(0, 1);
  }

  append(ids: Int32Array): void {
    const { highestId, array } = this.type;
    const width = array.BYTES_PER_ELEMENT;
    for (let done = 0; done < ids.length; ) {
      if (this.sequenceLength === this.longestSequence) {
        this.endSequence();
        this.continuations.add(this.sequences);
      }
      const count = Math.min(ids.length - done, this.longestSequence - this.sequenceLength, this.staging.length);
      for (let at = 0; at < count; at++) {
        const id = ids[done + at] as number;
        if (id < 0 || id > highestId) throw new RangeError(`Token id ${id} does not fit in ${8 * width} bits.`);
        this.staging[at] = id;
      }
      this.bin.appendBytes(new Uint8Array(this.staging.buffer, 0, count * width));
      this.sequenceLength += count;
      done += count;
    }
  }

  endDocument(): void {
    this.endSequence();
  }

  commit(): void {
    const { type, sequences, continuations, index, bin } = this;
    this.appendOffsets();
    for (let sequence = 0; sequence <= sequences; sequence++) {
      if (!continuations.has(sequence)) index.append(sequence, 8);
    }
    index.writeAt(0, encodeHeader({ type, sequences, documents: sequences - continuations.size }));
    bin.finish();
    index.finish();
    // Two renames are not one step. With the old index gone first, a crash cannot pair it with the new tokens.
    rmSync(index.path, { force: true });
    bin.publish();
    index.publish();
  }

  /** Does nothing after `commit`. */
  discard(): void {
    this.bin.discard();
    this.index.discard();
  }

  private endSequence(): void {
    this.index.append(this.sequenceLength, 4);
    this.sequences++;
    this.sequenceLength = 0;
  }

  /** Reads the lengths back from the index, so that they need not be held. */
  private appendOffsets(): void {
    this.index.flush();
    let offset = 0;
    for (let first = 0; first < this.sequences; first += LENGTHS_A_READ) {
      const lengths = new Int32Array(Math.min(LENGTHS_A_READ, this.sequences - first));
      readExactly(this.index.descriptor, this.index.path, lengths, HEADER_BYTES + 4 * first);
      for (const length of lengths) {
        this.index.append(offset, 8);
        offset += length * this.type.array.BYTES_PER_ELEMENT;
      }
    }
  }
}
