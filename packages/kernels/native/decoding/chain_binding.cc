// Products and attentions whose arguments are checked once, and that then run in one call. src/native/chain.ts makes
// them.
#include <algorithm>
#include <memory>

#include "binding.h"

namespace offramp {
namespace {

constexpr napi_type_tag kChainTag = {0x6f666672616d7002, 0x4b1e7c0d92a6f358};
constexpr int kBuffers = 3;

struct Step {
  bool attends;
  int64_t input, output;  // numbers of buffers
  ProjectArgs product;
  int64_t column;
  PagedAttentionArgs attention;
};

struct Chain {
  const Engine* engine;  // whose instruction set the matrices are packed for
  std::vector<Step> steps;
  int64_t widths[kBuffers] = {1, 1, 1};  // the most that a step takes of each buffer, for a row
  // A plan and angles that suit these suit every layer.
  int64_t blocks = INT32_MAX, window = 0, headSize = INT32_MAX;
};

Step readStep(Call& call, Chain& chain) {
  Step step = {};
  step.attends = call.flag("attends");
  step.input = call.integer("input", 0, kBuffers - 1);
  step.output = call.integer("output", 0, kBuffers - 1);
  Call::check(step.input != step.output, "output", "another buffer than the input");
  const auto takes = [&](int64_t inputs, int64_t outputs) {
    chain.widths[step.input] = std::max(chain.widths[step.input], inputs);
    chain.widths[step.output] = std::max(chain.widths[step.output], outputs);
  };
  if (!step.attends) {
    step.product = readProduct(call, *chain.engine, step.column);
    takes(step.product.matrix.inputs, step.product.outputStride);
    return step;
  }
  int64_t blocks;
  step.attention = readAttentionLayer(call, blocks);
  const auto [heads, kvHeads, headSize] = step.attention.shape;
  Call::check(heads * headSize <= INT32_MAX, "heads", "smaller");
  takes((heads + 2 * kvHeads) * headSize, heads * headSize);
  chain.blocks = std::min(chain.blocks, blocks);
  chain.window = std::max(chain.window, step.attention.window);
  chain.headSize = std::min(chain.headSize, headSize);
  return step;
}

napi_value createChain(Call& call) {
  auto chain = std::make_unique<Chain>();
  chain->engine = &call.engine();
  // The handle holds the steps, and so keeps their arrays from the garbage collector.
  const napi_value steps = Call(call).next();
  for (Call& step : call.argumentLists("steps")) chain->steps.push_back(readStep(step, *chain));
  const napi_property_descriptor held = {"steps", nullptr, nullptr, nullptr, nullptr, steps, napi_default, nullptr};
  const napi_finalize destroy = [](napi_env, void* data, void*) { delete static_cast<Chain*>(data); };
  napi_value handle = nullptr;
  if (napi_create_object(call.env, &handle) != napi_ok ||
      napi_define_properties(call.env, handle, 1, &held) != napi_ok ||
      napi_type_tag_object(call.env, handle, &kChainTag) != napi_ok ||
      napi_wrap(call.env, handle, chain.get(), destroy, nullptr, nullptr) != napi_ok) {
    throw std::runtime_error("could not create a chain");
  }
  chain.release();
  return handle;
}

void runChain(Call& call, Engine& engine) {
  const Chain& chain = *static_cast<Chain*>(call.wrapped("chain", kChainTag, "what createChain returned"));
  Call::check(chain.engine == &engine, "engine", "the chain's own");
  const int64_t first = call.integer("first", 0, chain.steps.size());
  const int64_t end = call.integer("end", first, chain.steps.size());
  const int64_t rows = readPlan(call, engine, chain.blocks, chain.window);
  const int64_t rotated = readRotated(call, {1, 1, chain.headSize});
  const float* angles = call.optionalFloats("angles", {rows, rotated});
  float* buffers[kBuffers];
  for (int at = 0; at < kBuffers; at++) buffers[at] = call.floats("buffer", {rows, chain.widths[at]});

  for (int64_t at = first; at < end; at++) {
    const Step& step = chain.steps[at];
    if (step.attends) {
      PagedAttentionArgs args = step.attention;
      args.segments = engine.segments.data();
      args.segmentCount = engine.segments.size();
      args.rotated = rotated;
      args.angles = angles;
      args.qkv = buffers[step.input];
      args.output = buffers[step.output];
      engine.decoding.attend(engine.workspace, args);
    } else {
      ProjectArgs args = step.product;
      args.rows = rows;
      args.input = buffers[step.input];
      args.output = buffers[step.output] + step.column;
      engine.matrices.project(engine.workspace, args);
    }
  }
}

}  // namespace

bool defineChains(napi_env env, napi_value exports) {
  return defineFunctions(env, exports,
                         {{"createChain", guarded<createChain>}, {"runChain", guarded<onEngine<runChain>>}});
}

}  // namespace offramp
