import { z } from "zod";

/** Stops at the first wrong item. Zod would describe each of them, which is slow, and overflows its stack. */
export function wholeNumbers({ least = 0, most }: { least?: number; most?: number } = {}): z.ZodType<number[]> {
  const isList = (list: unknown): boolean =>
    Array.isArray(list) &&
    list.length >= least &&
    list.length <= (most ?? list.length) &&
    list.every((item) => Number.isSafeInteger(item) && item >= 0);
  return z
    .custom<number[]>(isList, `give a list of ${most ? `up to ${most} ` : ""}whole numbers from 0`)
    .meta({ type: "array", items: { type: "integer", minimum: 0 }, minItems: least, ...(most && { maxItems: most }) });
}
