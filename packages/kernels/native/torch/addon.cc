// The torch backend's bridge to ATen. It calls any operator by name, through the dispatcher, so the ops themselves are
// written in TypeScript. src/torch/addon.ts says what each function does.
#include <ATen/Context.h>
#include <ATen/DeviceAccelerator.h>
#include <ATen/Parallel.h>
#include <ATen/ops/empty.h>
#include <c10/core/AutogradState.h>
#include <torch/csrc/autograd/autograd.h>

#include <functional>
#include <list>

#include "collectives.h"
#include "gpus.h"
#include "values.h"

namespace offramp {
namespace {

using Sessions = std::list<Session>;

bool isDevice(const c10::Type& type) {
  const bool isOptional = type.kind() == c10::TypeKind::OptionalType;
  return (isOptional ? type.containedType(0)->kind() : type.kind()) == c10::TypeKind::DeviceObjType;
}

napi_value callOperator(Call& call) {
  auto& [session, handle] = *static_cast<Session::Operator*>(call.data);
  const auto& parameters = handle.schema().arguments();
  c10::Stack stack;
  stack.reserve(parameters.size());
  for (const auto& parameter : parameters) {
    const napi_value value = call.arguments[stack.size()];
    if (isDevice(*parameter.type())) {
      stack.emplace_back(session.device);
    } else if (stack.size() < call.count && !call.isUndefined(value)) {
      stack.push_back(call.argument(session, *parameter.type(), value));
    } else if (parameter.default_value() || parameter.type()->kind() == c10::TypeKind::OptionalType) {
      stack.push_back(parameter.default_value().value_or(c10::IValue()));
    } else {
      throw std::invalid_argument(handle.schema().name() + " needs " + parameter.name());
    }
  }
  session.calls++;
  handle.callBoxed(stack);
  if (stack.size() == 1) return call.fromResult(session, stack[0]);
  return call.fromList(stack, [&](const c10::IValue& result) { return call.fromResult(session, result); });
}

napi_value bind(Call& call) {
  Session& session = call.session();
  const std::string name = "aten::" + call.text(call.arguments[0]);
  const auto handle =
      c10::Dispatcher::singleton().findSchemaOrThrow(name.c_str(), call.text(call.arguments[1]).c_str());
  if (handle.schema().arguments().size() > Call::kMaxArguments) throw std::invalid_argument("too many arguments");
  void* bound = &session.operators.emplace_back(session, handle);
  napi_value function;
  Call::check(napi_create_function(call.env, name.c_str(), name.size(), guarded<callOperator>, bound, &function),
              "room for a function");
  return function;
}

const at::Tensor& firstTensor(Call& call) { return call.session().find(call.integer(call.arguments[0])); }

napi_value depth(Call& call) { return call.fromNumber(call.session().depth()); }

napi_value unwind(Call& call) {
  call.session().unwind(call.integer(call.arguments[0]));
  return nullptr;
}

napi_value keep(Call& call) { return call.fromNumber(call.session().keep(firstTensor(call))); }

napi_value drop(Call& call) {
  call.session().drop(call.integer(call.arguments[0]));
  return nullptr;
}

napi_value shapeOf(Call& call) {
  return call.fromList(firstTensor(call).sizes(), [&](int64_t length) { return call.fromNumber(length); });
}

napi_value typeOf(Call& call) { return call.fromNumber(static_cast<int>(firstTensor(call).scalar_type())); }

napi_value upload(Call& call) {
  Session& session = call.session();
  const at::Tensor values = call.borrow(call.arguments[0], call.integers(call.arguments[1]));
  const auto type = static_cast<at::ScalarType>(call.integer(call.arguments[2]));
  // A copy from pinned memory waits in the stream, and the allocator keeps that memory until it has run.
  const bool pinned = session.device.is_cuda();
  const at::Tensor staged = at::empty(values.sizes(), at::dtype(type).pinned_memory(pinned)).copy_(values);
  session.uploads++;
  return call.fromNumber(session.push(staged.to(session.device, type, /*non_blocking=*/pinned)));
}

napi_value write(Call& call) {
  const at::Tensor& target = firstTensor(call);
  call.session().uploads++;
  target.copy_(call.borrow(call.arguments[1], target.sizes()));
  return nullptr;
}

napi_value read(Call& call) {
  const at::Tensor& source = firstTensor(call);
  call.session().reads++;
  call.borrow(call.arguments[1], source.sizes()).copy_(source);
  call.session().checkSound();
  return nullptr;
}

napi_value gradients(Call& call) {
  Session& session = call.session();
  const auto inputs = call.tensors(session, call.arguments[1]);
  const at::Tensor outputGradient = session.find(call.integer(call.arguments[2]));
  session.calls++;
  const auto results = torch::autograd::grad({firstTensor(call)}, inputs, {outputGradient}, /*retain_graph=*/true);
  return call.fromList(results, [&](const at::Tensor& result) { return call.fromResult(session, result); });
}

napi_value allowCudnnAttention(Call& call) {
  at::globalContext().setSDPUseCuDNN(call.boolean(call.arguments[0]));
  return nullptr;
}

napi_value counts(Call& call) {
  const Session& session = call.session();
  return call.fromNumbers({1.0 * session.calls, 1.0 * session.uploads, 1.0 * session.reads, 1.0 * session.held()});
}

napi_value memory(Call& call) {
  const c10::DeviceIndex index = call.session().device.index();
  const auto [free, total] = at::accelerator::getMemoryInfo(index);
  const auto statistics = at::accelerator::getDeviceStats(index);
  const auto all = static_cast<size_t>(c10::CachingAllocator::StatType::AGGREGATE);
  const auto& allocated = statistics.allocated_bytes[all];
  // The allocator hands out again what it has reserved.
  const double spare = statistics.reserved_bytes[all].current - allocated.current;
  return call.fromNumbers({1.0 * total, free + spare, 1.0 * allocated.peak});
}

napi_value open(Call& call) {
  const c10::Device device(call.text(call.arguments[0]));
  if (at::accelerator::isAccelerator(device.type())) {
    at::globalContext().lazyInitDevice(device.type());
    at::accelerator::setDeviceIndex(device.index());
  }
  // Otherwise each backward call would be handed to a thread of the device's, and waited for.
  c10::AutogradState::get_tls_state().set_multithreading_enabled(false);

  Session* session = &static_cast<Sessions*>(call.data)->emplace_back(device);
  napi_value object;
  Call::check(napi_create_object(call.env, &object), "room for an object");
  define<bind>(call.env, object, "bind", session);
  define<depth>(call.env, object, "depth", session);
  define<unwind>(call.env, object, "unwind", session);
  define<keep>(call.env, object, "keep", session);
  define<drop>(call.env, object, "drop", session);
  define<shapeOf>(call.env, object, "shapeOf", session);
  define<typeOf>(call.env, object, "typeOf", session);
  define<upload>(call.env, object, "upload", session);
  define<write>(call.env, object, "write", session);
  define<read>(call.env, object, "read", session);
  define<gradients>(call.env, object, "gradients", session);
  define<allowCudnnAttention>(call.env, object, "allowCudnnAttention");
  define<counts>(call.env, object, "counts", session);
  define<memory>(call.env, object, "memory", session);
  define<collectives::open>(call.env, object, "collectives", session);
  return object;
}

napi_value gpus(Call& call) {
  const GpuList found;
  const auto tuple = [&](std::vector<napi_value> items) { return call.fromList(items, std::identity()); };
  const auto describe = [&](const Gpu& gpu) {
    return tuple({call.fromText(gpu.name), call.fromNumber(gpu.bytes), call.fromText(gpu.uuid)});
  };
  return tuple(
      {call.fromList(found.gpus, describe), call.fromNumber(found.driverVersion), call.fromText(found.warning)});
}

napi_value emptyCache(Call& call) {
  for (const Session& session : *static_cast<Sessions*>(call.data)) {
    if (session.device.is_cuda()) at::accelerator::emptyCache();
    if (session.device.is_mps()) at::detail::getMPSHooks().emptyCache();
  }
  return nullptr;
}

napi_value setThreads(Call& call) {
  at::set_num_threads(call.integer(call.arguments[0]));
  return nullptr;
}

}  // namespace
}  // namespace offramp

NAPI_MODULE_INIT() {
  using namespace offramp;
  pinnedAddon();
  // As `import torch` does. MKL and MPI load parts of themselves later, which look for the rest among global symbols.
  dlopen("libtorch_global_deps.so", RTLD_LAZY | RTLD_GLOBAL);
  // Each JavaScript thread has its own, and frees their tensors as it ends.
  auto* sessions = new Sessions();
  napi_set_instance_data(
      env, sessions, [](napi_env, void* data, void*) { delete static_cast<Sessions*>(data); }, nullptr);
  define<offramp::open>(env, exports, "open", sessions);
  define<gpus>(env, exports, "gpus");
  define<emptyCache>(env, exports, "emptyCache", sessions);
  define<setThreads>(env, exports, "setThreads");
  return exports;
}
