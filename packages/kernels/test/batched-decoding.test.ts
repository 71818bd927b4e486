import * as tf from "@tensorflow/tfjs-core";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { TFJS_NAME } from "../src/tensorflow/raw-ops.js";
import { backendsUnderTest } from "./backends.js";
import { Fixture, relativeError } from "./op-fixture.js";

const [reference, tensorflow] = ["reference", "tensorflow"].map((asked) =>
  backendsUnderTest.find(({ name }) => name === asked),
);
const heads = { heads: 4, kvHeads: 2, headSize: 4 };
const [WIDTH, PACKED] = [16, 32];
const range = (count, first = 0) => Array.from({ length: count }, (_, at) => first + at);

/** Two layers of attention. It gives a function that makes the inputs of a pass, and gives one that runs it. */
function tinyDecoder(ops, blocks) {
  const f = new Fixture(ops);
  const matrix = ops.matrix({ type: "fp32", outputs: PACKED, inputs: WIDTH });
  matrix.setRows(0, f.numbers([PACKED, WIDTH], { deviation: 0.25 }));
  const norm = { kind: "rms", epsilon: 1e-5, gain: { value: f.input([WIDTH]) } };
  const caches = range(2).map(() => ops.cache(heads, blocks, "fp32"));
  onTestFinished(() => [matrix, ...caches].map((each) => each.dispose()));
  return (segments) => {
    const rows = segments.flatMap(({ rows }) => {
      const tensor = f.input([rows, WIDTH]);
      return range(rows).map((row) => ({ tensor, row }));
    });
    const angles = f.input([rows.length, 4]);
    return () => {
      const plan = ops.planAttention(segments);
      const output = caches.reduce(
        (state, cache) => plan.attend(matrix.project(state, { norm }), cache, { heads }, angles),
        ops.stackRows(rows, WIDTH),
      );
      plan.dispose();
      return output;
    };
  };
}

test.for([reference, tensorflow])("on $name, a cache grows as blocks are used", async ({ open, skip }, context) => {
  context.skip(Boolean(skip));
  const ops = await open("fp32");
  const [cache, blockBytes] = [ops.cache(heads, 10 ** 6, "fp32"), ops.cacheBlockBytes(heads, "fp32")];
  const largest = () => Math.max(...Object.values(tf.engine().registeredVariables).map(({ size }) => 4 * size));
  const blocksAfter = (block) => {
    cache.copy(0, 32 * block);
    return Math.floor(largest() / blockBytes);
  };
  expect([1, 2, 3, 0, 20].map(blocksAfter)).toEqual([2, 4, 4, 4, 32]);
  expect(() => blocksAfter(10 ** 6)).toThrow(/outside a cache of 1000000/);
  expect(() => blocksAfter(-1)).toThrow(RangeError);
  cache.dispose();
});

describe.skipIf(tensorflow.skip)("on TensorFlow", () => {
  test("a pass takes the same ops however many requests and rows it holds, and none copies the cache", async () => {
    const prepare = tinyDecoder(await tensorflow.open("fp32"), 256);
    prepare([{ rows: 1, start: 0, blocks: [255] }])();
    const node = tf.findBackend(TFJS_NAME);
    const { binding } = node;
    const spy = vi.fn(binding.executeOp);
    node.binding = Object.create(binding, { executeOp: { value: spy } });
    onTestFinished(() => void Object.assign(node, { binding }));
    const opsOf = (writing, reading, promptRows) => {
      const pass = prepare([
        ...range(writing).map((at) => ({ rows: 1 + (at % 3), start: at, blocks: [at] })),
        ...range(reading, 100).map((at) => ({ rows: promptRows, start: 0, blocks: [at, at + 100] })),
      ]);
      spy.mockClear();
      pass();
      return spy.mock.calls.map(([name]) => name);
    };
    expect(opsOf(24, 0)).toEqual(opsOf(2, 0));
    const few = opsOf(1, 1, 17);
    expect(opsOf(24, 3, 60)).toEqual(few);
    // A reshape shares its input's memory too.
    const asLarge = spy.mock.results.flatMap(({ value }, at) =>
      tf.util.sizeFromShape(value[0].shape) >= 256 * 32 * 16 ? [few[at]] : [],
    );
    expect(new Set(asLarge)).toEqual(new Set(["InplaceUpdate", "Reshape"]));
  });

  test("short, long and new sequences in one pass get the reference's results, while the cache grows", async () => {
    // A long sequence, cheaply: it has the same block over and over.
    const long = [...Array(32).fill(3), 4];
    const passes = [
      [{ rows: 5, start: 0, blocks: [0] }],
      [{ rows: 32, start: 0, blocks: [3] }],
      [
        { rows: 2, start: 1024, blocks: long },
        { rows: 20, start: 0, blocks: [70] },
        { rows: 3, start: 5, blocks: [0], positions: [5, 6, 6] },
        { rows: 33, start: 0, blocks: [2, 1] },
        { rows: 1, start: 0, blocks: [71] },
      ],
    ];
    const resultOn = async ({ open }) => {
      const ops = await open("fp32");
      const prepare = tinyDecoder(ops, 72);
      return ops.read(passes.map((segments) => prepare(segments)()).at(-1));
    };
    expect(relativeError(await resultOn(tensorflow), await resultOn(reference))).toBeLessThan(1e-5);
  });
});
