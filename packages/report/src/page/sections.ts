import { colorOf, type Line, lineChart, shareBar, sparkline, swatch } from "./charts.js";
import {
  formatBytes,
  formatCompact,
  formatDuration,
  formatNumber,
  formatShare,
  formatWhole,
  NO_VALUE,
} from "./format.js";
import type { History, LossCurves } from "./history.js";
import { type Content, html, type Markup } from "./html.js";
import type { Series } from "./series.js";

export const FULL_MODEL_COLOR: string = "var(--text)";

export const headLabel = (layer: number, isDrafter: boolean): string =>
  isDrafter ? `Drafter, layer ${layer}` : `Layer ${layer}`;

export function headlineFigures(history: History, totalSteps: number, isFrozen: boolean): Markup {
  const { lastValidation, tokens, seconds } = history;
  const figures: [label: string, value: string, note?: string | false][] = [
    ["Steps", formatWhole(history.lastStep), `of ${formatWhole(totalSteps)}`],
    [
      isFrozen ? "Exits' training loss" : "Training loss",
      formatNumber(history.trainingLoss.fullModel.last),
      history.recordedSteps > 0 && (isFrozen ? "their mean, last step" : "last step"),
    ],
    [
      isFrozen ? "The frozen model's loss" : "Validation loss",
      formatNumber(history.validationLoss.fullModel.last),
      lastValidation && (isFrozen ? "on the validation text" : `step ${formatWhole(lastValidation.step)}`),
    ],
    ["Tokens", formatCompact(tokens), "trained on"],
    [isFrozen ? "Training speed" : "Speed", formatWhole(tokens / seconds), "tokens/s"],
    ["Time", formatDuration(seconds), "in training steps"],
  ];
  return html`<dl class="headlines">${figures.map(
    ([label, value, note]) => html`<div class="card"><dt>${label}</dt><dd>${value}<small>${note}</small></dd></div>`,
  )}</dl>`;
}

export function instabilityNotice({ unstable }: History): Content {
  if (!unstable) return undefined;
  const steps = unstable.steps === 1 ? "1 step" : `${formatWhole(unstable.steps)} steps`;
  return html`<p class="notice">The loss or the gradient norm was not finite in ${steps}, first in step
${formatWhole(unstable.firstStep)}. The plots leave those values out.</p>`;
}

export function gapNotice({ lastStep, recordedSteps }: History): Content {
  if (recordedSteps >= lastStep) return undefined;
  return html`<p class="notice"><code>metrics.jsonl</code> lacks ${formatWhole(lastStep - recordedSteps)} of the first
${formatWhole(lastStep)} steps. The plots and the totals leave those out.</p>`;
}

export function sampleList({ lastValidation }: History): Content {
  if (!lastValidation?.samples) return undefined;
  const samples = lastValidation.samples.map(({ prompt, text }) => html`<pre><small>${prompt}</small>\n${text}</pre>`);
  return html`<section class="card"><h2>Samples at step ${formatWhole(lastValidation.step)}</h2>${samples}</section>`;
}

export function scoreTable(
  history: History,
  record: History["lastValidation" | "lastTest"],
  note: Content = undefined,
): Content {
  if (!record) return undefined;
  const { step, exits } = record;
  const layers = history.exitLayers();
  const rows = exits.map((score, index) => {
    const isFullModel = index === exits.length - 1;
    const color = isFullModel ? FULL_MODEL_COLOR : colorOf(layers.indexOf(score.layer), layers.length);
    const name = isFullModel
      ? html`Full model <small>layer ${score.layer}</small>`
      : headLabel(score.layer, score.drafter ?? false);
    const scores = [score.loss, score.perplexity, score.bitsPerByte].map(formatNumber);
    return [html`${swatch(color)}${name}`, ...scores, formatShare(score.agreement)];
  });
  return html`<section class="card"><h2>${record.type === "test" ? "Test, after the run ended" : "Validation"} at step ${formatWhole(step)}</h2>
${table(["Exit", "Loss", "Perplexity", "Bits per byte", "Agreement"], rows)}
<small>On the ${record.type === "test" ? "test" : "validation"} text, with the weights as they are in training. The loss is against that text's next
tokens. Agreement is the share of positions where an exit's top token is the full model's.
${note}</small></section>`;
}

