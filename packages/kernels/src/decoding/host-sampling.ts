import type { RandomKey } from "../ops.js";
import { randomUniform } from "../random.js";
import type { SamplingOps } from "./ops.js";

function peakOf(logits: Float32Array): number {
  let peak = Number.NEGATIVE_INFINITY;
  for (let id = 0; id < logits.length; id++) peak = Math.max(peak, logits[id] as number);
  return peak;
}

/** In plain loops, for the backends that run without the addon. */
export const hostSampling: SamplingOps = {
  logSumExp(logits: Float32Array, temperature: number, floor: number): number {
    const [peak, lowest] = [peakOf(logits), Math.fround(floor)];
    let total = 0;
    for (const logit of logits) if (logit >= lowest) total += Math.exp((logit - peak) / temperature);
    return peak / temperature + Math.log(total);
  },

  draw(
    logits: Float32Array,
    temperature: number,
    floor: number,
    key: RandomKey,
    position: number,
    ids?: Int32Array,
  ): number {
    const [peak, lowest] = [peakOf(logits), Math.fround(floor)];
    let chosen = logits.indexOf(peak);
    if (temperature === 0) return chosen;
    let best = Number.NEGATIVE_INFINITY;
    for (let place = 0; place < logits.length; place++) {
      const [logit, id] = [logits[place] as number, ids?.[place] ?? place];
      if (logit < lowest) continue;
      const score = (logit - peak) / temperature - Math.log(-Math.log(randomUniform(key, position, id)));
      if (score > best) [chosen, best] = [place, score];
    }
    return chosen;
  },
};
