// Which of the files in a folder or a repository are GGUF models, and which of those a tag means.
import { InputError } from "@offramp/base";

const SPLIT_ENDING: RegExp = /-(\d{5})-of-(\d{5})(?=\.gguf$)/i;
/** Files that go with a model: a vision tower, an importance matrix or a drafter. */
const COMPANION: RegExp = /(mmproj|imatrix|mtp-|dflash-|eagle3-|dspark-)[^/]*$/;
/** As in llama.cpp. */
export const USUAL_TAGS: readonly string[] = ["Q4_K_M", "Q8_0"];
const MOST_LISTED = 40;

export const isGgufName = (name: string): boolean => /\.gguf$/i.test(name);

/** All the parts of the split model that `name` is one of, or else it alone. */
export function partsOf(name: string): string[] {
  const [, , count = ""] = SPLIT_ENDING.exec(name) ?? [];
  if (!Number(count)) return [name];
  const ending = (part: number): string => `-${String(part).padStart(5, "0")}-of-${count}`;
  return Array.from({ length: Number(count) }, (_, at) => name.replace(SPLIT_ENDING, ending(at + 1)));
}

/** A name for each model: a split one goes by its first part, and is left out if it is also there whole. */
export function ggufModelsAmong(names: readonly string[]): string[] {
  const all = new Set(names.filter((name) => isGgufName(name) && !COMPANION.test(name) && !/(^|\/)\./.test(name)));
  const firsts = [...all].flatMap((name) => {
    if (!SPLIT_ENDING.test(name)) return name;
    return all.has(name.replace(SPLIT_ENDING, "")) ? [] : name.replace(SPLIT_ENDING, "-00001-of-$2");
  });
  return [...new Set(firsts)].sort();
}

export function listOf(models: readonly string[]): string {
  return models.slice(0, MOST_LISTED).join(", ") + (models.length > MOST_LISTED ? " and more" : "");
}

/** Those whose names have `tag` as whole words. One whose name is the others' with fewer words before it outranks them. */
function tagged(models: readonly string[], tag: string): string[] {
  const pattern = new RegExp(`(^|[-._/])${tag.replace(/[.+]/g, "\\$&")}([-.]|$)`, "i");
  const matches = models.filter((name) => pattern.test(name));
  const stems = matches.map((name) => name.slice(0, name.search(pattern)));
  const plainest = matches.filter((_, at) => stems.every((stem) => stem.startsWith(stems[at] as string)));
  return plainest.length > 0 ? plainest : matches;
}

/** The file that `tag`, a type or a file's name, means in a `repository` that has those `names`. */
export function chooseGguf(repository: string, names: readonly string[], tag: string | undefined): string {
  const exact = names.find((name) => isGgufName(name) && name.split("/").at(-1) === tag);
  if (exact) return exact;
  const models = ggufModelsAmong(names);
  const usual = USUAL_TAGS.map((one) => tagged(models, one)).find((matches) => matches.length > 0);
  const matches = tag === undefined ? (usual ?? models) : tagged(models, tag);
  if (matches.length === 1) return matches[0] as string;
  if (models.length === 0) throw new InputError(`${repository} has no GGUF file. Leave out ":${tag}".`);
  const problem = matches.length === 0 ? `no GGUF file of the type ${tag}` : "several GGUF files that could be meant";
  throw new InputError(
    `${repository} has ${problem}. After a colon, give the type or the name of one of these: ` +
      `${listOf(matches.length > 0 ? matches : models)}.`,
  );
}
