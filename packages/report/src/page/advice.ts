// Which decoding mode to use, in words.
import type { Assessment, ModeSpeed } from "../records/assessment.js";
import { formatRange, formatShare, formatSpeedUp, formatWhole } from "./format.js";
import { html, type Markup } from "./html.js";

const KEEP_DEFAULT = "Keep to the default mode, which changes no token";

const speedOf = ({ speedUp }: ModeSpeed): Markup => html`${formatSpeedUp(speedUp)} the speed of <code>full</code>`;

function verdictOn(exact: ModeSpeed | undefined, tokens: number): Markup {
  if (!exact || exact.pays === null)
    return html`<b>${KEEP_DEFAULT}.</b> Too little was timed to tell whether <code>speculative</code> pays:
<code>full</code> wrote ${formatWhole(tokens)} tokens. To time more, run the same command on an idle machine,
with a larger <code>calibration.measureSeconds</code>: it trains nothing.`;
  if (!exact.pays)
    return html`<b>Use <code>--mode full</code>.</b> <code>speculative</code> does not pay on this machine: it runs at ${speedOf(exact)}.`;
  const expected = exact.range && ` Expect ${formatRange(exact.range)} on requests like these.`;
  return html`<b>Use <code>--mode speculative</code>.</b> It gives the same text at ${speedOf(exact)}.${expected}`;
}

export function modeAdvice({ speed }: Assessment): Markup {
  if (!speed) return html`<p class="card advice"><b>${KEEP_DEFAULT}.</b> No mode has been timed.</p>`;
  const [exact, early] = ["speculative", "early-exit"].map((name) =>
    speed.modes.find(({ mode, isDefault }) => isDefault && mode === name),
  );
  const lossy =
    early &&
    html` <code>early-exit</code> is for studying exits, and changes ${formatShare(early.disagreement)} of the held-out tokens.`;
  return html`<p class="card advice">${verdictOn(exact, speed.tokens)}${lossy}</p>`;
}
