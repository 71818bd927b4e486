import { formatTable, printableLine } from "./format.js";

interface ModeSpeed {
  readonly mode: string;
  readonly isDefault: boolean;
  readonly tokensPerSecond: number;
  readonly speedUp: number;
  readonly disagreement: number;
  readonly pays: boolean;
}

/** The parts of the trainer's `Assessment` that the terminal shows. */
interface Assessment {
  readonly weightType: string;
  readonly calibrated?: { readonly threshold: number; readonly disagreement: number } | undefined;
  readonly speed?: { readonly device: string; readonly modes: readonly ModeSpeed[] } | undefined;
}

const percent = (share: number): string => `${(100 * share).toFixed(1)}%`;

function speedLines({ device, modes: all }: NonNullable<Assessment["speed"]>, weightType: string): string[] {
  const modes = all.filter(({ isDefault }) => isDefault);
  const rows = modes.map(({ mode, tokensPerSecond, speedUp, disagreement }) => [
    mode,
    Math.round(tokensPerSecond).toLocaleString("en-US"),
    `${speedUp.toFixed(2)}x`,
    mode === "early-exit" ? `${percent(disagreement)} of tokens differ` : "exact",
  ]);
  const unpaid = modes.filter(({ mode, pays }) => mode !== "full" && !pays);
  return [
    printableLine(`Speed with ${weightType} weights, ${device}:`),
    formatTable(["mode", "tokens/s", "speed-up", "output"], rows),
    ...unpaid.map(({ mode }) => `--mode ${mode} does not pay on this machine.`),
  ];
}

/** What a run's exits buy, with a newline after each line. */
export function formatAssessment({ weightType, calibrated, speed }: Assessment): string {
  const lines = speed ? speedLines(speed, weightType) : [];
  if (calibrated) {
    const { threshold, disagreement } = calibrated;
    lines.push(`The stored threshold is ${threshold.toFixed(3)}, at which ${percent(disagreement)} of tokens differ.`);
  }
  return lines.map((line) => `${line}\n`).join("");
}
