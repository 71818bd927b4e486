// Which models share one engine: adapters of the same base, with that base if it is served too.
import { isDeepStrictEqual } from "node:util";
import { backendSettings } from "@offramp/kernels/settings";
import { canShareBase } from "@offramp/models";
import { engineSettings, isOnOneRank } from "@offramp/text-generation";
import type { PinnedModel } from "./model-loader.js";
import type { ModelSettings } from "./settings.js";

/** An engine has one value of each. */
const ENGINE_KEYS = [
  "weightType",
  ...Object.keys({ ...backendSettings, ...engineSettings }),
] as (keyof ModelSettings)[];

const keyThatDiffers = (one: PinnedModel, other: PinnedModel): string | undefined =>
  ENGINE_KEYS.find((key) => !isDeepStrictEqual(one.settings[key], other.settings[key]));

async function obstacleOf({ settings, folders }: PinnedModel): Promise<string | undefined> {
  if (!isOnOneRank(settings.parallel)) return "it has a `parallel` layout";
  return (await canShareBase(folders)) ? undefined : "it is a BERT model";
}

const hasAdapter = (models: readonly PinnedModel[]): boolean => models.some(({ folders }) => folders.adapter);

/** Gives the models of each engine. `tell` hears, of any that has its base in common with another, whether it shares it. */
export async function groupByEngine(
  models: readonly PinnedModel[],
  tell: (model: PinnedModel, level: "info" | "warn", message: string) => void,
): Promise<PinnedModel[][]> {
  const willing = models.filter(({ kind, settings }) => kind === "generator" && settings.shareBase);
  const groups: PinnedModel[][] = [];
  for (const model of models) {
    if (groups.some((group) => group.includes(model))) continue;
    const kin = willing.includes(model) ? willing.filter(({ folders }) => folders.base === model.folders.base) : [];
    const couldShare = kin.length > 1 && hasAdapter(kin);
    const obstacle = couldShare ? await obstacleOf(model) : undefined;
    const alike = obstacle ? [] : kin.filter((other) => !keyThatDiffers(model, other));
    const group = hasAdapter(alike) ? alike : [model];
    groups.push(group);
    if (group.length > 1) {
      const names = group.map(({ settings }) => settings.modelName).join(", ");
      tell(model, "info", `${names} share one copy of their base, and one batch.`);
    } else if (couldShare) {
      const other = kin.find((one) => keyThatDiffers(model, one)) as PinnedModel;
      const cause = obstacle ?? `its \`${keyThatDiffers(model, other)}\` is not that of ${other.settings.modelName}`;
      tell(model, "warn", `It has a copy of its base to itself, because ${cause}.`);
    }
  }
  return groups;
}
