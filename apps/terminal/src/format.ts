/** Spells out control characters other than newline and tab, so that untrusted text cannot drive the terminal. */
export function printable(text: string): string {
  return text.replace(/[^\P{Cc}\n\t]/gu, (control) => `\\x${control.charCodeAt(0).toString(16).padStart(2, "0")}`);
}

export function printableLine(text: string): string {
  return printable(text).replace(/[\n\t]/g, " ");
}

const DOUBLE_WIDTH = /[\p{Script=Han}\p{Script=Hangul}\p{Emoji_Presentation}\u3000-\u30ff\uff01-\uff60]/gu;

/** Terminal columns, near enough: East Asian characters and emoji take two, and combining marks none. */
export function widthOf(text: string): number {
  return [...text.replace(/\p{Mn}/gu, "").replace(DOUBLE_WIDTH, "  ")].length;
}

export function truncate(text: string, width: number): string {
  if (widthOf(text) <= width) return text;
  let kept = "";
  for (const character of text) {
    if (widthOf(kept + character) >= width) break;
    kept += character;
  }
  return width > 0 ? `${kept}…` : "";
}

/** Aligned columns, with those that hold numbers set to the right. There is no newline after the last row. */
export function formatTable(header: readonly string[], rows: readonly (readonly string[])[]): string {
  const columns = header.map((title, column) => {
    const body = rows.map((row) => printableLine(row[column] ?? ""));
    const cells = [printableLine(title), ...body];
    const width = cells.reduce((widest, cell) => Math.max(widest, widthOf(cell)), 0);
    const numeric = body.every((cell) => /^([-+]?\d|-?$)/.test(cell));
    return cells.map((cell) => {
      const padding = " ".repeat(width - widthOf(cell));
      return numeric ? padding + cell : cell + padding;
    });
  });
  const lines = [header, ...rows].map((_, row) => columns.map((cells) => cells[row]).join("  "));
  return lines.map((line) => line.trimEnd()).join("\n");
}

/** Such as "0.4s", "42s", "3m 05s", "2h 10m" or "3d 04h". */
export function formatDuration(seconds: number): string {
  if (!Number.isFinite(seconds)) return "unknown";
  if (seconds < 9.95) return `${Number(Math.max(seconds, 0).toFixed(1))}s`;
  const whole = Math.round(seconds);
  if (whole < 60) return `${whole}s`;
  if (whole < 3600) return inTwoUnits(whole, 60, "m", "s");
  const minutes = Math.round(whole / 60);
  return minutes < 1440 ? inTwoUnits(minutes, 60, "h", "m") : inTwoUnits(Math.round(minutes / 60), 24, "d", "h");
}

function inTwoUnits(count: number, perLarge: number, large: string, small: string): string {
  return `${Math.floor(count / perLarge)}${large} ${String(count % perLarge).padStart(2, "0")}${small}`;
}
