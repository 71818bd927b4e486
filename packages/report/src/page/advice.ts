// Which decoding mode to use, in words.
import type { Assessment, ModeSpeed } from "../records/assessment.js";
import { formatRange, formatShare, formatSpeedUp, formatWhole } from "./format.js";
import { html, type Markup } from "./html.js";

const KEEP_DEFAULT = "Keep to the default mode, which changes no token";

function findingOf({ mode, pays, speedUp, range, disagreement }: ModeSpeed): Markup {
  const [name, speed] = [html`<code>${mode}</code>`, html`${formatSpeedUp(speedUp)} the speed of <code>full</code>`];
  if (pays === null) return html``;
  if (!pays) return html`${name} does not pay on this machine: it runs at ${speed}. `;
  const expected = range && `Expect ${formatRange(range)} on requests like these. `;
  if (mode === "speculative") return html`${name} gives the same text at ${speed}. ${expected}`;
  return html`${name} runs at ${speed}, but changes ${formatShare(disagreement)} of the held-out tokens. `;
}

export function modeAdvice({ speed }: Assessment): Markup {
  if (!speed) return html`<p class="card advice"><b>${KEEP_DEFAULT}.</b> No mode has been timed.</p>`;
  const modes = speed.modes.filter(({ mode, isDefault }) => isDefault && mode !== "full");
  const [exact, early] = ["speculative", "early-exit"].map((name) => modes.find(({ mode }) => mode === name));
  const choice =
    typeof exact?.pays === "boolean" ? html`Use <code>--mode ${exact.pays ? exact.mode : "full"}</code>` : KEEP_DEFAULT;
  const lossy =
    early?.pays === true &&
    early.speedUp > (exact?.speedUp ?? 1) &&
    html`, or <code>--mode early-exit</code> where speed matters more than the exact text`;
  const open = modes.filter(({ pays }) => pays === null);
  const remedy =
    open.length > 0 &&
    html`Too little was timed to tell whether ${open.map(({ mode }, at) => html`${at > 0 && " or "}<code>${mode}</code>`)} pays:
<code>full</code> wrote ${formatWhole(speed.tokens)} tokens. To time more, run the same command on an idle machine,
with a larger <code>calibration.measureSeconds</code>: it trains nothing.`;
  return html`<p class="card advice"><b>${choice}${lossy}.</b> ${modes.map(findingOf)}${remedy}</p>`;
}
