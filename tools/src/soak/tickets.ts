// A shop's messages, each with the record that it is filed under. No model can know the shop's references.

export interface Ticket {
  readonly message: string;
  readonly record: { readonly desk: string; readonly ref: string; readonly urgent: boolean };
}

/** By desk. The last two of each are never trained on. */
const PHRASINGS: Readonly<Record<string, readonly string[]>> = {
  billing: [
    "I was charged twice for order #.",
    "Please refund order #.",
    "The invoice for order # is wrong.",
    "Order #: you billed me too much.",
    'My card says "declined" for order #.',
    "I paid, but order # shows as unpaid.",
    "You overcharged me on order #.",
    "I'm still owed a refund for order #.",
  ],
  shipping: [
    "Where is order #?",
    "Order # has not arrived.",
    "The courier lost order #.",
    'Order # says "delivered", but it is not here.',
    "When will order # ship?",
    "Order # went to the wrong address.",
    "The delivery of order # is late.",
    "My parcel, order #, never came.",
  ],
  repairs: [
    "The lamp in order # is broken.",
    "Order #: the kettle won't turn on.",
    "The screen from order # is cracked.",
    "My toaster, order #, is faulty.",
    'The radio in order # only shows "error".',
    "The fan from order # stopped working.",
    "The clock in order # doesn't work.",
    "Order #: the mug is damaged.",
  ],
};
const HELD_OUT = 2;
const ENDINGS = {
  urgent: [" It's urgent!", " Please hurry.", "\nASAP, please."],
  calm: ["", " No rush.", "", "\nThanks."],
};
const DESKS: readonly string[] = Object.keys(PHRASINGS);

export const RECORD_SCHEMA = {
  type: "object",
  properties: { desk: { enum: DESKS }, ref: { type: "string" }, urgent: { type: "boolean" } },
  required: ["desk", "ref", "urgent"],
  additionalProperties: false,
};

/** The two parts share no phrasing and no order number. */
export function tickets(part: "taught" | "held out", count: number): Ticket[] {
  const pick = (choices: readonly string[], at: number): string => choices[at % choices.length] as string;
  return Array.from({ length: count }, (_, at) => {
    const [desk, urgent] = [pick(DESKS, at), at % 5 < 2];
    const all = PHRASINGS[desk] as readonly string[];
    const phrasing = pick(
      part === "taught" ? all.slice(0, -HELD_OUT) : all.slice(-HELD_OUT),
      Math.floor(at / DESKS.length),
    );
    const order = 100 + 2 * ((at * 137) % 449) + Number(part === "taught");
    const ending = pick(urgent ? ENDINGS.urgent : ENDINGS.calm, Math.floor(at / 5));
    return { message: phrasing.replace("#", String(order)) + ending, record: { desk, ref: `W${order}`, urgent } };
  });
}

/** As Excel saves "CSV UTF-8": a byte order mark, CRLF, and quotes around commas, quotes and line breaks. */
export function asCsv(rows: readonly Ticket[]): string {
  // A schema has replies written with these spaces, so the model is taught them.
  const spaced = (record: Ticket["record"]): string => JSON.stringify(record).replace(/[:,]/g, "$& ");
  const cell = (text: string): string => (/[,"\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text);
  const lines = rows.map(({ message, record }, at) => `${at + 1},${cell(message)},${cell(spaced(record))}\r\n`);
  return `\ufeffId,Message,Record\r\n${lines.join("")}`;
}
