// The packed matrices' part of the binding. src/native/addon.ts lists the same functions.
#include "../binding.h"

namespace offramp {
namespace {

PackedMatrix readMatrixShape(Call& call) {
  PackedMatrix matrix = {};
  matrix.type = static_cast<WeightType>(call.integer("type", 0, static_cast<int>(WeightType::kCount) - 1));
  matrix.outputs = call.size("outputs");
  matrix.inputs = call.size("inputs");
  matrix.gated = call.flag("gated");
  Call::check(!matrix.gated || matrix.outputs % 2 == 0, "outputs", "even in a gated matrix");
  return matrix;
}

PackedMatrix readMatrix(Call& call, const Engine& engine) {
  PackedMatrix matrix = readMatrixShape(call);
  matrix.words = call.floats("words", {engine.matrices.packedWords(matrix)});
  matrix.inputScales = call.optionalFloats("inputScales", {matrix.inputs});
  return matrix;
}

napi_value packedWords(Call& call) {
  const Engine& engine = call.engine();
  return toNumber(call, engine.matrices.packedWords(readMatrixShape(call)));
}

void packRows(Call& call, Engine& engine) {
  const PackedMatrix matrix = readMatrix(call, engine);
  const int64_t firstRow = call.integer("firstRow", 0, matrix.outputs - 1);
  const int64_t rows = call.integer("rows", 1, matrix.outputs - firstRow);
  engine.matrices.packRows(engine.workspace, matrix, firstRow, rows, call.floats("values", {rows, matrix.inputs}));
}

void lookUp(Call& call, Engine& engine) {
  const PackedMatrix matrix = readMatrix(call, engine);
  Call::check(!matrix.gated, "gated", "false for a table");
  const int64_t rows = call.size("rows");
  const int32_t* ids = call.indices(engine, "ids", rows, 0, matrix.outputs);
  engine.matrices.lookUp(engine.workspace, matrix, ids, rows, call.floats("output", {rows, matrix.inputs}));
}

void project(Call& call, Engine& engine) {
  ProjectArgs args;
  const PackedMatrix& matrix = args.matrix = readMatrix(call, engine);
  args.gain = call.optionalFloats("gain", {matrix.inputs});
  args.normBias = call.optionalFloats("normBias", {matrix.inputs});
  args.centred = call.flag("centred");
  args.epsilon = call.number("epsilon");
  args.bias = call.optionalFloats("bias", {matrix.outputs});
  args.activation =
      static_cast<ActivationKind>(call.integer("activation", 0, static_cast<int>(ActivationKind::kCount)));
  args.accumulate = call.flag("accumulate");
  args.rows = call.size("rows");
  args.input = call.floats("input", {args.rows, matrix.inputs});
  args.output = call.floats("output", {args.rows, matrix.gated ? matrix.outputs / 2 : matrix.outputs});
  args.followingWords = call.integer("followingWords", 0, INT32_MAX);
  engine.matrices.project(engine.workspace, args);
}

}  // namespace

bool defineMatrices(napi_env env, napi_value exports) {
  return defineFunctions(env, exports,
                         {{"packedWords", guarded<packedWords>},
                          {"packRows", guarded<onEngine<packRows>>},
                          {"lookUp", guarded<onEngine<lookUp>>},
                          {"project", guarded<onEngine<project>>}});
}

}  // namespace offramp
