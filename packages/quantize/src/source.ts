// The model that is to be quantised, and what tells one job on it from another.
import { createHash } from "node:crypto";
import { refuseIf } from "@offramp/base";
import { EarlyExitModel } from "@offramp/early-exit";
import {
  identifyBase,
  kindOf,
  type LoadedModel,
  type LocatedModel,
  openModel,
  type WeightReader,
} from "@offramp/models";
import type { Identity } from "./report-file.js";
import type { Text } from "./sequences.js";
import type { QuantizeConfig } from "./settings.js";

export interface Source extends LoadedModel {
  readonly located: LocatedModel;
  readonly weights: WeightReader;
  /** `model` without its exits. */
  readonly plain: EarlyExitModel;
}

const AS_IT_LOADS = "Give `weightType` where it is used, which rounds it as it loads.";

/** The caller closes its `weights`. */
export async function openSource(name: string, located: LocatedModel): Promise<Source> {
  const kind = await kindOf(located);
  refuseIf(
    kind !== "generator",
    `${name} is ${kind === "embedder" ? "an" : "a"} ${kind}, and only models that write text are calibrated. ${AS_IT_LOADS}`,
  );
  const opened = await openModel(located);
  const { config } = opened.model;
  if (config.objective !== "next-token") await opened.weights.close();
  refuseIf(
    config.objective !== "next-token",
    `${name} is a ${config.objective === "masks" ? "BERT" : "GLM"} model, and only those that predict the next token are calibrated. ${AS_IT_LOADS}`,
  );
  return { ...opened, located, plain: new EarlyExitModel(config) };
}

async function hashOfExits({ model, weights }: Source): Promise<string | null> {
  if (model.heads.length === 1) return null;
  const hash = createHash("sha256").update(JSON.stringify(model.layout));
  for (const parameter of model.exitParameters)
    for await (const { values } of weights.rows(parameter)) hash.update(values);
  return hash.digest("hex");
}

function hashOfText({ calibration, heldOut }: Text): string {
  const hash = createHash("sha256").update(`${calibration.length}`);
  for (const ids of [...calibration, ...heldOut]) hash.update(Int32Array.of(ids.length)).update(ids);
  return hash.digest("hex");
}

/** It reads every weight, so damaged ones are refused before any work is done. */
export async function identify(source: Source, config: QuantizeConfig, data: Text | undefined): Promise<Identity> {
  const { weightType, minutes, tokens, seqLength, seed } = config;
  const { hash } = await identifyBase(config.model, source.located);
  // A rounded copy has the hash of the model that it was made from.
  const model = [hash, source.weights.rounded?.weightType ?? []].flat().join(" ");
  const [exits, text] = [await hashOfExits(source), data ? hashOfText(data) : null];
  return { model, exits, data: text, weightType, minutes, tokens, seqLength, seed };
}
