import type { Decoder } from "./decoder.js";
import type { Settings } from "./protocol.js";
import type { RequestOf, Workload } from "./workload.js";

/** A broken model can hit a common word by chance, but not after every one of these. */
const PROMPTS = 6;
/** Rounding to 8 bits reorders close tokens. On GPT-2, llama.cpp's first choice can be 1.4 below the true first. */
const LOGIT_MARGIN = 2;

/** Throws unless the contender, with those settings, gives the model's answers. */
export type AgreementCheck = (decoder: Decoder, settings: Settings) => Promise<void>;

/** The answers are those of transformers in fp32, and any token that it ranks nearly as high. */
export async function prepareAgreementCheck(reference: Decoder, workload: Workload): Promise<AgreementCheck> {
  const cases: { request: RequestOf<"prefill">; accepted: number[] }[] = [];
  while (cases.length < PROMPTS) {
    const request = workload.prefill();
    const { tokens } = await reference.send({ kind: "nearTop", ids: request.ids, margin: LOGIT_MARGIN });
    cases.push({ request, accepted: tokens });
  }
  return async (decoder, settings) => {
    for (const { request, accepted } of cases) {
      const { topToken } = await decoder.send(request, settings);
      if (accepted.includes(topToken)) continue;
      throw new Error(
        `${decoder.label} with ${JSON.stringify(settings)} predicts token ${topToken}, where transformers predicts ` +
          `${accepted.join(" or ")}. It is not running this model correctly, so it will not be timed.`,
      );
    }
  };
}
