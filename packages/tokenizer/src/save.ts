import { mkdir, writeFile } from "node:fs/promises";
import { join } from "node:path";
import type { Definition } from "./definition.js";
import { marksSecondText } from "./post-processor.js";

/** What is kept of tokenizer_config.json. None of it changes how a text is encoded. */
export interface Settings {
  /** These two name added tokens. Null is saved too, so that loading does not look elsewhere for one. */
  readonly eos_token: string | null;
  readonly bos_token: string | null;
  readonly [key: string]: unknown;
}

export async function saveTokenizer(folder: string, definition: Definition, settings: Settings): Promise<void> {
  const isForBert = Boolean(settings.cls_token && settings.sep_token) && marksSecondText(definition.post_processor);
  const config = {
    // A model's own class, which config.json would select, rebuilds parts of the pipeline. This one does not.
    tokenizer_class: "PreTrainedTokenizerFast",
    // transformers 4 overwrites the pre-tokenizer's setting with this one, or with false.
    add_prefix_space: definition.pre_tokenizer?.add_prefix_space,
    clean_up_tokenization_spaces: false,
    // transformers 4 would always add token_type_ids, which BERT needs and `generate` refuses.
    model_input_names: ["input_ids", ...(isForBert ? ["token_type_ids"] : []), "attention_mask"],
    ...settings,
  };
  await mkdir(folder, { recursive: true });
  await writeFile(join(folder, "tokenizer.json"), `${JSON.stringify(definition)}\n`);
  await writeFile(join(folder, "tokenizer_config.json"), `${JSON.stringify(config, null, 2)}\n`);
}
