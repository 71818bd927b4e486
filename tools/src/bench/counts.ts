import type { Backend, TorchBackend } from "@offramp/kernels";

/** What the torch backend has asked of ATen. */
export type Counts = Omit<ReturnType<TorchBackend["counts"]>, "handles">;

/** Gives a function that returns the counts since it was last called, of every torch backend on this thread and device. */
export function counter(backend: Backend): () => Counts {
  const now = (): Counts => (backend as TorchBackend).counts();
  let last = now();
  return () => {
    const before = last;
    last = now();
    return {
      calls: last.calls - before.calls,
      uploads: last.uploads - before.uploads,
      reads: last.reads - before.reads,
    };
  };
}

export function describeCounts({ calls, uploads, reads }: Counts): string {
  const count = (number: number, noun: string): string => `${+number.toFixed(1)} ${noun}${number === 1 ? "" : "s"}`;
  return `${count(calls, "call")} of ATen, ${count(uploads, "upload")} and ${count(reads, "host read")}`;
}
