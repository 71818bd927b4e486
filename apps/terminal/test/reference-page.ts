import { type Command, usageOf } from "../src/command.js";
import type { ConfigKey } from "../src/config-keys.js";
import { COMMON_FLAGS, keyAsShown } from "../src/flags.js";
import { ALIASES } from "../src/megatron/table.js";
import { describeType, formatValue } from "../src/value-type.js";

/** A Markdown page of every command's usage, examples, flags and config keys. */
export function referencePage(programName: string, commands: readonly Command[]): string {
  const commonRows = Object.entries(COMMON_FLAGS).map(([usage, description]) => [code(usage), description]);
  const blocks = [
    `# ${programName} reference`,
    "This page is generated from the commands' schemas. Every command takes these flags:",
    table(["Flag", "Description"], commonRows),
    "A dot in a key is a level of nesting in a config file. `--set` takes keys with values, and lists of text, as JSON too. " +
      "On the command line, a list is comma-separated and `none` " +
      "is the empty list, except that a flag shown with `...` takes its values as separate words.",
    "A flag or `--set` that the other settings leave with nothing to do is taken, with a note.",
    ...commands.flatMap((command) => commandBlocks(`${programName} ${command.name}`, command)),
    ...(commands.some((command) => command.takesMegatronFlags) ? aliasBlocks() : []),
  ];
  return `${blocks.join("\n\n")}\n`;
}

function commandBlocks(title: string, command: Command): string[] {
  const { argument, examples = [], flags, keys } = command;
  const blocks = [`## ${title}`, prose(command.summary), shellBlock([`${title} ${usageOf(command)}`])];
  if (examples.length > 0) blocks.push("Examples:", shellBlock(examples));

  if (command.takesMegatronFlags)
    blocks.push("It also takes [EE-LLM's and Megatron's flags](pretraining.md#coming-from-ee-llm-or-megatron).");

  const columns = ["Key", "Type", "Default", "Description"];
  const flagRows = flags.map((flag) => [code(flag.usage), ...keyCells(keyAsShown(flag))]);
  if (argument) flagRows.unshift([code(argument.name), ...keyCells(argument.key)]);
  if (flagRows.length > 0) blocks.push(table(["Flag", ...columns], flagRows));

  const keyRows = keys.filter((key) => key !== argument?.key && !flags.some((flag) => flag.key === key)).map(keyCells);
  if (keyRows.length > 0) blocks.push("Keys with no flag, for `--config` and `--set`:", table(columns, keyRows));
  return blocks;
}

function aliasBlocks(): string[] {
  const rows: Map<string, string[]> = new Map();
  for (const { usages, meaning } of ALIASES) rows.set(meaning, [...(rows.get(meaning) ?? []), ...usages]);
  const cells = [...rows].map(([meaning, usages]) => [usages.map(code).join(", "), meaning]);
  return ["## EE-LLM's and Megatron's flags", table(["Theirs", "Here"], cells)];
}

function keyCells(key: ConfigKey): string[] {
  const shown = key.defaultValue === undefined ? "" : code(formatValue(key.defaultValue));
  const type = describeType(key.type).replace(/(?<=matching )\/\S+\//g, code);
  return [code(key.name), type, key.required ? "required" : shown, prose(key.description)];
}

function code(text: string): string {
  return `\`${text}\``;
}

/** Outside code spans, a token such as <eos> would be taken for HTML and vanish. */
function prose(text: string): string {
  return text.replace(/`[^`]*`|</g, (match) => (match === "<" ? "&lt;" : match));
}

function shellBlock(lines: readonly string[]): string {
  return ["```sh", ...lines, "```"].join("\n");
}

function table(header: string[], rows: string[][]): string {
  const asCell = (text: string): string => text.replaceAll("|", "\\|").replaceAll("\n", " ");
  return [header, header.map(() => "---"), ...rows].map((row) => `| ${row.map(asCell).join(" | ")} |`).join("\n");
}
