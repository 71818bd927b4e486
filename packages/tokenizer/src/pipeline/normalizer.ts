// The library's steps, apart from those where it departs from the Rust one, which is what transformers runs.

import { CharacterMap } from "./character-map.js";
import { type Step, stepsOf } from "./definition.js";
import { libraryStage } from "./library.js";

export type Normalize = (text: string) => string;

const CONTROL = /(?![\t\n\r])[\p{Cc}\p{Cf}\p{Co}\ufffd]/gu;
const IDEOGRAPH =
  /[\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\u{20000}-\u{2a6df}\u{2a700}-\u{2b81f}\u{2b920}-\u{2ceaf}\u{2f800}-\u{2fa1f}]/gu;

export function createNormalizer(stage: Step | null): Normalize {
  const steps = stepsOf(stage).map(createStep);
  return (text) => steps.reduce((result, step) => (result === "" ? "" : step(result)), text);
}

function createStep(step: Step): Normalize {
  if (step.type === "Lowercase") return lowercase;
  if (step.type === "BertNormalizer") return (text) => normalizeForBert(text, step);
  const stage =
    step.type === "Precompiled"
      ? new CharacterMap(String(step.precompiled_charsmap ?? ""))
      : libraryStage("normalizer", step);
  return (text) => stage.normalize(text);
}

/** Letter by letter: JavaScript alone would give a word's last sigma its final form. */
function lowercase(text: string): string {
  return text.replaceAll("Σ", "σ").toLowerCase();
}

function normalizeForBert(text: string, step: Step): string {
  let result = text;
  if (step.clean_text) result = result.replace(CONTROL, "").replace(/\p{White_Space}/gu, " ");
  if (step.handle_chinese_chars) result = result.replace(IDEOGRAPH, " $& ");
  if (step.strip_accents ?? step.lowercase) result = result.normalize("NFD").replace(/\p{Mn}/gu, "");
  return step.lowercase ? lowercase(result) : result;
}
