#include "solve/problems.hpp"

#include <optional>
#include <utility>

#include "solve/solver.hpp"

namespace example {
namespace {

using stiction::Exact;
using stiction::Relaxed;
using stiction::fclib::Equations;

template <class Problem>
struct Loader {
  static std::shared_ptr<Problem> load(const File& file) {
    std::optional<Problem> fitted = Problem::of(file);
    return fitted ? std::make_shared<Problem>(std::move(*fitted)) : nullptr;
  }
};

template <class... Parts>
struct Loader<stiction::AssembledProblem<Parts...>> {
  using Problem = stiction::AssembledProblem<Parts...>;

  static std::shared_ptr<Problem> load(const File& file) {
    return std::make_shared<Problem>(stiction::fclib::to_assembled<Parts...>(file));
  }
  static double standard_error(const Equations& equations, const Eigen::VectorXd& impulses) {
    return equations.standard_error<typename Problem::Law, Parts...>(impulses);
  }
};

}  // namespace

template <class Problem>
std::shared_ptr<Problem> load(const File& file) {
  return Loader<Problem>::load(file);
}

template std::shared_ptr<types::Planar<Exact>> load(const File&);
template std::shared_ptr<types::Planar<Relaxed>> load(const File&);
template std::shared_ptr<types::Spatial<Exact>> load(const File&);
template std::shared_ptr<types::Spatial<Relaxed>> load(const File&);
template std::shared_ptr<types::Assembled<Exact>> load(const File&);
template std::shared_ptr<types::Assembled<Relaxed>> load(const File&);
template std::shared_ptr<types::EveryCone<Exact>> load(const File&);
template std::shared_ptr<types::EveryCone<Relaxed>> load(const File&);

Judge judge_of(const File& file, Law law) {
  const auto equations = std::make_shared<const Equations>(file);
  const auto error = law == Law::exact ? Loader<types::EveryCone<Exact>>::standard_error
                                       : Loader<types::EveryCone<Relaxed>>::standard_error;
  return {[=](const Eigen::VectorXd& impulses) { return error(*equations, impulses); },
          [=](const Eigen::VectorXd& impulses) { return equations->solution(impulses); }};
}

}  // namespace example
