import { InputError } from "@offramp/kernels/internal";
import type { DecodingHead, DecodingModel } from "./model.js";
import type { RequestSettings } from "./settings.js";

/** How one request uses the exits. */
export type Mode =
  | { readonly kind: "full" }
  | {
      readonly kind: "speculative";
      /** Without one, drafts come only from the context. */
      readonly head: DecodingHead | undefined;
      readonly draftLength: number;
      readonly promptLookup: boolean;
    }
  | {
      readonly kind: "early-exit";
      readonly heads: readonly DecodingHead[];
      readonly threshold: number;
      readonly maxPending: number;
    };

const GET_EXITS = "Make some with `offramp tune-exits`, or give --exits to read the model's own head at those layers.";

function chosenExits({ exits }: DecodingModel, layers: readonly number[] | undefined): readonly DecodingHead[] {
  const missing = layers?.find((layer) => !exits.some((exit) => exit.layer === layer));
  if (missing === undefined) return exits.filter(({ layer }) => layers?.includes(layer) ?? true);
  const loaded = exits.map(({ layer }) => layer).join(", ") || "none";
  throw new InputError(`There is no exit at layer ${missing}. The exits that are loaded: ${loaded}.`);
}

/** Fills in the model's defaults, and refuses a mode that it cannot run. */
export function resolveMode(model: DecodingModel, settings: RequestSettings): Mode {
  const { draftLength, promptLookup, maxPending, stateDepths } = settings;
  const exits = chosenExits(model, settings.exits);
  const kind = settings.mode ?? (exits.length > 0 && !stateDepths ? "speculative" : "full");
  if (settings.threshold !== undefined && kind !== "early-exit")
    throw new InputError("--threshold needs --mode early-exit.");
  if (stateDepths && (kind !== "full" || stateDepths.some((depth) => depth > model.head.depth))) {
    throw new InputError(`stateDepths needs the mode full, and depths of at most ${model.head.depth}.`);
  }
  if (kind === "full") return { kind };
  if (kind === "speculative") {
    if (exits.length > 0 || promptLookup) return { kind, head: exits[0], draftLength, promptLookup };
    throw new InputError(`--mode speculative needs an exit or prompt lookup. ${GET_EXITS}`);
  }
  const heads = exits.filter(({ isDrafter }) => !isDrafter);
  if (heads.length === 0) throw new InputError(`--mode early-exit needs an exit that can emit. ${GET_EXITS}`);
  const threshold = settings.threshold ?? model.layout.calibration?.threshold;
  if (threshold === undefined)
    throw new InputError("These exits have no calibrated threshold. Give --threshold, such as 0.8.");
  return { kind, heads, threshold, maxPending };
}

export function headsOf(mode: Mode): readonly DecodingHead[] {
  if (mode.kind === "early-exit") return mode.heads;
  return mode.kind === "speculative" && mode.head ? [mode.head] : [];
}

/** Names what a request puts in a cache block beside the layers' keys and values. Only the same kind can share it. */
export function blockKindOf(mode: Mode): string {
  const layers = headsOf(mode).flatMap((head) => (head.cachedSublayers > 0 ? [head.layer] : []));
  return layers.length > 0 ? `${mode.kind} ${layers}` : "";
}
