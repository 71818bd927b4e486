import { createHash } from "node:crypto";

const SENTENCES: readonly string[] = [
  "",
  "The cat's on the mat, and THEY'LL say it isn't 1,234,567.89 (or 1000000000).",
  "def f(x):\r\n\tif x >= 10:\n        return [x ** 2]  # ------------- the end.......\n",
  "Übermäßig große Straßen, İstanbul'da ılık, ΟΔΥΣΣΕΥΣ, Ёжик в тумане.",
  "早期終了は言語モデルを速くします。ｶﾞｲﾄﾞ ＡＢＣ１２３ 提前退出可以节省计算，조기 종료는 빠르다",
  "हिन्दी में क़िताब, ภาษาไทยน้ำ, தமிழ், مَرْحَبًا ﷺ ؀١٢, שָׁלוֹם, می\u200cخواهم, Tiếng Việt",
  "🙂👍🏽 👨‍👩‍👧 🇫🇷 ™️ 1️⃣ ½ ﬁ ㍿ 𝐁𝐨𝐥𝐝 x² …",
  "Paris is the [MASK] of <mask> France.[SEP] [CLS] <extra_id_0> a</s>b <unk> [UNK] <0x41> <|endoftext|> [gMASK]",
  `${"long".repeat(40)} ${"!".repeat(77)} ${"0".repeat(23)}${" ".repeat(70)}end`,
];
const FRAGMENTS: readonly string[] = [
  ...SENTENCES.slice(1, -1).flatMap((sentence) => [...sentence.split(" "), ...new Set(sentence)]),
  ..."    \n\r\t\0\u0001\u007f\u0085\u00a0\u00ad\u2028\u3000\u200b\u200d\ufeff\ufffd\ue000▁▁",
  ..."\u0301\u0301\u0308\u0323\u0327\u3099\uff9e\u1100\u1161\u11a8ªº´¨",
];
const MIXTURES = 3000;

/** Sentences in many scripts and Unicode forms, and fixed mixtures of their parts with the characters that cause trouble. */
export function variedTexts(): string[] {
  const mixtures = Array.from({ length: MIXTURES }, (_, index) => {
    const random = createHash("sha256").update(String(index)).digest();
    const pick = (_: unknown, at: number): string | undefined =>
      FRAGMENTS[random.readUInt16LE(2 * at) % FRAGMENTS.length];
    return Array.from({ length: 1 + (index % 16) }, pick).join("");
  });
  return [...SENTENCES, ...SENTENCES.map((sentence) => sentence.normalize("NFD")), ...mixtures];
}
