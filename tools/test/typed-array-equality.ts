// Runs before every test file. Vitest compares typed arrays key by key, which takes seconds for a model's weights.
import { expect } from "vitest";

const bytesOf = (view) => Buffer.from(view.buffer, view.byteOffset, view.byteLength);

// Only the same bytes are settled here. Everything else is left to Vitest, so no verdict changes.
expect.addEqualityTesters([
  function sameBytes(one, other) {
    const alike = ArrayBuffer.isView(one) && one.constructor === other?.constructor;
    return (alike && bytesOf(one).equals(bytesOf(other))) || undefined;
  },
]);
