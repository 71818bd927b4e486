// Turns JavaScript's values into ATen's, and back.
#pragma once

#include <ATen/ops/from_blob.h>
#include <node_api.h>

#include <cmath>
#include <string>

#include "session.h"

namespace offramp {

// One call from JavaScript. Each reader throws unless the value has the type asked for.
class Call {
 public:
  static constexpr size_t kMaxArguments = 16;

  Call(napi_env environment, napi_callback_info info) : env(environment) {
    size_t room = kMaxArguments;
    check(napi_get_cb_info(env, info, &room, arguments, nullptr, &data), "a call");
    count = room;
  }

  static void check(napi_status status, const char* expected) {
    if (status != napi_ok) throw std::invalid_argument(std::string("expected ") + expected);
  }

  Session& session() const { return *static_cast<Session*>(data); }

  bool isUndefined(napi_value value) const {
    napi_valuetype type;
    check(napi_typeof(env, value, &type), "a value");
    return type == napi_undefined;
  }

  double number(napi_value value) const {
    double result;
    check(napi_get_value_double(env, value, &result), "a number");
    return result;
  }

  static bool isInteger(double value) { return std::abs(value) <= 0x1p53 && value == std::trunc(value); }

  int64_t integer(napi_value value) const {
    const double result = number(value);
    if (!isInteger(result)) throw std::invalid_argument("expected an integer");
    return result;
  }

  bool boolean(napi_value value) const {
    bool result;
    check(napi_get_value_bool(env, value, &result), "a boolean");
    return result;
  }

  std::string text(napi_value value) const {
    size_t length;
    check(napi_get_value_string_utf8(env, value, nullptr, 0, &length), "a string");
    std::string result(length, '\0');
    check(napi_get_value_string_utf8(env, value, result.data(), length + 1, &length), "a string");
    return result;
  }

  template <typename Read>
  auto list(napi_value array, Read read) const {
    uint32_t length;
    check(napi_get_array_length(env, array, &length), "an array");
    std::vector<std::decay_t<decltype(read(array))>> items;
    items.reserve(length);
    for (uint32_t at = 0; at < length; at++) {
      napi_value item;
      check(napi_get_element(env, array, at, &item), "an array");
      items.push_back(read(item));
    }
    return items;
  }

  std::vector<int64_t> integers(napi_value array) const {
    return list(array, [&](napi_value item) { return integer(item); });
  }

  std::vector<at::Tensor> tensors(const Session& owner, napi_value array) const {
    return list(array, [&](napi_value item) { return owner.find(integer(item)); });
  }

  // A host tensor over a Float32Array's or an Int32Array's own memory. It is good until the call returns.
  at::Tensor borrow(napi_value array, at::IntArrayRef shape) const {
    napi_typedarray_type type;
    size_t length;
    void* numbers;
    check(napi_get_typedarray_info(env, array, &type, &length, &numbers, nullptr, nullptr), "a typed array");
    if (type != napi_float32_array && type != napi_int32_array) throw std::invalid_argument("expected 32-bit numbers");
    const int64_t size = c10::multiply_integers(shape);
    if (size != static_cast<int64_t>(length)) {
      throw std::invalid_argument("expected " + std::to_string(size) + " numbers, not " + std::to_string(length));
    }
    return at::from_blob(numbers, shape, type == napi_float32_array ? at::kFloat : at::kInt);
  }

  // An operator's argument, as its schema types it. There, a dtype or a memory format is an integer.
  c10::IValue argument(const Session& owner, const c10::Type& type, napi_value value) const {
    switch (type.kind()) {
      case c10::TypeKind::OptionalType:
        return argument(owner, *type.containedType(0), value);
      case c10::TypeKind::TensorType:
        return owner.find(integer(value));
      case c10::TypeKind::IntType:
      case c10::TypeKind::SymIntType:
        return integer(value);
      case c10::TypeKind::FloatType:
        return number(value);
      case c10::TypeKind::NumberType:
        return isInteger(number(value)) ? c10::IValue(integer(value)) : c10::IValue(number(value));
      case c10::TypeKind::BoolType:
        return boolean(value);
      case c10::TypeKind::StringType:
        return text(value);
      case c10::TypeKind::ListType:
        if (type.containedType(0)->kind() == c10::TypeKind::TensorType) return tensors(owner, value);
        if (type.containedType(0)->kind() == c10::TypeKind::OptionalType) {
          c10::List<std::optional<at::Tensor>> indices;
          for (const at::Tensor& tensor : tensors(owner, value)) indices.push_back(tensor);
          return indices;
        }
        if (type.containedType(0)->kind() != c10::TypeKind::BoolType) return integers(value);
        return list(value, [&](napi_value item) { return boolean(item); });
      default:
        throw std::invalid_argument("cannot pass a " + type.str());
    }
  }

  napi_value fromNumber(double value) const {
    napi_value result;
    check(napi_create_double(env, value, &result), "room for a number");
    return result;
  }

  napi_value fromText(const std::string& value) const {
    napi_value result;
    check(napi_create_string_utf8(env, value.data(), value.size(), &result), "room for a string");
    return result;
  }

  template <typename Items, typename Make>
  napi_value fromList(const Items& items, Make make) const {
    napi_value array;
    check(napi_create_array_with_length(env, items.size(), &array), "room for an array");
    for (size_t at = 0; at < items.size(); at++) check(napi_set_element(env, array, at, make(items[at])), "an array");
    return array;
  }

  napi_value fromNumbers(const std::vector<double>& numbers) const {
    return fromList(numbers, [&](double value) { return fromNumber(value); });
  }

  // An operator's result. Its tensors become temporaries.
  napi_value fromResult(Session& owner, const c10::IValue& value) const {
    if (value.isList()) return fromList(value.toListRef(), [&](const auto& item) { return fromResult(owner, item); });
    if (value.isInt()) return fromNumber(value.toInt());
    if (value.toTensor().defined()) return fromNumber(owner.push(value.toTensor()));
    napi_value undefined;
    check(napi_get_undefined(env, &undefined), "undefined");
    return undefined;
  }

  const napi_env env;
  // Those that were not given are undefined.
  napi_value arguments[kMaxArguments];
  size_t count;
  void* data;
};

// Makes `body` a Node-API callback that turns C++ exceptions into JavaScript's.
template <napi_value (*body)(Call&)>
napi_value guarded(napi_env env, napi_callback_info info) {
  try {
    Call call(env, info);
    return body(call);
  } catch (const std::invalid_argument& error) {
    napi_throw_type_error(env, nullptr, error.what());
  } catch (const c10::Error& error) {
    napi_throw_error(env, nullptr, error.what_without_backtrace());
  } catch (const std::exception& error) {
    napi_throw_error(env, nullptr, error.what());
  }
  return nullptr;
}

template <napi_value (*body)(Call&)>
void define(napi_env env, napi_value object, const char* name, void* data = nullptr) {
  napi_value function;
  Call::check(napi_create_function(env, name, NAPI_AUTO_LENGTH, guarded<body>, data, &function), "room for a function");
  Call::check(napi_set_named_property(env, object, name, function), "an object");
}

}  // namespace offramp
