#pragma once

#include <ATen/core/Tensor.h>
#include <ATen/core/dispatch/Dispatcher.h>

#include <atomic>
#include <cstdint>
#include <deque>
#include <stdexcept>
#include <string>
#include <vector>

namespace offramp {

// The tensors that one JavaScript thread has on one device. JavaScript names them by number, so that freeing them never
// waits for the garbage collector: a temporary by its place on a stack, and one that is kept by a negative number.
class Session {
 public:
  struct Operator {
    Session& session;
    c10::OperatorHandle handle;
  };

  explicit Session(c10::Device chosen) : device(chosen) {}

  const at::Tensor& find(int32_t handle) const {
    const auto& tensors = handle < 0 ? kept_ : temporaries_;
    const size_t place = handle < 0 ? ~handle : handle;
    if (place >= tensors.size() || !tensors[place].defined()) throw std::invalid_argument("the tensor has been freed");
    return tensors[place];
  }

  // No tensor gets a number unless it is on the device, so no op can be given a stray one.
  int32_t push(at::Tensor tensor) {
    if (tensor.device() != device) throw std::invalid_argument("a tensor was made on " + tensor.device().str());
    temporaries_.push_back(std::move(tensor));
    return temporaries_.size() - 1;
  }

  size_t depth() const { return temporaries_.size(); }

  void unwind(size_t depth) {
    if (depth < temporaries_.size()) temporaries_.resize(depth);
  }

  int32_t keep(at::Tensor tensor) {
    if (vacant_.empty()) {
      vacant_.push_back(kept_.size());
      kept_.emplace_back();
    }
    const int32_t place = vacant_.back();
    vacant_.pop_back();
    kept_[place] = std::move(tensor);
    return ~place;
  }

  void drop(int32_t handle) {
    find(handle);
    if (handle >= 0) throw std::invalid_argument("only a kept tensor can be dropped");
    kept_[~handle].reset();
    vacant_.push_back(~handle);
  }

  size_t held() const { return kept_.size() - vacant_.size() + temporaries_.size(); }

  // Says why the tensors' numbers can no longer be trusted. Any thread may, once.
  void spoil(std::string reason) {
    reason_ = std::move(reason);
    isSpoilt_ = true;
  }

  void checkSound() const {
    if (isSpoilt_) throw std::runtime_error(reason_);
  }

  const c10::Device device;
  // JavaScript's functions point at these, and a deque never moves them.
  std::deque<Operator> operators;
  int64_t calls = 0;
  int64_t uploads = 0;
  int64_t reads = 0;

 private:
  std::vector<at::Tensor> temporaries_;
  std::vector<at::Tensor> kept_;
  std::vector<int32_t> vacant_;
  std::string reason_;
  std::atomic<bool> isSpoilt_ = false;
};

}  // namespace offramp
