/** Bytes are those of the files as they lie on disk. Each phase counts from 0, and is left out if it was cached. */
export interface Progress {
  readonly phase: "reading" | "hashing" | "training tokenizer" | "tokenizing";
  readonly doneBytes: number;
  /** 0 while a pipe is being read. */
  readonly totalBytes: number;
}

export type OnProgress = (progress: Progress) => void;
/** Takes the size of each chunk as it is read. */
export type OnBytes = (bytes: number) => void;

export function trackPhase(
  phase: Progress["phase"],
  files: readonly { readonly size: number }[],
  onProgress: OnProgress | undefined,
): OnBytes {
  const totalBytes = files.reduce((sum, { size }) => sum + size, 0);
  let doneBytes = 0;
  return (bytes) => {
    doneBytes += bytes;
    onProgress?.({ phase, doneBytes, totalBytes });
  };
}
