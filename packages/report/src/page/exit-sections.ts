// What the exits buy: measured speed, agreement, the choice of threshold, and sample text.
import type { Assessment, ModeSpeed, Speed } from "../records/assessment.js";
import { modeAdvice } from "./advice.js";
import { valueAxis } from "./axis.js";
import { colorOf, type Line, lineChart, swatch } from "./charts.js";
import { formatRange, formatShare, formatSpeedUp, formatWhole, NO_VALUE } from "./format.js";
import { html, type Markup } from "./html.js";
import { cards, FULL_MODEL_COLOR, headLabel, table } from "./sections.js";
import { Series } from "./series.js";

export const EXIT_STYLES: string = `
.bar { display: block; min-width: 3rem; height: 0.7rem; border-radius: 0.2rem; background: var(--rule); overflow: hidden }
.bar span { display: block; height: 100% }
.agreement td:nth-child(2) { width: 60% }
.other { color: var(--muted) }
.sample { white-space: pre-wrap; overflow-wrap: anywhere; line-height: 1.75; unicode-bidi: plaintext }
.sample mark { color: inherit; background: color-mix(in srgb, var(--exit) 28%, transparent);
  border-bottom: 2px solid var(--exit) }
.sample-legend { display: flex; flex-wrap: wrap; gap: 0.15rem 1.25rem; margin-top: auto }
.bar, .sample mark { print-color-adjust: exact; forced-color-adjust: none }
@media (max-width: 34rem) { .modes tr > :is(:nth-child(4), :nth-child(6)) { display: none } }`;

interface Head {
  readonly layer: number;
  readonly drafter: boolean;
  readonly agreement: number;
  readonly label: string;
  readonly color: string;
}

export function exitSections(assessment: Assessment): Markup {
  const { speed } = assessment;
  const heads = assessment.heads.map((head, index, all) => ({
    ...head,
    label: headLabel(head.layer, head.drafter),
    color: colorOf(index, all.length),
  }));
  const samples = speed?.modes.filter(({ mode, isDefault }) => isDefault && mode !== "full") ?? [];
  return html`${modeAdvice(assessment)}
<div class="columns">${speed && speedTable(speed, assessment.weightType)}${agreementBars(assessment, heads)}</div>
<div class="columns">${assessment.calibrated && cards([speed && qualityChart(speed), thresholdChart(assessment, heads)])}</div>
<div class="columns">${speed && samples.map((mode) => sampleText(mode, speed.samplePrompt, heads))}</div>`;
}

/** Why validation's agreement is another figure. Tuning validates on every position, and other runs on those that they learn. */
export function agreementNote({ repliesOnly }: Assessment, isFrozen: boolean): string {
  const prompts = repliesOnly && isFrozen ? ", which leaves out the prompts that count here," : "";
  return `The agreement in decoding, above, is of another sample of tokens${prompts} and has other rounding. Judge the exits by that one.`;
}

function speedTable({ modes, device, prompts, tokens, temperature }: Speed, weightType: string): Markup {
  const rows = modes.map(({ mode, threshold, isDefault, speedUp, range, tokensPerSecond, disagreement, fromExits }) => {
    const cells = [
      threshold === undefined ? mode : `${mode} at ${threshold.toFixed(2)}`,
      isDefault ? html`<b>${formatSpeedUp(speedUp)}</b>` : formatSpeedUp(speedUp),
      formatRange(range),
      formatWhole(tokensPerSecond),
      mode === "early-exit" ? formatShare(disagreement) : "none",
      mode === "full" ? NO_VALUE : formatShare(fromExits),
    ];
    return isDefault ? cells : cells.map((cell) => html`<span class="other">${cell}</span>`);
  });
  const acceptance = modes.find(({ mode }) => mode === "speculative")?.acceptance;
  return html`<section class="card modes"><h2>Measured speed of decoding</h2>
${table(["Mode", "Speed-up", "95% range", "Tokens/s", "Tokens that differ", "From exits"], rows)}
<small>${formatWhole(prompts)} ${prompts === 1 ? "reply" : "replies"} in each mode to unseen prompts, at temperature ${temperature},
in which <code>full</code> wrote ${formatWhole(tokens)} tokens. ${weightType} weights, ${device}.
${acceptance !== undefined && `The full model accepted ${formatShare(acceptance)} of the drafts.`}</small></section>`;
}

