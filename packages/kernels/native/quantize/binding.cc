// The calibration's part of the binding. src/native/addon.ts lists the same functions.
#include "../binding.h"

#include "gptq.h"

namespace offramp {
namespace {

Hessian readHessian(Call& call) {
  const int64_t inputs = call.size("inputs");
  return {inputs, call.floats("hessian", {paddedToSpans(inputs), paddedToSpans(inputs)})};
}

void addInputs(Call& call, Engine& engine) {
  const Hessian hessian = readHessian(call);
  const int64_t rows = call.size("rows");
  // Both sides are rounded alike, so the sum is still that of some inputs' products, and stays positive.
  addToHessian(engine.int16.matmul, engine.workspace, hessian, rows, call.floats("values", {rows, hessian.inputs}));
}

void factor(Call& call, Engine& engine) {
  const Hessian hessian = readHessian(call);
  const float* scales = call.floats("inputScales", {hessian.inputs});
  factorHessian(engine.kernels.fp32.matmul, engine.workspace, hessian, scales, call.number("damping"));
}

void roundByFactor(Call& call, Engine& engine) {
  GptqArgs args;
  args.factor = readHessian(call);
  const int64_t inputs = args.factor.inputs;
  args.inputScales = call.floats("inputScales", {inputs});
  args.levelCount = call.integer("levelCount", 2, 256);
  args.levels = call.floats("levels", {args.levelCount});
  args.firstCode = call.integer("firstCode", 0, 256 - args.levelCount);
  args.trials = call.integer("trials", 1, 64);
  args.rows = call.size("rows");
  args.weights = call.floats("weights", {args.rows, inputs});
  args.codes = call.bytes("codes", {args.rows, paddedToSpans(inputs)});
  args.scales = call.floats("scales", {args.rows, paddedToSpans(inputs) / kRotatedSpan});
  roundWithFeedback(engine.kernels.fp32.matmul, engine.workspace, args);
}

}  // namespace

bool defineGptq(napi_env env, napi_value exports) {
  return defineFunctions(env, exports,
                         {{"addToHessian", guarded<onEngine<addInputs>>},
                          {"factorHessian", guarded<onEngine<factor>>},
                          {"roundWithFeedback", guarded<onEngine<roundByFactor>>}});
}

}  // namespace offramp
