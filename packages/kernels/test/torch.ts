import { isTorchSetUp } from "../src/torch/wheel.js";

/** Why the torch backend's tests cannot run here, if they cannot. One that is set up and does not work must fail. */
export const skipTorch =
  process.env.OFFRAMP_REQUIRE_ALL || isTorchSetUp() ? undefined : 'Run "offramp setup-torch" first.';
