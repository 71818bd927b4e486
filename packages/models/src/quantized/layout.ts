// How rounded rows lie in a file. A row is its codes, from the lowest bit of the first byte on, and then its scales in bf16.
import { crc32 } from "node:zlib";
import { GRIDS, type RoundedRows } from "@offramp/kernels";
import { z } from "zod";

export const FORMAT_VERSION = 1;
/** So many rows share a checksum. Any code is a valid one, so nothing else would show damage. */
export const CHECKED_ROWS = 64;
const SPAN = 64;

export const storedGrid = z.enum(["int4", "int5", "int6", "int8"]);
export type StoredGrid = z.output<typeof storedGrid>;

/** By a parameter's name: the length of its rows, and the grid of each band of them. */
export const matricesSchema = z.record(
  z.string(),
  z.object({ inputs: z.int().min(1), bands: z.array(storedGrid).min(1) }),
);
export type Matrices = z.output<typeof matricesSchema>;

export const bandName = (matrix: string, band: number): string => `${matrix}.${band}`;
export const checksumsName = (band: string): string => `${band}.checksums`;
export const inputScalesName = (matrix: string): string => `${matrix}.inputScales`;

function rowOf(grid: StoredGrid, inputs: number): Record<"bits" | "spans" | "codeBytes" | "bytes", number> {
  const [{ bits }, spans] = [GRIDS[grid], Math.ceil(inputs / SPAN)];
  const codeBytes = (spans * SPAN * bits) / 8;
  return { bits, spans, codeBytes, bytes: codeBytes + 2 * spans };
}

export const rowBytesOf = (grid: StoredGrid, inputs: number): number => rowOf(grid, inputs).bytes;

const viewOf = ({ buffer, byteOffset, byteLength }: ArrayBufferView): DataView =>
  new DataView(buffer, byteOffset, byteLength);

// Both directions move four codes at a time, as a word. A row's last word may reach into its scales.

export function packRows({ grid, codes, scales }: RoundedRows, inputs: number): Uint8Array {
  const { bits, spans, codeBytes, bytes } = rowOf(storedGrid.parse(grid), inputs);
  const packed = new Uint8Array((scales.length / spans) * bytes);
  const [from, to, scaleBits] = [viewOf(codes), viewOf(packed), viewOf(scales)];
  for (let start = 0, code = 0, scale = 0; start < packed.length; start += bytes) {
    for (let bit = 0; bit < 8 * codeBytes; bit += 4 * bits, code += 4) {
      const four = from.getInt32(code, true);
      const pairs = (four & 0xff00ff) | (((four >>> 8) & 0xff00ff) << bits);
      const word = (pairs & 0xffff) | ((pairs >>> 16) << (2 * bits));
      const at = start + (bit >> 3);
      to.setInt32(at, (packed[at] as number) | (word << (bit & 7)), true);
    }
    for (let span = 0; span < spans; span++, scale += 4) {
      if (scaleBits.getUint16(scale, true) !== 0) throw new Error(`A scale of ${grid} is not a bf16 number`);
      to.setUint16(start + codeBytes + 2 * span, scaleBits.getUint16(scale + 2, true), true);
    }
  }
  return packed;
}

export function unpackRows(packed: Uint8Array, grid: StoredGrid, inputs: number): RoundedRows {
  const { bits, spans, codeBytes, bytes } = rowOf(grid, inputs);
  const scaleBits = new Uint32Array((packed.length / bytes) * spans);
  const fours = new Int32Array((scaleBits.length * SPAN) / 4);
  const [from, pair, mask] = [viewOf(packed), 2 ** (2 * bits) - 1, (2 ** bits - 1) * 0x10001];
  for (let start = 0, four = 0, scale = 0; start < packed.length; start += bytes) {
    for (let bit = 0; bit < 8 * codeBytes; bit += 4 * bits) {
      const word = from.getInt32(start + (bit >> 3), true) >> (bit & 7);
      const pairs = (word & pair) | (((word >> (2 * bits)) & pair) << 16);
      fours[four++] = (pairs & mask) | (((pairs >> bits) & mask) << 8);
    }
    for (let span = 0; span < spans; span++)
      scaleBits[scale++] = from.getUint16(start + codeBytes + 2 * span, true) << 16;
  }
  return { grid, codes: new Uint8Array(fours.buffer), scales: new Float32Array(scaleBits.buffer) };
}

/** A CRC-32 of each `CHECKED_ROWS` rows, and of any that are left. */
export function checksumsOf(packed: Uint8Array, rowBytes: number): Uint8Array {
  const step = CHECKED_ROWS * rowBytes;
  const sums = Uint32Array.from({ length: Math.ceil(packed.length / step) }, (_, at) =>
    crc32(packed.subarray(at * step, (at + 1) * step)),
  );
  return new Uint8Array(sums.buffer);
}
