import { closeSync, existsSync, fsyncSync, mkdirSync, openSync, truncateSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { fileError } from "@offramp/base";

/** A file that is written with no buffer in between, so that a reader sees each addition at once. */
export class AppendOnlyFile {
  #descriptor: number | undefined;

  /** Makes the file and its folder if they are missing, and keeps only its first `length` bytes. */
  constructor(
    private readonly path: string,
    length: number = 0,
  ) {
    this.#descriptor = this.#explainingErrors(() => {
      mkdirSync(dirname(path), { recursive: true });
      if (existsSync(path)) truncateSync(path, length);
      return openSync(path, "a");
    });
  }

  append(contents: string | Uint8Array): void {
    this.#explainingErrors(() => writeFileSync(this.#openDescriptor(), contents));
  }

  sync(): void {
    this.#explainingErrors(() => fsyncSync(this.#openDescriptor()));
  }

  close(): void {
    if (this.#descriptor !== undefined) closeSync(this.#descriptor);
    // The number may soon belong to another file.
    this.#descriptor = undefined;
  }

  #openDescriptor(): number {
    if (this.#descriptor === undefined) throw new Error(`${this.path} is already closed.`);
    return this.#descriptor;
  }

  #explainingErrors<T>(work: () => T): T {
    try {
      return work();
    } catch (error) {
      throw fileError("write", this.path, error);
    }
  }
}
