import { type MuonStep, type MuonWeight, NEWTON_SCHULZ, type Ops } from "../ops.js";
import { matrixShape, type Tensor } from "../tensor.js";
import { type Handle, type ScalarType, TYPES } from "./addon.js";
import type { Device } from "./device.js";

/** Muon takes matrices of one shape together, up to this many numbers, because a GPU would wait for a launch for each. */
const STACK_NUMBERS = 2 ** 24;

/** Iterates in `type`, as `torch.optim.Muon` does in bf16. `blocks` is [count, rows, columns], with no more rows than columns. */
function orthogonalise(device: Device, blocks: Handle, type: ScalarType): Handle {
  const { aten } = device;
  const { steps, a, b, c, minNorm } = NEWTON_SCHULZ;
  const x = aten.to(aten.div(blocks, aten.clampMin_(aten.vectorNorm(blocks, 2, [1, 2], true), minNorm)), type);
  for (let step = 0; step < steps; step++) {
    device.run(() => {
      const gram = aten.matmul(x, aten.transpose(x, 1, 2));
      aten.copy_(x, aten.baddbmm(x, aten.baddbmm(gram, gram, gram, b, c), x, a, 1));
    });
  }
  return x;
}

function muon(device: Device, weights: readonly MuonWeight[], step: MuonStep, type: ScalarType): void {
  const { aten } = device;
  const [values, gradients, momenta] = writableOf(device, weights, ["value", "gradient", "momentum"]);
  if (step.gradientScale !== 1) aten.mulEach_(gradients, step.gradientScale);
  aten.lerpEach_(momenta, gradients, 1 - step.momentum);
  aten.lerpEach_(gradients, momenta, step.momentum);
  aten.mulEach_(values, 1 - step.learningRate * step.weightDecay);

  const byShape: Map<string, { rows: number; columns: number; targets: Handle[]; directions: Handle[] }> = new Map();
  for (const [at, { value, rowBlocks }] of weights.entries()) {
    const [, columns] = matrixShape(value);
    const [targets = [], directions = []] = [values, gradients].map((all) =>
      aten.split(all[at] as Handle, rowBlocks, 0),
    );
    for (const [block, rows] of rowBlocks.entries()) {
      const alike = byShape.get(`${rows} ${columns}`) ?? { rows, columns, targets: [], directions: [] };
      byShape.set(`${rows} ${columns}`, alike);
      alike.targets.push(targets[block] as Handle);
      alike.directions.push(directions[block] as Handle);
    }
  }
  for (const { rows, columns, targets, directions } of byShape.values()) {
    // A tall block is turned on its side, which makes XXᵀ the smaller of the two possible squares.
    const lay = (blocks: Handle): Handle => (rows > columns ? aten.transpose(blocks, 1, 2) : blocks);
    const rate = step.learningRate * 0.2 * Math.sqrt(Math.max(rows, columns));
    const count = Math.ceil(STACK_NUMBERS / (rows * columns));
    while (targets.length > 0) {
      device.run(() => {
        const updates = lay(orthogonalise(device, lay(aten.stack(directions.splice(0, count))), type));
        aten.addEach_(targets.splice(0, count), aten.unbind(aten.to(updates, TYPES.fp32)), -rate);
      });
    }
  }
  aten.zeroEach_(gradients);
}

/** For each of `kinds`, that tensor of every weight. */
function writableOf<const Kinds extends readonly string[]>(
  device: Device,
  weights: readonly Record<Kinds[number], Tensor>[],
  kinds: Kinds,
): { [At in keyof Kinds]: Handle[] } {
  return kinds.map((kind: Kinds[number]) => weights.map((weight) => device.writable(weight[kind]))) as {
    [At in keyof Kinds]: Handle[];
  };
}

export function optimizerOps(device: Device, type: ScalarType): Pick<Ops, "sumsOfSquares" | "adamw" | "muon"> {
  const { aten } = device;
  return {
    sumsOfSquares: (tensors) =>
      device.make(() => {
        if (tensors.length === 0) return aten.zeros([0], TYPES.fp32);
        return aten.square(aten.stack(aten.normOfEach(tensors.map((tensor) => device.as(tensor)))));
      }),
    adamw: (weights, { step, learningRate, beta1, beta2, weightDecay, epsilon, gradientScale }) =>
      device.run(() => {
        if (weights.length === 0) return;
        const [values, gradients, means, variances] = writableOf(device, weights, [
          "value",
          "gradient",
          "mean",
          "variance",
        ]);
        // The fused kernel can scale gradients itself, but not on every device.
        if (gradientScale !== 1) aten.mulEach_(gradients, gradientScale);
        const steps: Handle[] = Array(weights.length).fill(aten.full([], step, TYPES.fp32));
        const settings = [learningRate, beta1, beta2, weightDecay, epsilon] as const;
        aten.fusedAdamw_(values, gradients, means, variances, [], steps, ...settings, false, false);
        aten.zeroEach_(gradients);
      }),
    muon: (weights, step) => {
      if (weights.length > 0) device.run(() => muon(device, weights, step, type));
    },
  };
}
