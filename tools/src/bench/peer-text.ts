// The very tokens that a run of ours reads, for a peer.
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { type CorpusOptions, openCorpus, Sampler } from "@offramp/data";

interface Reading extends Pick<CorpusOptions, "tokenizer" | "cacheDir" | "sequenceLength" | "seed"> {
  readonly seed: number;
  readonly sequences: number;
}

/** Both are files of int32. */
export interface PeerText {
  /** [sequences, sequenceLength + 1], in the order that they are trained on. */
  readonly samples: string;
  readonly validation: string;
  readonly validationBytes: number;
}

export async function writePeerText(
  { train, validation }: Record<"train" | "validation", string>,
  { sequences, ...reading }: Reading,
): Promise<PeerText> {
  const corpus = await openCorpus({ ...reading, paths: [train], validationPaths: [validation] });
  try {
    const sampler = new Sampler(corpus.train, reading);
    const samples = Array.from({ length: sequences }, (_, at) => {
      const { inputs, targets } = sampler.batch(at, 1);
      return Buffer.from(Int32Array.of(...inputs, targets.at(-1) as number).buffer);
    });
    const paths = {
      samples: join(reading.cacheDir, "samples.i32"),
      validation: join(reading.cacheDir, "validation.i32"),
    };
    await writeFile(paths.samples, Buffer.concat(samples));
    await writeFile(paths.validation, corpus.validation.read(0, corpus.validation.length));
    return { ...paths, validationBytes: corpus.validationBytes };
  } finally {
    corpus.close();
  }
}
