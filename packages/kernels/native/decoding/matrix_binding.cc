// The packed matrices' part of the binding. src/native/addon.ts lists the same functions.
#include "binding.h"

namespace offramp {
namespace {

MatrixType readType(Call& call) {
  return static_cast<MatrixType>(call.integer("type", 0, static_cast<int>(MatrixType::kCount) - 1));
}

PackedMatrix readMatrixShape(Call& call) {
  PackedMatrix matrix = {};
  matrix.type = readType(call);
  matrix.outputs = call.size("outputs");
  matrix.inputs = call.size("inputs");
  matrix.gated = call.flag("gated");
  Call::check(!matrix.gated || matrix.outputs % 2 == 0, "outputs", "even in a gated matrix");
  const Format& format = formatOf(matrix.type);
  Call::check(!isGguf(format) || matrix.inputs % format.span == 0, "inputs", "a multiple of the grid's span");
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
  Call::check(!isGguf(formatOf(matrix.type)), "rows", "rounded already for one of GGUF's grids");
  engine.matrices.packRows(engine.workspace, matrix, firstRow, rows, call.floats("values", {rows, matrix.inputs}));
}

RoundedRows readRounded(Call& call, const Format& format, int64_t rows, int64_t inputs) {
  const int64_t spans = (inputs + format.span - 1) / format.span, groups = format.span / format.group;
  const bool hasOffsets = format.kind == Format::kOffsets;
  RoundedRows rounded = {};
  rounded.codes = call.bytes("codes", {rows, spans, format.span});
  rounded.scales = call.floats("scales", {rows, spans});
  if (hasOffsets)
    rounded.offsets = call.floats("offsets", {rows, spans});
  else
    call.next();
  if (groups > 1) rounded.factors = call.signedBytes("factors", {rows, spans, groups});
  if (groups > 1 && hasOffsets) rounded.offsetFactors = call.signedBytes("offsetFactors", {rows, spans, groups});
  return rounded;
}

void packRounded(Call& call, Engine& engine) {
  const PackedMatrix matrix = readMatrix(call, engine);
  Call::check(formatOf(matrix.type).kind != Format::kFloats, "type", "a grid");
  const int64_t firstRow = call.integer("firstRow", 0, matrix.outputs - 1);
  const int64_t rows = call.integer("rows", 1, matrix.outputs - firstRow);
  const RoundedRows rounded = readRounded(call, formatOf(matrix.type), rows, matrix.inputs);
  Call::check(engine.matrices.packRounded(engine.workspace, matrix, firstRow, rows, rounded),
              "codes, scales and factors", "numbers that their grid holds");
}

void roundRows(Call& call, Engine& engine) {
  const MatrixType type = readType(call);
  Call::check(formatOf(type).kind == Format::kRotated, "grid", "int8, int6, int5 or int4");
  const int64_t rows = call.size("rows"), inputs = call.size("inputs");
  const float* values = call.floats("values", {rows, inputs});
  engine.matrices.roundRows(engine.workspace, type, rows, inputs, values,
                            readRounded(call, formatOf(type), rows, inputs));
}

void lookUp(Call& call, Engine& engine) {
  const PackedMatrix matrix = readMatrix(call, engine);
  Call::check(!matrix.gated, "gated", "false for a table");
  const int64_t rows = call.size("rows");
  const int32_t* ids = call.indices(engine, "ids", rows, 0, matrix.outputs);
  engine.matrices.lookUp(engine.workspace, matrix, ids, rows, call.floats("output", {rows, matrix.inputs}));
}

void project(Call& call, Engine& engine) {
  int64_t firstOutput;
  ProjectArgs args = readProduct(call, engine, firstOutput);
  args.rows = call.size("rows");
  args.input = call.floats("input", {args.rows, args.matrix.inputs});
  args.output = call.floats("output", {args.rows, args.outputStride}) + firstOutput % args.outputStride;
  args.addend = call.optionalFloats("addend", {args.rows, args.addendStride});
  if (args.addend) args.addend += firstOutput;
  engine.matrices.project(engine.workspace, args);
}

}  // namespace

ProjectArgs readProduct(Call& call, const Engine& engine, int64_t& firstOutput) {
  ProjectArgs args = {};
  const PackedMatrix& matrix = args.matrix = readMatrix(call, engine);
  args.gain = call.optionalFloats("gain", {matrix.inputs});
  args.normBias = call.optionalFloats("normBias", {matrix.inputs});
  args.centred = call.flag("centred");
  args.epsilon = call.number("epsilon");
  // The matrix may be one band of a larger one, whose bias and output these are.
  const int64_t allOutputs = args.addendStride = call.integer("allOutputs", matrix.outputs, INT32_MAX);
  firstOutput = call.integer("firstOutput", 0, allOutputs - matrix.outputs);
  args.outputStride = call.size("width");
  const int64_t column = firstOutput % args.outputStride;
  Call::check(column + (matrix.gated ? matrix.outputs / 2 : matrix.outputs) <= args.outputStride, "width",
              "enough for the band");
  args.bias = call.optionalFloats("bias", {allOutputs});
  if (args.bias) args.bias += firstOutput;
  args.activation =
      static_cast<ActivationKind>(call.integer("activation", 0, static_cast<int>(ActivationKind::kCount)));
  args.merging = static_cast<Merging>(call.integer("merging", 0, static_cast<int>(Merging::kCount) - 1));
  args.followingWords = call.integer("followingWords", 0, INT32_MAX);
  return args;
}

bool defineMatrices(napi_env env, napi_value exports) {
  return defineFunctions(env, exports,
                         {{"packedWords", guarded<packedWords>},
                          {"packRows", guarded<onEngine<packRows>>},
                          {"packRounded", guarded<onEngine<packRounded>>},
                          {"roundRows", guarded<onEngine<roundRows>>},
                          {"lookUp", guarded<onEngine<lookUp>>},
                          {"project", guarded<onEngine<project>>}});
}

}  // namespace offramp
