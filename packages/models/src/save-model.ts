import { join } from "node:path";
import { writeSafetensors } from "@offramp/checkpoint";
import type { EarlyExitModel } from "@offramp/early-exit";
import type { Ops } from "@offramp/kernels";
import type { Tokenizer } from "@offramp/tokenizer";
import type { Parameter } from "@offramp/transformer";
import { type BaseModel, EXIT_WEIGHTS_FILE, writeExitLayout } from "./exits-file.js";
import type { Family } from "./families/family.js";
import { familyOf, placementIn } from "./families/index.js";
import { identityOf } from "./model-config.js";
import { writeJson } from "./model-files.js";
import { piecesOf, tensorOf } from "./pieces.js";
import { WEIGHTS_FILE } from "./weight-files.js";

/** Under the family's names or, without one, under ours. */
async function writeWeights(path: string, ops: Ops, parameters: readonly Parameter[], family?: Family): Promise<void> {
  const tensors = parameters.flatMap((parameter) =>
    piecesOf(parameter, family && placementIn(family, parameter.name)).map((piece) =>
      tensorOf(piece, () => ops.read(parameter.value)),
    ),
  );
  await writeSafetensors(path, tensors, { format: "pt" });
}

/** Fills an existing folder with a model that transformers loads as it is, and with our exits beside it. */
export async function saveModel(folder: string, ops: Ops, model: EarlyExitModel, tokenizer: Tokenizer): Promise<void> {
  const family = familyOf(model.config);
  const tokens = {
    bos_token_id: tokenizer.beginOfTextId ?? tokenizer.endOfTextId,
    eos_token_id: tokenizer.endOfTextId,
  };
  const config = { ...identityOf(family), ...family.toJson(model.config), ...tokens, torch_dtype: "float32" };
  await writeJson(join(folder, "config.json"), config);
  // Rows of the embedding beyond the tokenizer's last id stand for no text.
  const unused = Array.from(
    { length: model.config.vocabSize - tokenizer.vocabSize },
    (_, at) => tokenizer.vocabSize + at,
  );
  await writeJson(join(folder, "generation_config.json"), {
    ...tokens,
    ...(unused.length > 0 && { suppress_tokens: unused }),
  });
  await tokenizer.save(folder);
  await writeWeights(join(folder, WEIGHTS_FILE), ops, model.backbone.parameters, family);
  if (model.heads.length > 1) await saveExits(folder, ops, model);
}

/** Writes only the exits into an existing folder. With `base`, the folder opens as that model with these exits. */
export async function saveExits(folder: string, ops: Ops, model: EarlyExitModel, base?: BaseModel): Promise<void> {
  await writeExitLayout(folder, model.layout, base);
  await writeWeights(join(folder, EXIT_WEIGHTS_FILE), ops, model.exitParameters);
}
