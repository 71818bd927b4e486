import type { Place } from "../matrix-storage.js";
import type { Addon } from "./addon.js";
import { alignedFloats } from "./buffer-pool.js";

const ARENA_FLOATS = 2 ** 26;
/** Enough for a tiny model, which is then spared the full garbage collection that so large an array sets off. */
const FIRST_ARENA_FLOATS = 2 ** 17;

/** Lays matrices end to end, so that small ones share huge pages and threads can read ahead into the next. */
export function createArena(addon: Addon): (length: number) => Place {
  let rest: Float32Array = new Float32Array(0);
  let last: Place | undefined;
  return (length) => {
    const least = last || length > FIRST_ARENA_FLOATS ? ARENA_FLOATS : FIRST_ARENA_FLOATS;
    if (length > rest.length) rest = alignedFloats(addon, Math.max(length, least));
    else if (last) last.following = length;
    last = { words: rest.subarray(0, length), following: 0 };
    rest = rest.subarray(length);
    return last;
  };
}
