import { z } from "zod";

const paths = z.array(z.string().min(1));

/** The config keys of any command that reads text, for its schema to spread in. */
export const dataSettings = {
  data: paths.min(1).describe("Text or JSON Lines files, plain or gzipped, or folders of them"),
  textField: z.string().default("text").describe("The field of a JSON Lines record that holds the text"),
  cacheDir: z
    .string()
    .min(1)
    .optional()
    .describe("Where tokenized data and downloads are kept. Default: the user's caches"),
};

/** Those of a command that trains on it, besides. */
export const corpusSettings = {
  valData: paths.optional().describe("Validation text. Default: a part of the data, held out"),
  valFraction: z.number().gt(0).lt(1).default(0.02).describe("The share to hold out when there is no validation text"),
};
