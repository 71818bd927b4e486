import type { Heads, Ops } from "../ops.js";
import { matrixShape, type Tensor } from "../tensor.js";
import type { Handle } from "./addon.js";
import type { Device } from "./device.js";

/** Turns the query and key heads of `rows` packed rows in place, or with a `direction` of -1 turns them back. */
export function rotate(
  device: Device,
  qkv: Handle,
  rows: number,
  angles: Tensor,
  layout: Heads,
  direction: 1 | -1,
): void {
  const { aten } = device;
  const { heads, kvHeads, headSize } = layout;
  const [period, rotated] = matrixShape(angles);
  const length = rows % period === 0 ? period : rows;
  const { memo, handle } = device.own(angles);
  // Each [length, 1, rotated / 2]. Every layer of a pass asks for the same.
  const [cosines, sines] = memo.get(`halves ${length}`, () => {
    const positions = (): Int32Array => Int32Array.from({ length }, (_, row) => row % period);
    const table = length === period ? handle : aten.indexSelect(handle, 0, device.indices(positions()));
    return aten.split(aten.view(table, [length, 1, rotated]), [rotated / 2, rotated / 2], 2) as [Handle, Handle];
  });
  const turning = aten.narrow(aten.view(qkv, [-1, length, heads + 2 * kvHeads, headSize]), 2, 0, heads + kvHeads);
  const [x, y] = aten.split(turning, [rotated / 2, rotated / 2, headSize - rotated], 3) as [Handle, Handle];
  // The products are in fp32, so a 16-bit result is rounded only once.
  const [xCosines, xSines] = [aten.mul(x, cosines), aten.mul(x, direction === 1 ? sines : aten.mulNumber(sines, -1))];
  aten.addcmulInto(xCosines, y, sines, -direction, x);
  aten.addcmulInto(xSines, y, cosines, 1, y);
}

export function rotaryOps(device: Device): Pick<Ops, "rotary" | "rotaryBackward"> {
  const turn =
    (direction: 1 | -1): Ops["rotary"] =>
    (qkv, angles, heads) => {
      device.run(() => rotate(device, device.writable(qkv), matrixShape(qkv)[0], angles, heads, direction));
      return qkv;
    };
  return { rotary: turn(1), rotaryBackward: turn(-1) };
}
