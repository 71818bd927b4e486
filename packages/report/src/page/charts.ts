// Charts that need no script. The drawing is an SVG stretched to its box, with strokes that do not stretch, and the
// labels are HTML placed by percentages, so that text keeps its size on any screen.
import { type Axis, countAxis, valueAxis } from "./axis.js";
import { formatNumber, formatWhole } from "./format.js";
import { html, type Markup } from "./html.js";
import type { Point, Series } from "./series.js";

/** The side of the SVG's square, in its own units. */
const SIZE: number = 1000;
/** A line of more points than this is clearer without a dot on each. */
const MAX_DOTS: number = 24;
/** How many of `--color-N` the styles define. They are Okabe and Ito's, which colour-blind readers can tell apart. */
const DISTINCT_COLORS: number = 5;

export interface Line {
  readonly label: string;
  /** Any CSS colour. */
  readonly color: string;
  readonly series: Series;
  /** Drawn thicker, over a band that shows the extremes behind each averaged point. */
  readonly prominent?: boolean;
}

export interface LineChart {
  readonly title: string;
  readonly unit?: string;
  /** Later lines are drawn over earlier ones. */
  readonly lines: readonly Line[];
  /** The last step, for values against steps. The legend then gives each line's latest value. */
  readonly across: number | { readonly title: string; readonly axis: Axis };
  readonly fromZero?: boolean;
}

export interface Share {
  readonly color: string;
  readonly amount: number;
}

/** Distinct colours while they last. More than that take a ramp from dark blue to light orange, in their order. */
export function colorOf(index: number, count: number): string {
  if (count <= DISTINCT_COLORS) return `var(--color-${index})`;
  const position = (2 * index) / (count - 1);
  const [end, weight] = position < 1 ? ["start", 1 - position] : ["end", position - 1];
  return `color-mix(in oklab, var(--ramp-${end}) ${Math.round(100 * weight)}%, var(--ramp-middle))`;
}

export function lineChart({ title, unit, lines, across, fromZero }: LineChart): Markup {
  const extent = extentOf(lines.flatMap(drawnValues));
  if (!extent) {
    return html`<figure class="chart"><figcaption><h3>${title}</h3></figcaption>
<p class="empty">Nothing to plot.</p></figure>`;
  }
  const isBySteps = typeof across === "number";
  const { title: xTitle, axis: x } = isBySteps ? { title: "Step", axis: countAxis(across) } : across;
  const y = valueAxis(fromZero ? Math.min(0, extent.low) : extent.low, extent.high);
  const averaged = Math.max(...lines.map(({ series }) => series.samplesPerPoint));
  const notes = [unit, y.logarithmic && "log scale", averaged > 1 && `means of ${formatWhole(averaged)} values`];
  const grid = y.ticks.map(({ value }) => `M0 ${coordinate(1 - y.place(value))}H${SIZE}`).join("");
  const xLabels = x.ticks.map(
    ({ value, label }) => html`<span style="left:${percent(x.place(value))}">${label}</span>`,
  );
  // Placed in a grid cell, not absolutely, so that the column is as wide as the widest label.
  const yLabels = y.ticks.map(
    ({ value, label }) => html`<span style="top:${percent(1 - y.place(value))}">${label}</span>`,
  );
  const legend = lines.map(
    ({ label, color, series }, index) =>
      html`<li class="line-${index}" tabindex="0">${swatch(color)}${label} ${isBySteps && html`<b>${formatNumber(series.last)}</b>`}</li>`,
  );
  return html`<figure class="chart">
<figcaption><h3>${title}</h3><small>${notes.filter(Boolean).join(" · ")}</small></figcaption>
<div class="plot"><div class="y-labels" aria-hidden="true">${yLabels}</div>
<svg viewBox="0 0 ${SIZE} ${SIZE}" preserveAspectRatio="none" role="img" aria-label="${title} by ${xTitle.toLowerCase()}">
<path class="grid" d="${grid}"/>${lines.map((line, index) => drawLine(line, index, x, y))}</svg>
<div class="x-labels" aria-hidden="true">${xLabels}<small>${xTitle}</small></div></div>
<ul class="legend">${legend}</ul></figure>`;
}

/** The shape of a series, at the size of a word. */
export function sparkline(series: Series): Markup {
  const points = series.points();
  const extent = extentOf(points.map((point) => point.y));
  if (!extent || points.length < 2) return html``;
  const [first, last] = [(points[0] as Point).x, (points.at(-1) as Point).x];
  const y = valueAxis(extent.low, extent.high);
  const position = (point: Point): string => positionOf((point.x - first) / (last - first || 1), y.place(point.y));
  return html`<svg class="sparkline" viewBox="0 0 ${SIZE} ${SIZE}" preserveAspectRatio="none" aria-hidden="true">
<path d="${pathThrough(splitAtGaps(points), position)}"/></svg>`;
}

/** One bar, divided in proportion to the amounts. It has no labels: put the figures beside it. */
export function shareBar(shares: readonly Share[]): Markup {
  const total = shares.reduce((sum, { amount }) => sum + (amount || 0), 0);
  const parts = shares
    .filter(({ amount }) => amount > 0)
    .map(({ color, amount }) => html`<span style="width:${percent(amount / total)};background:${color}"></span>`);
  return html`<span class="share-bar" aria-hidden="true">${parts}</span>`;
}

export function swatch(color: string): Markup {
  return html`<i class="swatch" style="background:${color}"></i>`;
}

