// Ranks of which the last asks ATen for more memory than any machine has, in its steps.
import { crewMain } from "@offramp/core-parallel";
import { openBackend } from "@offramp/kernels";
import { createRank } from "../dist/run/rank.js";

/** Makes the next call of one of ATen's operators on this thread meet a real refusal, once `when` says so. */
export async function refuseMemory(operator, when = () => true) {
  const probe = (await openBackend({ backend: "torch", device: "cpu", threads: 1 })).variable([1]);
  const { aten } = probe.device;
  probe.dispose();
  const real = aten[operator];
  aten[operator] = (...args) => {
    if (!when(...args)) return real(...args);
    aten[operator] = real;
    return aten.empty([2 ** 25, 2 ** 25], probe.stored);
  };
}

export default crewMain((context) => ({
  ...createRank(context),
  refuseMemory: (operator) => context.world.rank === context.world.size - 1 && refuseMemory(operator),
}));
