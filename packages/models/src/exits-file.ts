import { join } from "node:path";
import { checkFormatVersion } from "@offramp/checkpoint";
import { type EarlyExitModel, exitLayoutSchema } from "@offramp/early-exit";
import { jsonObject, type ModelFiles, parseFile, writeJson } from "./model-files.js";

const EXITS_FILE = "exits.json";
export const EXIT_WEIGHTS_FILE = "exits.safetensors";
const FORMAT_VERSION = 1;

type ExitLayout = EarlyExitModel["layout"];

/** For a model of `depth` layers. */
export async function readExitLayout(files: ModelFiles, depth: number): Promise<ExitLayout | undefined> {
  if (!files.has(EXITS_FILE)) return undefined;
  const path = join(files.folder, EXITS_FILE);
  const json = await files.json(EXITS_FILE, jsonObject);
  checkFormatVersion(path, json.formatVersion, FORMAT_VERSION);
  const schema = exitLayoutSchema.refine(
    ({ layers }) => layers.every((layer, index) => layer < (layers[index + 1] ?? depth)),
    { path: ["layers"], error: `they must rise, and stay below the model's ${depth}` },
  );
  return parseFile(schema, json, path);
}

export async function writeExitLayout(folder: string, layout: ExitLayout): Promise<void> {
  await writeJson(join(folder, EXITS_FILE), { formatVersion: FORMAT_VERSION, ...layout });
}