export function shareBarCell(share: number, color: string): Markup {
  return html`<span class="bar" aria-hidden="true"><span style="width:${formatShare(share)};background:${color}"></span></span>`;
}

function agreementBars({ tokens, repliesOnly, weightType, calibrated }: Assessment, heads: readonly Head[]): Markup {
  const rows = heads.map(({ label, color, agreement, drafter }, index) => [
    label,
    shareBarCell(agreement, color),
    formatShare(agreement),
    calibrated && !drafter ? formatShare(calibrated.emitted[index] as number) : NO_VALUE,
  ]);
  return html`<section class="card agreement"><h2>Agreement with the full model, in decoding</h2>
${table(["Exit", "", "Agrees", "Emits"], rows)}
${
  calibrated &&
  html`<p>At the stored threshold of <b>${calibrated.threshold.toFixed(3)}</b>, <code>early-exit</code> changes
<b>${formatShare(calibrated.disagreement)}</b> of these tokens.</p>`
}
<small>Shares of ${formatWhole(tokens)} held-out tokens${repliesOnly && " of replies, without their prompts"}, with the
${weightType} weights that decoding uses. An exit agrees where its top token is the full model's, and emits where it is
the first to reach the threshold.</small></section>`;
}

export function lineThrough(label: string, color: string, points: readonly (readonly [x: number, y: number])[]): Line {
  const series = new Series();
  for (const [x, y] of points) series.add(x, y);
  return { label, color, series };
}

function qualityChart({ modes }: Speed): Markup {
  const points = (mode: ModeSpeed["mode"]): [number, number][] =>
    modes.flatMap((speed) => (speed.mode === mode ? [[100 * speed.disagreement, speed.speedUp]] : []));
  const widest = Math.max(1, ...modes.map(({ disagreement }) => 100 * disagreement));
  return lineChart({
    title: "Quality against speed",
    unit: "speed-up, a point for each threshold",
    across: { title: "Tokens that differ, %", axis: valueAxis(0, widest) },
    lines: [
      lineThrough("full", "var(--muted)", [
        [0, 1],
        [widest, 1],
      ]),
      lineThrough("speculative", "var(--finished)", points("speculative")),
      { ...lineThrough("early-exit", FULL_MODEL_COLOR, points("early-exit")), prominent: true },
    ],
  });
}

function thresholdChart({ curve }: Assessment, heads: readonly Head[]): Markup {
  const emitted = heads.flatMap(({ label, color, drafter }, index) => {
    const points = curve.map(({ threshold, emitted }) => [threshold, 100 * (emitted[index] as number)] as const);
    return drafter ? [] : lineThrough(`${label} emits`, color, points);
  });
  const differing = curve.map(({ threshold, disagreement }) => [threshold, 100 * disagreement] as const);
  return lineChart({
    title: "Effect of the threshold",
    unit: "% of all tokens",
    across: { title: "Threshold", axis: valueAxis(0, 1) },
    lines: [...emitted, { ...lineThrough("Differ", FULL_MODEL_COLOR, differing), prominent: true }],
    fromZero: true,
  });
}

function sampleText({ mode, sample }: ModeSpeed, prompt: string, heads: readonly Head[]): Markup {
  const tokens = sample.map(({ text, exit }) => {
    const head = heads.find(({ layer }) => layer === exit);
    return head ? html`<mark style="--exit:${head.color}" title="${head.label}">${text}</mark>` : text;
  });
  const used = heads.filter(({ layer }) => sample.some(({ exit }) => exit === layer));
  const verb = mode === "speculative" ? "drafted, and the full model confirmed" : "emitted";
  return html`<section class="card"><h2>Sample: ${mode}</h2>
<p class="sample"><span class="other">${prompt}</span>${tokens}</p>
<ul class="legend sample-legend">${used.map(({ label, color }) => html`<li>${swatch(color)}${label}</li>`)}
<li>${swatch(FULL_MODEL_COLOR)}Full model</li><li>${swatch("var(--muted)")}Prompt</li></ul>
<small>Coloured tokens are those that an exit ${verb}.</small></section>`;
}
