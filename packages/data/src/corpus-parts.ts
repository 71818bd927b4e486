import { InputError } from "@offramp/base";
import type { CorpusOptions } from "./corpus.js";
import { type DataFile, type Listing, listFiles, withoutHeldOut } from "./files.js";
import { joinListings, listSplits } from "./split-listing.js";

type NamedListing = Listing & Pick<CorpusOptions, "paths">;

/** The corpora that are trained on, and any that are held out whole. */
export interface Parts<Part> {
  readonly train: readonly Part[];
  readonly validation: Part | undefined;
  readonly test: Part | undefined;
}

/** The held-out data goes first because it is small, and may turn out too small. */
export async function mapParts<From, To>(
  parts: Parts<From>,
  convert: (part: From, role: keyof Parts<From>) => Promise<To>,
): Promise<Parts<To>> {
  const validation = parts.validation && (await convert(parts.validation, "validation"));
  const test = parts.test && (await convert(parts.test, "test"));
  const train: To[] = [];
  for (const part of parts.train) train.push(await convert(part, "train"));
  return { train, validation, test } as Parts<To>;
}

/** The files of each part. With `weights`, each path is a corpus of its own. */
export async function listParts(options: CorpusOptions): Promise<Parts<NamedListing>> {
  const { paths, weights, validationPaths = [], testPaths = [], splitFile } = options;
  const outputs = splitFile === undefined ? [] : [splitFile];
  const groups = weights ? paths.map((path) => [path]) : [paths];
  if (options.rules === 1) {
    const list = async (group: readonly string[], heldOut: readonly DataFile[]): Promise<NamedListing> => {
      const { files, ignored } = await listFiles({ ...options, paths: group }, outputs);
      return { paths: group, files: withoutHeldOut(files, heldOut), ignored };
    };
    const test = testPaths.length > 0 ? await list(testPaths, []) : undefined;
    const validation = validationPaths.length > 0 ? await list(validationPaths, test?.files ?? []) : undefined;
    const heldOut = [...(validation?.files ?? []), ...(test?.files ?? [])];
    return { train: await Promise.all(groups.map((group) => list(group, heldOut))), validation, test };
  }
  const { train, validation, test } = await listSplits(options, outputs);
  const named = (listing: Listing, given: readonly string[]): NamedListing | undefined =>
    listing.files.length > 0
      ? { ...listing, paths: given.length > 0 ? given : listing.files.map(({ path }) => path) }
      : undefined;
  return {
    train: groups.map((group, at) => {
      const listing = weights ? (train[at] as Listing) : joinListings(train);
      if (listing.files.length > 0) return { ...listing, paths: group };
      throw new InputError(`All of ${group[0]} is held out. Leave it out of \`data\`, and its weight too.`);
    }),
    validation: named(validation, validationPaths),
    test: named(test, testPaths),
  };
}
