import { describe, expect, it } from "vitest";
import { ALL_CASES } from "../../base/test/all-cases.js";
import type { Backend } from "../src/backend.js";
import type { Precision } from "../src/ops.js";
import { openReferenceBackend } from "../src/reference/backend.js";
import { backendsUnderTest, hasOwnProducts } from "./backends.js";
import { type OpCase, opCases } from "./op-cases.js";
import { Fixture, type Result, relativeError } from "./op-fixture.js";

/** The most that rounding to bf16 changes a number by, as a share of it. Neighbours are twice as far apart. */
const BF16_ROUNDING = 2 ** -8;
const FP16_ROUNDING = 2 ** -11;
/** The error of a sum of products of bytes, as a share of a usual sum, where it is largest: on AVX2. */
const INT8_ERROR = 0.026;

/** The allowed error, as a share of the result's largest magnitude. */
function tolerance(backend: Backend, { products }: OpCase, result: string) {
  const fp32 = 1e-5;
  if (result === "topTokens") return 0;
  if (result === "momentum" || (result === "biasGradient" && products === "direct") || !products) return fp32;
  if (backend.precision === "fp32") return products === "iterated" ? 10 * fp32 : fp32;
  if (backend.name === "torch") {
    // As under autocast, every product's result is rounded, and so are a bias, the logits and attention's probabilities.
    const rounding = backend.precision === "bf16" ? BF16_ROUNDING : FP16_ROUNDING;
    return { direct: 2, attention: 4, chained: 4, iterated: 16 }[products] * rounding;
  }
  if (backend.precision === "int8") return (products === "direct" ? 2 : 4) * INT8_ERROR;
  if (backend.precision === "int16") {
    // Against unrounded products. Its rounding is like fp16's in size.
    return products === "attention" ? fp32 : { direct: 2, chained: 4, iterated: 16 }[products] * FP16_ROUNDING;
  }
  if (backend.precision === "fp16") {
    const isExact = products === "direct" || products === "attention" || result === "losses";
    return isExact ? fp32 : (products === "chained" ? 2 : 16) * FP16_ROUNDING;
  }
  // On CPUs that multiply bf16, attention rounds its probabilities and their gradients. Elsewhere it is in fp32.
  if (products === "attention") return /amx|avx512-bf16/.test(backend.device) ? 2 * BF16_ROUNDING : fp32;

  // TensorFlow's bf16 product rounds its result too.
  const roundsResults = backend.name === "tensorflow";
  // Operands that come straight from the arguments round the same way everywhere, so bf16 earns no slack.
  if (products === "direct" || result === "losses") return roundsResults ? 2 * BF16_ROUNDING : fp32;
  // An operand that was itself computed can differ in its last bit, and so round to the other neighbour.
  if (products === "chained") return (roundsResults ? 4 : 2) * BF16_ROUNDING;
  // Fifteen such products in a row, in an iteration whose slope reaches 3.4.
  return 16 * BF16_ROUNDING;
}

function runCase(backend: Backend, opCase: OpCase) {
  const before = backend.liveTensors;
  const fixture = new Fixture(backend);
  const results = fixture.finish(opCase.run(fixture));
  expect(backend.liveTensors, "tensors alive").toBe(before);
  return results;
}

describe.each(backendsUnderTest)("$label", ({ skip, open }) => {
  it.skipIf(skip)("rounds fp16 operands as IEEE 754 does", async () => {
    const ops = await open("fp16");
    const cases = [
      [1 + 2 ** -11, 1],
      [1 + 3 * 2 ** -11, 1 + 2 ** -9],
      [-65_519, -65_504],
      [65_520, Number.POSITIVE_INFINITY],
      [3 * 2 ** -25, 2 ** -23],
      [2 ** -25, 0],
      [Number.NaN, Number.NaN],
    ];
    const [input, one] = [
      ops.tensor(
        Float32Array.from(cases, ([value]) => value),
        [cases.length, 1],
      ),
      ops.variable([1, 1]),
    ];
    ops.assign(one, Float32Array.of(1));
    const product = ops.linear(input, { weight: { value: one } });
    expect([...ops.read(product)]).toEqual(cases.map(([, rounded]) => rounded));
    for (const tensor of [input, one, product]) tensor.dispose();
  });
});

const exactResults = new Map<OpCase, Record<string, Result>>();

describe.each<Precision>(["fp32", "bf16", "fp16", "int16", "int8"])("%s", (precision) => {
  // The reference keeps fp32 for the integers.
  const referenceResults = precision === "fp32" || precision.startsWith("int") ? exactResults : new Map();
  const expectedOf = (opCase: OpCase) => {
    const results = referenceResults.get(opCase) ?? runCase(openReferenceBackend(precision), opCase);
    referenceResults.set(opCase, results);
    return results;
  };

  // On a CPU, fp16 splits a large case as fp32 or bf16 does. `pnpm check-gpu` names a device, and runs them all.
  const takesLarge = precision !== "fp16" || ALL_CASES || process.env.OFFRAMP_TEST_DEVICE;
  // Attention and Muon never multiply bytes.
  const isOwn = ({ products }: OpCase) => precision !== "int8" || products === "direct" || products === "chained";
  const cases = opCases.filter((one) => (takesLarge || !one.isLarge) && isOwn(one));

  const backends = backendsUnderTest.filter(({ label }) => hasOwnProducts(label, precision));
  describe.each(backends.map((entry) => [entry.label, entry] as const))("%s", (_, { skip, open }) => {
    let opened: Promise<Backend> | undefined;

    // The precision matters only to products.
    for (const opCase of cases.filter(({ products }) => products || precision === "fp32")) {
      it(opCase.name, async (context) => {
        context.skip(skip !== undefined, skip);
        opened ??= open(precision);
        const backend = await opened;
        const expected = expectedOf(opCase);
        // The reference has nothing to be compared with here, but must pass the case's own checks and stay finite.
        const actual = backend.name === "reference" ? expected : runCase(backend, opCase);

        expect(Object.keys(actual)).toEqual(Object.keys(expected));
        for (const [name, { shape, values }] of Object.entries(actual)) {
          expect(shape, `shape of ${name}`).toEqual(expected[name].shape);
          expect(values.every(Number.isFinite), `${name} is finite`).toBe(true);
          const error = relativeError(values, expected[name].values);
          expect.soft(error, `error in ${name}`).toBeLessThanOrEqual(tolerance(backend, opCase, name));
        }
      });
    }
  });
});
