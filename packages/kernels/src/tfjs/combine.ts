import { type Combination, type Region, rectangleOf } from "../regions.js";
import { tf } from "./library.js";
import { unwrap } from "./tensor.js";

/** The region's numbers as a matrix, and what its tensor becomes with others in their place. */
function cut(region: Region): { inside: tf.Tensor; replaced(inside: tf.Tensor): tf.Tensor } {
  const { height, width, top, rows, left, columns } = rectangleOf(region);
  const bands = tf.split(tf.reshape(unwrap(region.tensor), [height, width]), [top, rows, height - top - rows], 0);
  const blocks = tf.split(bands[1] as tf.Tensor, [left, columns, width - left - columns], 1);
  return {
    inside: blocks[1] as tf.Tensor,
    replaced: (inside) =>
      tf.reshape(tf.concat(bands.with(1, tf.concat(blocks.with(1, inside), 1)), 0), [...region.tensor.shape]),
  };
}

export function combine({ target, source }: Combination, factor: number): void {
  const { inside, replaced } = cut(target);
  const kept = factor === 0 ? tf.zerosLike(inside) : tf.mul(inside, factor);
  unwrap(target.tensor).assign(replaced(source ? tf.add(kept, tf.reshape(cut(source).inside, kept.shape)) : kept));
}
