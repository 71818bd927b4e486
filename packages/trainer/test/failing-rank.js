// Ranks of which the last asks ATen for more memory than any machine has, in its steps.
import { crewMain } from "@offramp/core-parallel";
import { openBackend } from "@offramp/kernels";
import { createRank } from "../dist/run/rank.js";

/**
 * Makes the next call of an ATen operator, or of `read`, meet a real refusal on this thread, once `when` says so. That
 * can ask for the shape of the first argument.
 */
export async function refuseMemory(name, when = () => true) {
  const probe = (await openBackend({ backend: "torch", device: "cpu", threads: 1 })).variable([1]);
  const { aten, session } = probe.device;
  probe.dispose();
  const owner = name in aten ? aten : session;
  const real = owner[name];
  owner[name] = (...args) => {
    if (!when(() => session.shapeOf(args[0]))) return real(...args);
    owner[name] = real;
    return aten.empty([2 ** 25, 2 ** 25], probe.stored);
  };
}

export default crewMain((context) => ({
  ...createRank(context),
  refuseMemory: (operator) => context.world.rank === context.world.size - 1 && refuseMemory(operator),
}));
