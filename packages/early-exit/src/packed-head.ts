import type {
  OldDecodingOps as DecodingOps,
  OldFusion as Fusion,
  OldPackedMatrix as PackedMatrix,
} from "@offramp/kernels";
import {
  type DecodingPass,
  type LinearLayer,
  type NormLayer,
  type PackedSublayer,
  type Packer,
  packSublayers,
  Scratch,
} from "@offramp/transformer";
import type { Head } from "./head.js";

/** Rows whose logits exist at once. */
const LOGIT_ROWS = 32;

/** One term of a head's entry. */
interface Term {
  readonly matrix: PackedMatrix;
  readonly fusion: Fusion;
  readonly readsPrevious: boolean;
}

interface Parts {
  readonly terms: readonly Term[];
  readonly sublayers: readonly PackedSublayer[];
  readonly fusion: Fusion;
  readonly output: PackedMatrix;
  readonly reducedOutput: PackedMatrix | undefined;
}

async function packTerms(packer: Packer, { entry }: Head): Promise<Term[]> {
  const term = async ({ weight, bias }: LinearLayer, norm?: NormLayer, readsPrevious = false): Promise<Term> => ({
    matrix: await packer.matrix(weight),
    fusion: { norm: norm && (await packer.norm(norm)), bias: bias && (await packer.vector(bias)), accumulate: true },
    readsPrevious,
  });
  if (entry?.kind !== "drafter") return entry ? [await term(entry.linear)] : [];
  return [
    await term(entry.state.linear, entry.state.norm),
    await term(entry.previous.linear, entry.previous.norm, true),
  ];
}

/** Is handed each row's logits in turn. It may change them, but not keep them. */
type UseLogits = (logits: Float32Array, row: number) => void;

/** A `Head` with its weights packed for decoding. */
export class PackedHead {
  readonly layer: number;
  readonly depth: number;
  /** Whether it reads the previous position's last state, and so can draft but never emit. */
  readonly isDrafter: boolean;
  /** How many of its sublayers keep keys and values. It must then see every token. */
  readonly cachedSublayers: number;
  readonly #shape: readonly [vocabulary: number, hidden: number];
  readonly #parts: Parts;
  readonly #features: Scratch;
  readonly #logits: Scratch;

  private constructor(
    ops: DecodingOps,
    head: Head,
    parts: Parts,
    /** The ids of the reduced vocabulary, if it has one. */
    readonly vocabulary: readonly number[] | undefined,
  ) {
    this.layer = head.layer;
    this.depth = head.depth;
    this.isDrafter = head.entry?.kind === "drafter";
    this.cachedSublayers = head.sublayers.filter(({ mixing }) => mixing.kind === "attention").length;
    this.#shape = head.output.whole.shape as [number, number];
    this.#parts = parts;
    this.#features = new Scratch(ops);
    this.#logits = new Scratch(ops);
  }

  static async pack(packer: Packer, head: Head, vocabulary?: readonly number[]): Promise<PackedHead> {
    const norm = head.norm && (await packer.norm(head.norm));
    const output = await packer.vocabulary(head.output, norm?.gain);
    const [terms, sublayers] = [await packTerms(packer, head), await packSublayers(packer, head.sublayers)];
    const reducedOutput = vocabulary && (await packer.someRows(head.output, vocabulary, norm?.gain));
    return new PackedHead(packer.ops, head, { terms, sublayers, fusion: { norm }, output, reducedOutput }, vocabulary);
  }

  /** Of weights, read for each prediction over the reduced vocabulary, or else the whole one. */
  get bytes(): number {
    const { terms, sublayers, output, reducedOutput = output } = this.#parts;
    return [...terms.map(({ matrix }) => matrix), ...sublayers, reducedOutput].reduce(
      (sum, { bytes }) => sum + bytes,
      0,
    );
  }

  /** What its last norm reads, good until the next call. `previous` is as for `Head.forward`. */
  features(pass: DecodingPass, state: Float32Array, previous?: Float32Array): Float32Array {
    const { terms, sublayers } = this.#parts;
    if (terms.length + sublayers.length === 0) return state;
    const features = this.#features.take(state.length);
    if (this.isDrafter) features.fill(0);
    else features.set(state);
    for (const { matrix, fusion, readsPrevious } of terms) {
      matrix.project(readsPrevious ? (previous as Float32Array) : state, features, fusion);
    }
    for (const sublayer of sublayers) sublayer.apply(pass, features);
    return features;
  }

  forLogits(features: Float32Array, use: UseLogits): void {
    this.#project(this.#parts.output, this.#shape[0], features, use);
  }

  /** The logits of `vocabulary`'s ids, in its order, or of all ids if there is none. */
  forReducedLogits(features: Float32Array, use: UseLogits): void {
    const { output, reducedOutput = output } = this.#parts;
    this.#project(reducedOutput, this.vocabulary?.length ?? this.#shape[0], features, use);
  }

  #project(matrix: PackedMatrix, width: number, features: Float32Array, use: UseLogits): void {
    const [, hidden] = this.#shape;
    for (let first = 0; first * hidden < features.length; first += LOGIT_ROWS) {
      const input = features.subarray(first * hidden, (first + LOGIT_ROWS) * hidden);
      const rows = input.length / hidden;
      const logits = this.#logits.take(rows * width);
      matrix.project(input, logits, this.#parts.fusion);
      for (let row = 0; row < rows; row++) use(logits.subarray(row * width, (row + 1) * width), first + row);
    }
  }
}
