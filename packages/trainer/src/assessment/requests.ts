// What the modes are timed on. A language model wrote these requests, and nothing is trained on them.

import type { Tokenizer } from "@offramp/tokenizer";
import { type HeldOutSequence, promptOf } from "../feeds/held-out.js";

export interface TimedRequest {
  readonly prompt: readonly number[];
  /** The most tokens that a reply may have. */
  readonly room: number;
}

/** Chat, code, edits of a given text and JSON take turns, so that the first few are a fair sample too. */
const REQUESTS: readonly string[] = [
  "The pipes in our old house knock whenever someone turns off a tap. What causes that, and should I worry?",
  "In Python, read a file of timestamps and print the longest gap between two of them.",
  "Make this note to the neighbours more polite.\n\nYour builders have parked across our gate three mornings running. On Wednesday I missed a hospital appointment because of it. The skip has also been there since the ninth, and somebody keeps throwing plaster into our hedge. Sort it out by Friday or I will call the council.",
  "Turn this into JSON with the keys vessel, port, arrival and cargo: The Marta Lund docked in Bergen on 4 March, carrying timber, paper and frozen cod.",
  "I start as a ward clerk next week and I'm nervous about answering the phones. Any tips?",
  "My JavaScript loop prints 5 five times instead of 0 to 4. Fix it:\n\nfor (var i = 0; i < 5; i++) {\n  setTimeout(() => console.log(i), 100);\n}",
  "What are the key points here?\n\nThe allotment society met on Sunday and agreed to raise the yearly fee from 30 to 38 pounds, mostly to pay for a new water main. Plots left uncultivated for two seasons will go to the waiting list, which now has 41 names. Bonfires stay banned from May to September. Mrs Okafor stood down as treasurer after eleven years.",
  "I need three made-up museum exhibits as JSON, each with a name, a century, a room number and whether it is on loan.",
  "What's the difference between a fjord and an estuary?",
  "Could you write a C function that counts the set bits in a buffer?",
  "Fix the grammar:\n\nLast summer me and my cousin has drove from Porto to Seville in a old van that dont have no air conditioning. We stopped in many small village's, where the peoples was very kind, and we eated more olives then I ever seen before. Next year we wants to go farther.",
  'Answer in JSON only, as {"urgent": true or false, "reason": "..."}. The message is: "The freezer in the school kitchen has been at plus four since last night."',
  "Think up a bedtime story for a five-year-old about a lighthouse that is afraid of the dark.",
  "Give me a TypeScript type for a chess move, and a function that writes one in algebraic notation.",
  "Cut this to half its length.\n\nBeavers were hunted out of the valley four centuries ago, for their fur and for a secretion used in perfume. Two pairs were released above the village in 2019. They have since built fourteen dams, which hold back storm water for several hours, and the road by the chapel has not flooded since. Some farmers complain of waterlogged pasture.",
  "Describe a public swimming pool's opening hours for one week in JSON.",
];

/** The sequences with room for a timed reply. One ends where its sequence does, within the length that was trained on. */
export function heldOutRequests(sequences: readonly HeldOutSequence[]): TimedRequest[] {
  return sequences
    .map((sequence) => ({ prompt: promptOf(sequence), room: sequence.tokens.length - promptOf(sequence).length }))
    .filter(({ room }) => room >= 2)
    .slice(0, REQUESTS.length);
}

/** For a model that made up its own training text, on which it is easier to draft. A plain one also gets its `own` openings. */
export function usualRequests(
  tokenizer: Tokenizer,
  contextLength: number,
  own: readonly TimedRequest[],
): readonly TimedRequest[] {
  const encode = (content: string): number[] =>
    tokenizer.hasChatTemplate ? tokenizer.encodeChat([{ role: "user", content }]) : tokenizer.encode(`${content}\n\n`);
  const fitting = REQUESTS.map(encode)
    .filter(({ length }) => length > 0 && 4 * length <= contextLength)
    .map((prompt) => ({ prompt, room: contextLength - prompt.length }));
  if (tokenizer.hasChatTemplate && fitting.length > 0) return fitting;
  return own.flatMap((request, at) => [request, ...fitting.slice(at, at + 1)]).slice(0, REQUESTS.length);
}
