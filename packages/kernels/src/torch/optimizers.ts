import { type MuonStep, type MuonWeight, NEWTON_SCHULZ, type Ops } from "../ops.js";
import { matrixShape } from "../tensor.js";
import { type Handle, type ScalarType, TYPES } from "./addon.js";
import type { Device } from "./device.js";

/** Iterates in `type`, as `torch.optim.Muon` does in bf16. `block` is wider than it is tall. */
function orthogonalise({ aten }: Device, block: Handle, type: ScalarType): Handle {
  const { steps, a, b, c, minNorm } = NEWTON_SCHULZ;
  let x = aten.to(aten.div(block, aten.clampMin_(aten.vectorNorm(block, 2), minNorm)), type);
  for (let step = 0; step < steps; step++) {
    const gram = aten.linear(x, x);
    x = aten.addmm(x, aten.addmm(gram, gram, gram, b, c), x, a, 1);
  }
  return x;
}

function muon(device: Device, weight: MuonWeight, step: MuonStep, type: ScalarType): void {
  const { aten } = device;
  const [, columns] = matrixShape(weight.value);
  const [value, momentum] = [device.writable(weight.value), device.writable(weight.momentum)];
  const gradient = aten.mulNumber_(device.writable(weight.gradient), step.gradientScale);
  aten.lerp_(momentum, gradient, 1 - step.momentum);
  const lookAhead = aten.split(aten.lerp_(gradient, momentum, step.momentum), weight.rowBlocks, 0);
  const blocks = aten.split(aten.mulNumber_(value, 1 - step.learningRate * step.weightDecay), weight.rowBlocks, 0);
  for (const [at, rows] of weight.rowBlocks.entries()) {
    // A tall block is turned on its side, which makes XXᵀ the smaller of the two possible squares.
    const lay = (matrix: Handle): Handle => (rows > columns ? aten.t(matrix) : matrix);
    const rate = step.learningRate * 0.2 * Math.sqrt(Math.max(rows, columns));
    device.run(() =>
      aten.add_(blocks[at] as Handle, lay(orthogonalise(device, lay(lookAhead[at] as Handle), type)), -rate),
    );
  }
  aten.zero_(gradient);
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
        const [values, gradients, means, variances] = (["value", "gradient", "mean", "variance"] as const).map((kind) =>
          weights.map((weight) => device.writable(weight[kind])),
        ) as [Handle[], Handle[], Handle[], Handle[]];
        // The fused kernel can scale gradients itself, but not on every device.
        if (gradientScale !== 1) aten.mulEach_(gradients, gradientScale);
        const steps: Handle[] = Array(weights.length).fill(aten.full([], step, TYPES.fp32));
        const settings = [learningRate, beta1, beta2, weightDecay, epsilon] as const;
        aten.fusedAdamw_(values, gradients, means, variances, [], steps, ...settings, false, false);
        aten.zeroEach_(gradients);
      }),
    muon: (weights, step) => {
      for (const weight of weights) device.run(() => muon(device, weight, step, type));
    },
  };
}
