// What exits on prompts buy: accuracy against speed, and where the answers come from.
import { LEAST_PAYING_SPEED_UP } from "../records/assessment.js";
import type { PromptAssessment, PromptOutcome } from "../records/prompt-assessment.js";
import { valueAxis } from "./axis.js";
import { colorOf, type Line, lineChart } from "./charts.js";
import { lineThrough, shareBarCell } from "./exit-sections.js";
import { formatShare, formatSpeedUp, formatWhole } from "./format.js";
import { html, type Markup } from "./html.js";
import { cards, FULL_MODEL_COLOR, table } from "./sections.js";

/** The plot ends at this multiple of the disagreement that was allowed, so that the useful part fills it. */
const SHOWN_DISAGREEMENT = 5;

function advice({ calibrated, curve, speed, top, heldOut }: PromptAssessment): Markup {
  const speedUp = speed?.speedUp ?? calibrated.speedUp;
  const job = top ? "rerank" : "classify";
  const verdict =
    speedUp >= LEAST_PAYING_SPEED_UP
      ? html`To ${job} sooner, use <code>--mode early-exit</code>`
      : html`To ${job}, keep to <code>--mode full</code>: these exits do not pay`;
  const changed = top
    ? `the best ${top} documents of ${formatWhole(heldOut)} held-out queries`
    : `the answers to ${formatWhole(heldOut)} held-out prompts`;
  const accuracy =
    calibrated.accuracy !== undefined &&
    ` Its accuracy on them is ${formatShare(calibrated.accuracy)}, and the full model's ${formatShare(curve[0]?.accuracy as number)}.`;
  return html`<p class="card advice"><b>${verdict}.</b> That mode ${speed ? "ran" : "is modelled to run"} at ${formatSpeedUp(speedUp)} the
speed of <code>full</code>, and changes ${formatShare(calibrated.disagreement)} of ${changed}.${accuracy}</p>`;
}

function accuracyChart({ curve, calibrated, target, top }: PromptAssessment): Markup {
  const most = Math.max(0.1, SHOWN_DISAGREEMENT * target);
  const distinct = new Map(curve.filter(({ disagreement }) => disagreement <= most).map((one) => [one.speedUp, one]));
  const shown = [...distinct.values()].sort((one, other) => one.speedUp - other.speedUp);
  const agreement = ({ speedUp, disagreement }: PromptOutcome): [number, number] => [speedUp, 100 * (1 - disagreement)];
  const accuracy = ({ speedUp, accuracy }: PromptOutcome): [number, number] => [speedUp, 100 * (accuracy as number)];
  const isLabelled = calibrated.accuracy !== undefined;
  const lines: Line[] = [
    lineThrough("Agreement", colorOf(0, 2), shown.map(agreement)),
    ...(isLabelled ? [lineThrough("Accuracy", FULL_MODEL_COLOR, shown.map(accuracy))] : []),
    lineThrough("Stored threshold", colorOf(1, 2), [(isLabelled ? accuracy : agreement)(calibrated)]),
  ];
  return lineChart({
    title: "Accuracy against speed",
    unit: top ? `% of the full model's best ${top} that are kept` : "% of held-out prompts, as the threshold falls",
    across: { title: "Modelled speed-up", axis: valueAxis(1, Math.max(1.1, shown.at(-1)?.speedUp ?? 1)) },
    lines,
  });
}

function answerTable(assessment: PromptAssessment): Markup {
  const { layers, calibrated, target, top, fitted, weightType, speed } = assessment;
  const { answered, threshold, speedUp } = calibrated;
  const row = (label: string, share: number, color: string): (string | Markup)[] => [
    label,
    shareBarCell(share, color),
    formatShare(share),
  ];
  const rest = Math.max(0, 1 - answered.reduce((sum, share) => sum + share, 0));
  const rows = [
    ...layers.map((layer, at) => row(`Layer ${layer}`, answered[at] as number, colorOf(at, layers.length))),
    row("Full model", rest, FULL_MODEL_COLOR),
  ];
  const noun = top ? "queries" : "prompts";
  return html`<section class="card agreement"><h2>Where ${top ? "documents are scored" : "prompts are answered"}</h2>
${table(["Exit", "", "Share"], rows)}
<small>At the stored threshold of ${threshold.toFixed(4)}, at which at most ${formatShare(target)} of new answers are expected to
differ. The exits learnt from ${formatWhole(fitted)} other ${noun}, with ${weightType} weights. Counting the layers that run
gives a modelled ${formatSpeedUp(speedUp)}.${speed && ` The speed was measured on ${formatWhole(speed.prompts)} ${noun}, with the ${speed.device}.`}</small></section>`;
}

export function promptSections(assessment: PromptAssessment): Markup {
  return html`${advice(assessment)}
<div class="columns">${cards([accuracyChart(assessment)])}${answerTable(assessment)}</div>`;
}