/** What the charts need in a page that defines `--muted` and `--rule`, for charts of up to `maxLines` lines. */
export function chartStyles(maxLines: number): string {
  // Pointing at a legend entry singles out its line, for when there are too many to tell by colour.
  const singleOut = Array.from(
    { length: maxLines },
    (_, index) => `.chart:has(li.line-${index}:is(:hover, :focus)) g:not(.line-${index}) { opacity: 0.12 }`,
  );
  return `
:root { --color-0: #0072b2; --color-1: #e69f00; --color-2: #009e73; --color-3: #cc79a7; --color-4: #56b4e9;
  --ramp-start: #2a3fb0; --ramp-middle: #c8497d; --ramp-end: #f0a81e }
@media (prefers-color-scheme: dark) {
  :root { --color-0: #3d94e0; --color-4: #9ad8f7; --ramp-start: #5570f0; --ramp-middle: #e2689a; --ramp-end: #fbc84a }
}
.chart { margin: 0; min-width: 0 }
.chart figcaption { display: flex; flex-wrap: wrap; align-items: baseline; gap: 0 0.6rem }
.chart small, .chart .empty, .x-labels, .y-labels { color: var(--muted); font-size: 0.75rem }
.chart .empty { margin: 0; padding: 3rem 0; text-align: center; font-size: 0.875rem }
.plot { display: grid; grid-template: var(--plot-height, 12rem) 2.4rem / auto minmax(0, 1fr); column-gap: 0.5rem;
  margin: 1.1rem 0.75rem 0 0; font-variant-numeric: tabular-nums }
.plot svg { width: 100%; height: 100% }
.plot svg, .sparkline { overflow: visible; fill: none; stroke-width: 1.5; stroke-linecap: round; stroke-linejoin: round }
.plot path, .sparkline path { vector-effect: non-scaling-stroke }
.plot g { stroke: currentColor }
.plot .prominent { stroke-width: 2 }
.plot .grid { stroke: var(--rule); stroke-width: 1 }
.plot .band { fill: currentColor; stroke-width: 1; opacity: 0.2 }
.plot .dots { stroke-width: 6 }
.y-labels { display: grid; grid-template-rows: 100%; justify-items: end; align-items: start; line-height: 0 }
.y-labels span { grid-area: 1 / 1; position: relative; white-space: nowrap }
.x-labels { grid-column: 2; position: relative; display: flex; justify-content: center; align-items: end }
.x-labels span { position: absolute; top: 0.3rem; transform: translateX(-50%) }
.legend { display: grid; grid-template-columns: repeat(auto-fill, minmax(8rem, 1fr)); gap: 0.15rem 0.75rem;
  margin: 0.4rem 0 0; padding: 0; list-style: none; font-size: 0.8125rem; font-variant-numeric: tabular-nums }
.legend li { white-space: nowrap; cursor: default }
.legend b { font-weight: 600 }
.swatch { display: inline-block; width: 0.7em; height: 0.7em; margin-right: 0.45em; border-radius: 0.2em }
.sparkline { width: 5rem; height: 1.1rem; margin-left: 0.6rem; vertical-align: middle; stroke: var(--color-0) }
.share-bar { display: flex; gap: 2px; height: 1.1rem; border-radius: 0.3rem; overflow: hidden }
.swatch, .share-bar { print-color-adjust: exact; forced-color-adjust: none }
${singleOut.join("\n")}`;
}

function drawLine(line: Line, index: number, x: Axis, y: Axis): Markup {
  const points = line.series.points();
  const runs = splitAtGaps(points);
  const position = (point: Point): string => positionOf(x.place(point.x), y.place(point.y));
  // A run of one point has no length, so only a dot can show it.
  const dotted = runs.filter((run) => points.length <= MAX_DOTS || run.length === 1).flat();
  const dots = dotted.map((point) => `M${position(point)}h0.01`).join("");
  const outlines = runs.map((run) => [
    ...run.map((point) => ({ ...point, y: point.high })),
    ...run.map((point) => ({ ...point, y: point.low })).reverse(),
  ]);
  return html`<g class="line-${index}${line.prominent && " prominent"}" style="color:${line.color}">
${hasBand(line) && html`<path class="band" d="${pathThrough(outlines, position)}"/>`}
<path d="${pathThrough(runs, position)}"/>${dots && html`<path class="dots" d="${dots}"/>`}</g>`;
}

function hasBand({ prominent, series }: Line): boolean {
  return prominent === true && series.samplesPerPoint > 1;
}

function drawnValues(line: Line): number[] {
  return line.series.points().flatMap(({ y, low, high }) => (hasBand(line) ? [low, high] : [y]));
}

function extentOf(values: readonly number[]): { low: number; high: number } | undefined {
  const sorted = Float64Array.from(values.filter(Number.isFinite)).sort();
  return sorted.length > 0 ? { low: sorted[0] as number, high: sorted.at(-1) as number } : undefined;
}

function splitAtGaps(points: readonly Point[]): Point[][] {
  const runs: Point[][] = [[]];
  for (const point of points) {
    if (Number.isFinite(point.y)) runs.at(-1)?.push(point);
    else runs.push([]);
  }
  return runs.filter((run) => run.length > 0);
}

function pathThrough(runs: readonly Point[][], position: (point: Point) => string): string {
  return runs.map((run) => `M${run.map(position).join(" ")}`).join("");
}

/** Takes shares of the width and the height, from the bottom left corner. */
function positionOf(across: number, up: number): string {
  return `${coordinate(across)},${coordinate(1 - up)}`;
}

function coordinate(share: number): number {
  return Math.round(10 * SIZE * share) / 10;
}

function percent(share: number): string {
  return `${(100 * share).toFixed(2)}%`;
}