/** `isDistilled` is for exits that learn the frozen model's probabilities. */
export function plots(history: History, isFrozen: boolean, isDistilled: boolean): Markup {
  const { lastStep, trainingLoss, validationLoss, lastValidation, agreement } = history;
  const lossChart = (title: string, { exits, fullModel }: LossCurves, label: string, unit: string): Markup => {
    const whole: Line = { label, color: FULL_MODEL_COLOR, series: fullModel, prominent: true };
    return lineChart({ title, unit, lines: [...exitLines(history, exits), whole], across: lastStep });
  };
  const [unit, against] = ["nats per token", "nats per token, against the"];
  const singleChart = (title: string, series: Series, options: { unit?: string; fromZero?: boolean }): Markup => {
    const line: Line = { label: "Last", color: colorOf(0, 1), series, prominent: true };
    return lineChart({ title, lines: [line], across: lastStep, ...options });
  };
  return html`<section class="columns losses" aria-label="Loss">${cards([
    lossChart(
      "Training loss",
      trainingLoss,
      isFrozen ? "Mean" : "Full model",
      isDistilled ? `${against} full model's probabilities` : unit,
    ),
    lastValidation &&
      lossChart("Validation loss", validationLoss, "Full model", isDistilled ? `${against} next tokens` : unit),
    isFrozen && lastValidation
      ? lineChart({
          title: "Agreement in validation",
          unit: "% of positions",
          lines: exitLines(history, agreement),
          across: lastStep,
        })
      : undefined,
  ])}</section>
<section class="columns thirds" aria-label="Optimization">${cards([
    singleChart("Learning rate", history.learningRate, { fromZero: true }),
    singleChart("Gradient norm", history.gradientNorm, {}),
    singleChart(isFrozen ? "Training speed" : "Speed", history.tokensPerSecond, { unit: "tokens/s", fromZero: true }),
  ])}</section>`;
}

export function timeBreakdown({ phaseSeconds, seconds, recordedSteps, peakMemoryBytes, device }: History): Content {
  if (recordedSteps === 0) return undefined;
  const { data, forward, backward, optimizer } = phaseSeconds;
  const waiting = device && { "Waiting for the GPU": device.waitSeconds };
  const phases = Object.entries({
    Data: data,
    Forward: forward,
    Backward: backward,
    Optimizer: optimizer,
    ...waiting,
  }).map(([label, amount], index, all) => ({ label, amount, color: colorOf(index, all.length) }));
  const attributed = phases.reduce((sum, { amount }) => sum + amount, 0);
  const total = Math.max(seconds, attributed);
  if (total - attributed > total / 1000) {
    phases.push({ label: "Other", amount: total - attributed, color: "var(--muted)" });
  }
  const rows = phases.map(({ label, amount, color }) => [
    html`${swatch(color)}${label}`,
    formatDuration(amount),
    formatDuration(amount / recordedSteps),
    formatShare(amount / total),
  ]);
  const peak = (bytes: number): Markup => html`<b>${bytes > 0 ? formatBytes(bytes) : NO_VALUE}</b>`;
  const ofDevice =
    device &&
    html` on the host, and ${peak(device.peakMemoryBytes)} on the GPU.
<small>The phases are the host's time to queue their work. Little waiting means that the GPU is not kept busy.</small>`;
  return html`<section class="card"><h2>Time and memory</h2>${shareBar(phases)}
${table(["Phase", "Total", "Per step", "Share"], rows)}
<p>Peak memory ${peak(peakMemoryBytes)}${ofDevice}</p></section>`;
}

export function factList(facts: Record<string, string>): Content {
  const rows = Object.entries(facts).map(([label, value]) => html`<dt>${label}</dt><dd>${value}</dd>`);
  return rows.length > 0 && html`<section class="card"><h2>Run</h2><dl class="facts">${rows}</dl></section>`;
}

export function parameterTable({ parameterNorms }: History): Content {
  if (parameterNorms.size === 0) return undefined;
  const rows = [...parameterNorms].map(([name, { weight, gradient }]) => [
    html`<code>${name}</code>`,
    ...[weight, gradient].map((series) => html`${formatNumber(series.last)}${sparkline(series)}`),
  ]);
  return html`<section class="card parameters"><h2>Parameter norms</h2>${table(["Parameter", "Weight", "Gradient"], rows)}
<small>The latest values, and their course over the run. Each curve has its own scale.</small></section>`;
}

export function configListing(config: unknown): Markup {
  return html`<details class="card"><summary><h2>Config</h2></summary>
<pre>${JSON.stringify(config, null, 2)}</pre></details>`;
}

/** An exit has one colour throughout the page. */
function exitLines(history: History, byLayer: ReadonlyMap<number, Series>): Line[] {
  return history.exitLayers().flatMap((layer, index, { length }) => {
    const series = byLayer.get(layer);
    return series ? [{ label: headLabel(layer, history.isDrafter(layer)), color: colorOf(index, length), series }] : [];
  });
}

export function cards(contents: readonly (Markup | undefined)[]): Content {
  return contents.map((content) => content && html`<div class="card">${content}</div>`);
}

/** Each row starts with its heading. The table scrolls inside its box if the screen is too narrow. */
export function table(headings: readonly string[], rows: readonly Content[][]): Markup {
  const body = rows.map(
    ([heading, ...cells]) =>
      html`<tr><th scope="row">${heading}</th>${cells.map((cell) => html`<td>${cell}</td>`)}</tr>`,
  );
  return html`<div class="scroll"><table>
<thead><tr>${headings.map((heading) => html`<th scope="col">${heading}</th>`)}</tr></thead>
<tbody>${body}</tbody></table></div>`;
}
