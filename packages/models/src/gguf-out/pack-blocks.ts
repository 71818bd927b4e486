// Lays rounded rows out as GGUF's blocks, one for each span.
import type { RoundedRows } from "@offramp/kernels";
import { typeNamed } from "../gguf/types.js";
import { wordOfHalf } from "./half.js";
import type { SearchedGrid } from "./round-rows.js";

interface Block {
  readonly rows: RoundedRows;
  readonly bytes: Uint8Array;
  readonly view: DataView;
  readonly span: number;
  /** Which span it holds. */
  index: number;
}

/** Writes one field of a block from the byte `at` on, and gives the next byte. */
type Field = (block: Block, at: number) => number;

const half =
  (key: "scales" | "offsets"): Field =>
  ({ rows, view, index }, at) => {
    view.setUint16(at, wordOfHalf(rows[key]?.[index] as number), true);
    return at + 2;
  };

/** So many `bits` of each code, from its `lowest` bit on. The codes that share a byte are `apart` in the row. */
const plane =
  (bits: number, lowest: number, apart: number): Field =>
  ({ rows: { codes }, bytes, span, index }, at) => {
    const mask = (1 << bits) - 1;
    let next = at;
    for (let from = index * span; from < (index + 1) * span; next += apart) {
      for (let shift = 0; shift < 8; shift += bits) {
        for (let to = next; to < next + apart; to++)
          (bytes[to] as number) |= (((codes[from++] as number) >> lowest) & mask) << shift;
      }
    }
    return next;
  };

const signedCodes: Field = ({ rows: { codes }, bytes, index }, at) => {
  for (let own = 0; own < 32; own++) bytes[at + own] = (codes[32 * index + own] as number) - 128;
  return at + 32;
};

const byteFactors: Field = ({ rows: { factors }, bytes, index }, at) => {
  for (let own = 0; own < 16; own++) bytes[at + own] = factors?.[16 * index + own] as number;
  return at + 16;
};

/** Eight factors and eight of the offsets', of six bits each. The last four of each kind are split over two bytes. */
const sixBitFactors: Field = ({ rows: { factors, offsetFactors }, bytes, index }, at) => {
  for (let own = 0; own < 8; own++) {
    const kind = own >> 2;
    const place = own & 3;
    const list = (kind === 0 ? factors : offsetFactors) as Int8Array;
    const late = list[8 * index + place + 4] as number;
    bytes[at + own] = (list[8 * index + place] as number) | ((late >> 4) << 6);
    (bytes[at + 8 + place] as number) |= (late & 15) << (4 * kind);
  }
  return at + 12;
};

const [scale, offset] = [half("scales"), half("offsets")];

const FIELDS: Readonly<Record<SearchedGrid, readonly Field[]>> = {
  Q8_0: [scale, signedCodes],
  Q6_K: [plane(4, 0, 64), plane(2, 4, 32), byteFactors, scale],
  Q5_K: [scale, offset, sixBitFactors, plane(1, 4, 32), plane(4, 0, 32)],
  Q5_0: [scale, plane(1, 4, 1), plane(4, 0, 16)],
  Q4_K: [scale, offset, sixBitFactors, plane(4, 0, 32)],
  IQ4_NL: [scale, plane(4, 0, 16)],
};

export function packBlocks(rows: RoundedRows): Uint8Array {
  const type = typeNamed(rows.grid);
  const bytes = new Uint8Array(rows.scales.length * type.bytes);
  const fields = FIELDS[rows.grid as SearchedGrid];
  const view = new DataView(bytes.buffer);
  const block = { rows, bytes, view, span: type.span, index: 0 };
  for (let at = 0; block.index < rows.scales.length; block.index++) for (const field of fields) at = field(block, at);
  return bytes;
}
