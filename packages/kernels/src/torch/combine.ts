import type { Ops } from "../ops.js";
import { checkCombinations, type Region, rectangleOf } from "../regions.js";
import type { Handle } from "./addon.js";
import type { Device } from "./device.js";

/** A view of the region as a matrix. `whole` has its tensor's numbers. */
export function viewOf({ aten }: Device, whole: Handle, region: Region): Handle {
  const { height, width, top, rows, left, columns } = rectangleOf(region);
  const matrix = aten.view(whole, [height, width]);
  const band = rows === height ? matrix : aten.narrow(matrix, 0, top, rows);
  return columns === width ? band : aten.narrow(band, 1, left, columns);
}

export function combineOp(device: Device): Ops["combine"] {
  const { aten, session } = device;
  return (combinations, factor) =>
    device.run(() => {
      const checked = checkCombinations(combinations);
      const targets = checked.map(({ target }) => viewOf(device, device.writable(target.tensor), target));
      const scaled = targets.filter((_, at) => factor !== 0 || !checked[at]?.source);
      if (scaled.length > 0 && factor === 0) aten.zeroEach_(scaled);
      else if (scaled.length > 0 && factor !== 1) aten.mulEach_(scaled, factor);
      for (const [at, { source }] of checked.entries()) {
        if (!source) continue;
        const target = targets[at] as Handle;
        const term = aten.reshape(viewOf(device, device.stored(source.tensor), source), session.shapeOf(target));
        (factor === 0 ? aten.copy_ : aten.add_)(target, term);
      }
    });
}
