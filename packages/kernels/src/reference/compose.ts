import { activate } from "../host-backend.js";
import type { Ops } from "../ops.js";
import { tf } from "../tfjs.js";
import { activation, activationBackward } from "./activation.js";
import { attention, attentionBackward, cachedAttention } from "./attention.js";
import { dropout } from "./dropout.js";
import { linear, linearBackward } from "./linear.js";
import { crossEntropy, distil, score } from "./loss.js";
import { norm, normBackward } from "./norm.js";
import { adamw, muon } from "./optimizers.js";
import { checkIds, type Primitives } from "./primitives.js";
import { queryKeyNorm, queryKeyNormBackward } from "./query-key-norm.js";
import { rotate } from "./rotary.js";

/** Runs one op on the TensorFlow.js backend `backendName`, and then disposes its temporaries and `consumed`. */
export function runOp<Result>(backendName: string, compute: () => Result, consumed?: tf.Tensor): Result {
  activate(backendName);
  const result = tf.tidy(compute as () => tf.TensorContainer) as Result;
  consumed?.dispose();
  return result;
}

/** Every op, composed from `primitives` and the stock ops of the TensorFlow.js backend `backendName`. */
export function composeOps(backendName: string, primitives: Primitives): Ops {
  const run = <Result>(compute: () => Result, consumed?: tf.Tensor): Result => runOp(backendName, compute, consumed);
  // TensorFlow.js keeps the array that it is given.
  const copy = (values: Float32Array, shape: readonly number[]): tf.Tensor => tf.tensor(values.slice(), [...shape]);
  const read = (tensor: tf.Tensor): Float32Array => tensor.dataSync<"float32">().slice();

  return {
    tensor: (values, shape) => run(() => copy(values, shape)),
    build: (shape, fill) => {
      const values = new Float32Array(tf.util.sizeFromShape([...shape]));
      fill(values);
      return run(() => tf.tensor(values, [...shape]));
    },
    withPart: (variable, first, count, use) => {
      const thirds = (): tf.Tensor[] =>
        tf.split(tf.reshape(variable, [-1]), [first, count, variable.size - first - count]);
      const part = run(() => tf.variable(thirds()[1] as tf.Tensor, false));
      use(part);
      run(() => variable.assign(tf.reshape(tf.concat(thirds().with(1, part)), variable.shape)), part);
    },
    variable: (shape) => run(() => tf.variable(tf.fill([...shape], 0, "float32"), false)),
    assign: (variable, values) => run(() => variable.assign(copy(values, variable.shape))),
    read,
    view: read,
    sliceRows: (input, first, count) => run(() => tf.slice(input, first, count)),
    add: (sum, addend) => run(() => tf.add(sum, addend), sum),

    embedding: (table, ids) => {
      checkIds(ids, table.value);
      return run(() => tf.gather(table.value, tf.tensor1d(ids)));
    },
    embeddingBackward: (outputGradient, { value, gradient }, ids) => {
      checkIds(ids, value);
      if (gradient) run(() => primitives.addToRows(gradient, ids, outputGradient));
    },

    norm: (input, layer) => run(() => norm(input, layer)),
    normBackward: (outputGradient, input, layer, sum) =>
      run(() => {
        const gradient = normBackward(outputGradient, input, layer);
        return sum ? tf.add(sum, gradient) : gradient;
      }, sum),

    linear: (...args) => run(() => linear(primitives, ...args)),
    linearBackward: (...args) => run(() => linearBackward(primitives, ...args)),

    activation: (...args) => run(() => activation(...args)),
    activationBackward: (...args) => run(() => activationBackward(...args)),

    queryKeyNorm: (...args) => run(() => queryKeyNorm(...args)),
    queryKeyNormBackward: (gradient, ...args) => run(() => queryKeyNormBackward(gradient, ...args), gradient),

    rotary: (qkv, angles, heads) => run(() => rotate(qkv, angles, heads, 1), qkv),
    rotaryBackward: (gradient, angles, heads) => run(() => rotate(gradient, angles, heads, -1), gradient),

    attention: (...args) => ({ output: run(() => attention(primitives, ...args)), saved: [] }),
    attentionBackward: (outputGradient, qkv, _attended, settings) =>
      run(() => attentionBackward(primitives, outputGradient, qkv, settings)),
    cachedAttention: (...args) => run(() => cachedAttention(primitives, ...args)),

    dropout: (...args) => run(() => dropout(primitives, ...args)),

    crossEntropy: (...args) => run(() => crossEntropy(primitives, ...args)),
    score: (...args) => run(() => score(primitives, ...args)),
    distil: (...args) => run(() => distil(primitives, ...args)),

    sumsOfSquares: (tensors) =>
      run(() => {
        const sums = tensors.map((tensor) => tf.tidy(() => primitives.sumOfSquares(tensor)));
        return sums.length > 0 ? tf.stack(sums) : tf.zeros([0]);
      }),
    adamw: (...args) => run(() => adamw(...args)),
    muon: (weights, step) => {
      for (const weight of weights) run(() => muon(primitives, weight, step));
    },
  };
}
