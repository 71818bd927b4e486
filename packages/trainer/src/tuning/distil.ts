import type { Ops, Tensor, Weight } from "@offramp/kernels";
import { consume, type Parameter, type PassContext } from "@offramp/transformer";

interface Prediction {
  readonly input: Tensor;
  readonly output: Parameter;
}

/**
 * `ops.distil`, for output matrices that may be split over tensor ranks. A step covers few ids, so every rank gathers
 * their rows and works out the whole loss.
 */
export function distilOverRanks(
  { ops, group }: PassContext,
  teacher: Prediction,
  students: readonly (Prediction & { readonly scale: number })[],
  settings: Parameters<Ops["distil"]>[2],
): ReturnType<Ops["distil"]> {
  if (group.ranks.size === 1) return ops.distil(teacher, students, settings);
  const { ids } = settings;
  const gathered: Map<Parameter, Weight> = new Map();
  for (const output of new Set([teacher, ...students].map((one) => one.output))) {
    const value = group.lookUp(output, ids);
    gathered.set(output, { value, gradient: output.gradient && ops.variable(value.shape, "brief") });
  }
  const onGathered = <One extends Prediction>(one: One): Omit<One, "output"> & { output: Weight } => ({
    ...one,
    output: gathered.get(one.output) as Weight,
  });
  const results = ops.distil(onGathered(teacher), students.map(onGathered), {
    ...settings,
    ids: ids.map((_, at) => at),
  });
  for (const [output, { value, gradient }] of gathered) {
    if (gradient) consume(gradient, () => group.lookUpBackward(gradient, output, ids));
    value.dispose();
  }
  return results;
}
