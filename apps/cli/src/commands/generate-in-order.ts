import type { Generation, GenerationOptions, TextGenerator } from "@offramp/text-generation";
import type { Piece } from "./generation-text.js";

/**
 * Runs up to `window` prompts at once, and gives their results in order. `onText` hears the text of the one whose
 * result is next, as it is written. A prompt may have its own `options`, in place of `request`.
 */
export async function* generateInOrder(
  generator: Pick<TextGenerator, "generate" | "exactBatches">,
  prompts: readonly { readonly ids: number[]; readonly echo: string; readonly options?: GenerationOptions }[],
  request: GenerationOptions,
  window: number,
  onText: (piece: Piece) => void,
): AsyncGenerator<Generation> {
  const open: { unshown: Piece[]; result: Promise<Generation> }[] = [];
  for (let started = 0; started < prompts.length || open.length > 0; open.shift()) {
    // Where batches change the rounding, a prompt must not join whichever pass is under way when another ends.
    const room = generator.exactBatches || open.length === 0 ? window - open.length : 0;
    for (const { ids, echo, options = request } of prompts.slice(started, started + room)) {
      const reply = {
        unshown: [{ text: echo }] as Piece[],
        result: generator.generate(ids, options, (token) => {
          if (open[0] === reply) onText(token);
          else reply.unshown.push(token);
        }),
      };
      // A failure is reported when its turn comes.
      reply.result.catch(() => {});
      open.push(reply);
      started++;
    }
    const { unshown, result } = open[0] as (typeof open)[number];
    for (const piece of unshown) onText(piece);
    yield await result;
  }
}
