// The bits of ../random.ts, made on the device. ATen has no arithmetic on unsigned words, so these are int32.
import type { Dropout, Ops } from "../ops.js";
import { dropThreshold } from "../random.js";
import { matrixShape } from "../tensor.js";
import { type Handle, TYPES } from "./addon.js";
import type { Device } from "./device.js";

const SIGN_BIT = 1 << 31;

/** `mix` of each word, in place. */
export function mixWords(device: Device, words: Handle): Handle {
  const { aten } = device;
  // The shift copies the sign, which the mask takes away again.
  const fold = (bits: number): Handle =>
    device.run(() => aten.xor_(words, aten.andNumber_(aten.shiftRight(words, bits), -1 >>> bits)));
  fold(16);
  aten.mulNumber_(words, 0x7feb352d);
  fold(15);
  aten.mulNumber_(words, 0x846ca68b | 0);
  fold(16);
  return words;
}

/** `randomBits` for int32 rows and columns that broadcast together, and have their words of the key added. It overwrites both. */
function randomBits(device: Device, rows: Handle, columns: Handle): Handle {
  return mixWords(device, device.aten.xor(mixWords(device, rows), mixWords(device, columns)));
}

/** [rows, columns]: true where an element is dropped. */
export function droppedMask(device: Device, { rate, key, firstRow }: Dropout, rows: number, columns: number): Handle {
  const { aten } = device;
  const from = (first: number, count: number): Handle => aten.addNumber_(aten.arange(count, TYPES.int32), first | 0);
  const bits = randomBits(device, aten.view(from(key[0] + firstRow, rows), [rows, 1]), from(key[1], columns));
  // With their top bits flipped, signed words are in the order of the unsigned ones.
  return aten.lessThanNumber(aten.xorNumber_(bits, SIGN_BIT), dropThreshold(rate) ^ SIGN_BIT);
}

export function dropoutOp(device: Device): Ops["dropout"] {
  const { aten } = device;
  return (input, dropout, groupScales) =>
    device.make(() => {
      const output = aten.mulNumber(device.as(input), 1 / (1 - dropout.rate));
      if (dropout.rate > 0) aten.maskedFill_(output, droppedMask(device, dropout, ...matrixShape(input)), 0);
      if (groupScales)
        aten.mul_(aten.view(output, [groupScales.length, -1]), device.floats(groupScales, [groupScales.length, 1]));
      return output;
    });
}
