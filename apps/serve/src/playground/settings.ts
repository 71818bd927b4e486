// The panel of settings.
import type { ModelCard } from "./api.js";
import { byId } from "./dom.js";
import type { Task } from "./session.js";

const UNCALIBRATED_THRESHOLD = 0.8;
const MODE_NOTES: Readonly<Record<string, string>> = {
  full: "Every token passes every layer.",
  speculative: "Guesses are checked, so the text is that of full.",
  "early-exit": "For studying exits: a confident one has the last word, so the text may differ.",
};
const CONTROLS: readonly string[] = ["task", "mode", "threshold", "temperature", "max-tokens", "seed"];
/** The values of the model's other sampling settings at which they do nothing. */
const NEUTRAL: Readonly<Record<string, number>> = { top_p: 1, top_k: 0, min_p: 0, repetition_penalty: 1 };

const form: HTMLFormElement = byId<HTMLFormElement>("settings");
const control = (name: string): { value: string } => form.elements.namedItem(name) as RadioNodeList;
const radio = (value: string): HTMLInputElement => form.querySelector(`[value="${value}"]`) as HTMLInputElement;

export const chosenTask = (): Task => control("task").value as Task;
export const chosenMode = (): string => control("mode").value;
export const settingsAreValid = (): boolean => form.reportValidity();

function refresh(): void {
  byId("threshold").disabled = chosenMode() !== "early-exit";
  byId("threshold-value").textContent = byId("threshold").valueAsNumber.toFixed(3);
  byId("temperature-value").textContent = byId("temperature").valueAsNumber.toFixed(2);
  byId("mode-note").textContent = MODE_NOTES[chosenMode()] ?? "";
}

export function watchSettings(onChange: () => void): void {
  form.addEventListener("submit", (event) => event.preventDefault());
  form.addEventListener("input", () => {
    refresh();
    onChange();
  });
}

export const settingValues = (): Record<string, string> =>
  Object.fromEntries(CONTROLS.map((name) => [name, control(name).value]));

/**
 * Offers only what this model can do, with its defaults wherever `kept` has no value. A chat that has begun stays within
 * reach even if this model cannot go on with it.
 */
export function showSettings(
  { chat, exit, sampling }: ModelCard,
  kept: Readonly<Record<string, string | undefined>>,
  hasChatBegun: boolean,
): void {
  radio("chat").disabled = !chat && !hasChatBegun;
  byId("no-chat").hidden = chat;
  radio("early-exit").disabled = exit.layers.every((layer) => layer === exit.drafter);
  const defaults: Record<string, string> = {
    ...{ task: chat ? "chat" : "completion", mode: exit.mode },
    ...{ threshold: `${exit.threshold ?? UNCALIBRATED_THRESHOLD}`, temperature: `${sampling.temperature}` },
  };
  for (const name of CONTROLS) control(name).value = kept[name] ?? defaults[name] ?? control(name).value;
  if (radio("chat").disabled) control("task").value = "completion";
  const others = Object.entries(sampling).filter(([name, value]) => value !== (NEUTRAL[name] ?? value));
  byId("sampling-note").textContent =
    others.length > 0 ? `With the model's own ${others.map((entry) => entry.join(" ")).join(", ")}.` : "";
  refresh();
}

/** With a seed in any case, so that two modes can be given the same one. The server ends a reply with the context. */
export function sampling({ max_model_len }: ModelCard): { seed: number; temperature: number; max_tokens: number } {
  const seed = byId("seed").value === "" ? Math.floor(Math.random() * 2 ** 31) : byId("seed").valueAsNumber;
  const max_tokens = Math.min(byId("max-tokens").valueAsNumber || Number.POSITIVE_INFINITY, max_model_len + 1);
  return { seed, temperature: byId("temperature").valueAsNumber, max_tokens };
}

export function exitSettings(mode: string): { mode: string; threshold?: number } {
  return mode === "early-exit" ? { mode, threshold: byId("threshold").valueAsNumber } : { mode };
}
