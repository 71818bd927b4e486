import assert from "node:assert/strict";
import { loadClassifier, loadEmbedder, loadReranker } from "@offramp/text-generation";
import { leastCosine, MINILM, pythonVectors, speechTexts } from "../encoders.js";

const EMBEDDERS = [MINILM, "intfloat/e5-small-v2", "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"];
const RERANKER = "cross-encoder/ms-marco-MiniLM-L6-v2";
const CLASSIFIER = "distilbert/distilbert-base-uncased-finetuned-sst-2-english";
const QUERY = "What has been done about climate change?";
const ODD_TEXTS = [
  "a",
  "ok",
  "Thank you.",
  "Thank you very much.",
  "Thank you. Thank you. Thank you.",
  "Übermäßig große Straßen, 早期終了, हिन्दी 🙂",
  "def f(x):\r\n\treturn [x ** 2]  # -----",
];

/** In fp32, and then under the defaults. */
const WEIGHT_TYPES = ["fp32", undefined] as const;
const truncate = true;

const largestGap = (ours: readonly number[], theirs: readonly number[]): number =>
  Math.max(...theirs.map((value, at) => Math.abs(value - (ours[at] as number))));

/** Real embedders, a reranker and a classifier against their own libraries. The last text is too long for any of them. */
export async function checkEncoders(): Promise<void> {
  const texts = [...speechTexts(16, 1), ...speechTexts(2, 5), ...ODD_TEXTS, ...speechTexts(1, 40)];
  const [scores = [], logits = [], ...embeddings] = await pythonVectors([
    { model: RERANKER, inputs: texts.map((text) => [QUERY, text] as const), embeds: false },
    { model: CLASSIFIER, inputs: texts, embeds: false },
    ...EMBEDDERS.map((model) => ({ model, inputs: texts, embeds: true })),
  ]);
  for (const weightType of WEIGHT_TYPES) {
    for (const [at, model] of EMBEDDERS.entries()) {
      const embedder = await loadEmbedder(model, { weightType });
      const ours = await embedder.embed(texts, { truncate }).finally(embedder.dispose);
      const cosine = leastCosine(ours.embeddings, embeddings[at] ?? []);
      console.log(`${model}, ${embedder.weightType}: least cosine ${cosine.toFixed(6)}`);
      assert.ok(cosine >= (weightType ? 0.999_999 : 0.999));
    }

    const reranker = await loadReranker(RERANKER, { weightType });
    const { results } = await reranker.rerank(QUERY, texts, { truncate }).finally(reranker.dispose);
    const byIndex = results.toSorted((one, other) => one.index - other.index).map(({ score }) => score);
    const classifier = await loadClassifier(CLASSIFIER, { weightType });
    const classified = await classifier.classify(texts, { truncate }).finally(classifier.dispose);
    const gaps = [
      [`${RERANKER}, ${reranker.weightType}`, largestGap(byIndex, scores.flat())],
      [
        `${CLASSIFIER}, ${classifier.weightType}`,
        largestGap(
          classified.results.flatMap((one) => one.logits),
          logits.flat(),
        ),
      ],
    ] as const;
    for (const [label, gap] of gaps) {
      console.log(`${label}: logits within ${gap.toExponential(1)}`);
      assert.ok(gap <= (weightType ? 1e-3 : 0.25));
    }
  }
}
