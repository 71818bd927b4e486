import { randomUUID } from "node:crypto";
import { closeSync, fsyncSync, openSync, renameSync, rmSync, writeSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { removeDraftsOf } from "./litter.js";

const BUFFER_BYTES = 1 << 20;

/** A file that is written through a buffer under a temporary name, and takes its real one only when whole. */
export class DraftFile {
  readonly descriptor: number;
  private readonly draftPath: string;
  private readonly buffer: Buffer = Buffer.alloc(BUFFER_BYTES);
  private buffered: number = 0;
  private written: number = 0;
  private isOpen: boolean = true;

  constructor(readonly path: string) {
    // Hidden, so that one which a kill leaves in a folder of data is not taken for data.
    this.draftPath = join(dirname(path), `.${basename(path)}.${randomUUID()}.tmp`);
    this.descriptor = openSync(this.draftPath, "wx+");
  }

  /** Deletes the drafts of `path` that killed commands left. */
  static removeOthers(path: string): Promise<void> {
    return removeDraftsOf(dirname(path), `.${basename(path)}`);
  }

  /** Appends a little-endian whole number that is not negative. */
  append(value: number, bytes: number): void {
    if (this.buffered + bytes > BUFFER_BYTES) this.flush();
    if (bytes === 8) this.buffer.writeBigInt64LE(BigInt(value), this.buffered);
    else this.buffer.writeUIntLE(value, this.buffered, bytes);
    this.buffered += bytes;
  }

  appendBytes(bytes: Uint8Array): void {
    for (let done = 0; done < bytes.length; ) {
      if (this.buffered === BUFFER_BYTES) this.flush();
      const part = bytes.subarray(done, done + BUFFER_BYTES - this.buffered);
      this.buffer.set(part, this.buffered);
      this.buffered += part.length;
      done += part.length;
    }
  }

  writeAt(position: number, data: Buffer): void {
    for (let done = 0; done < data.length; ) {
      done += writeSync(this.descriptor, data, done, data.length - done, position + done);
    }
  }

  flush(): void {
    this.writeAt(this.written, this.buffer.subarray(0, this.buffered));
    this.written += this.buffered;
    this.buffered = 0;
  }

  /** Gets everything onto the disk, so that nothing but the rename is left to fail. */
  finish(): void {
    this.flush();
    fsyncSync(this.descriptor);
    this.close();
  }

  publish(): void {
    renameSync(this.draftPath, this.path);
  }

  /** Does nothing after `publish`. */
  discard(): void {
    this.close();
    rmSync(this.draftPath, { force: true });
  }

  private close(): void {
    if (this.isOpen) closeSync(this.descriptor);
    this.isOpen = false;
  }
}
