import type { Activity, RankTimeline, Timeline } from "../records/timeline.js";
import { colorOf, swatch } from "./charts.js";
import { formatBytes, formatDuration, formatShare, formatWhole } from "./format.js";
import { html, type Markup } from "./html.js";
import { table } from "./sections.js";

const KINDS: Readonly<Record<Activity["kind"], { label: string; color: string }>> = {
  forward: { label: "Forward", color: colorOf(0, 3) },
  backward: { label: "Heads and backward", color: colorOf(1, 3) },
  optimizer: { label: "Reduction and update", color: colorOf(2, 3) },
};
/** A narrower box has no room for its number. */
const LABELLED_SHARE = 0.014;

export const TIMELINE_STYLES: string = `
.timeline table { min-width: 44rem }
.timeline td:nth-child(2) { width: 100% }
.timeline .track { position: relative; height: 1.5rem; background: var(--page) }
.timeline .track span { position: absolute; top: 0; bottom: 0; overflow: hidden; box-shadow: inset -1px 0 var(--card);
  color: #000; font-size: 0.6875rem; line-height: 1.5rem; text-align: center }
.timeline-key span { margin-right: 1rem; white-space: nowrap }`;

function track({ activities }: RankTimeline, seconds: number): Markup {
  const percent = (time: number): string => `${((100 * time) / seconds).toFixed(3)}%`;
  const boxes = activities.map(({ kind, microBatch, start, end }) => {
    const { label, color } = KINDS[kind];
    const number = microBatch === undefined ? "" : String(microBatch + 1);
    const title = `${label}${number && ` of micro-batch ${number}`}: ${formatDuration(end - start)}`;
    return html`<span style="left: ${percent(start)}; width: ${percent(end - start)}; background: ${color}" title="${title}">${(end - start) / seconds > LABELLED_SHARE && number}</span>`;
  });
  return html`<div class="track">${boxes}</div>`;
}

export function timelineSection({ step, ranks }: Timeline): Markup {
  const seconds = ranks.reduce((most, { activities }) => Math.max(most, activities.at(-1)?.end ?? 0), Number.EPSILON);
  const axes = (["pipeline", "data", "tensor"] as const).filter((axis) => ranks.some(({ place }) => place[axis] > 0));
  const rows = ranks.map((own, rank) => {
    const place = axes.map((axis) => `${axis === "pipeline" ? "stage" : axis} ${own.place[axis]}`).join(", ");
    const waiting = formatShare(Math.min(1, own.waitSeconds / seconds));
    return [html`${rank} <small>${place}</small>`, track(own, seconds), waiting, formatBytes(own.bytesSent)];
  });
  const key = Object.values(KINDS).map(({ label, color }) => html`<span>${swatch(color)}${label}</span>`);
  return html`<section class="card timeline"><h2>Each rank in step ${formatWhole(step)}</h2>
<p class="timeline-key">${key}</p>
${table(["Rank", `${formatDuration(seconds)} in all`, "Waiting", "Sent"], rows)}
<small>Numbers are micro-batches, and gaps are waits for another stage. Waiting also counts the collectives inside a box.</small></section>`;
}
