#include "support/solver.hpp"

#include <fcntl.h>
#include <malloc.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdint>
#include <cstdio>
#include <stdexcept>
#include <utility>

namespace bench {
namespace {

enum class Call : std::uint8_t { run, answer, bytes };

/// Plain records and vectors of them, over two pipes.
class Channel {
 public:
  Channel(int input, int output, std::string other)
      : input_(fdopen(input, "r")), output_(fdopen(output, "w")), other_(std::move(other)) {
    require(input_ && output_);
  }

  void send(const auto&... items) {
    (write(items), ...);
    require(std::fflush(output_.get()) == 0);
  }
  void receive(auto&... items) { (read(items), ...); }
  bool ended() { return std::ungetc(std::fgetc(input_.get()), input_.get()) == EOF; }

 private:
  struct Close {
    void operator()(std::FILE* file) const { std::fclose(file); }
  };

  void require(bool good) const {
    if (!good) throw std::runtime_error(other_ + " has stopped answering");
  }
  void write(const auto& item) { require(std::fwrite(&item, sizeof item, 1, output_.get()) == 1); }
  void read(auto& item) { require(std::fread(&item, sizeof item, 1, input_.get()) == 1); }
  template <class X>
  void write(const std::vector<X>& items) {
    write(items.size());
    for (const X& item : items) write(item);
  }
  template <class X>
  void read(std::vector<X>& items) {
    std::size_t size = 0;
    read(size);
    items.resize(size);
    for (X& item : items) read(item);
  }

  std::unique_ptr<std::FILE, Close> input_, output_;
  std::string other_;
};

class Remote final : public Solver {
 public:
  Remote(const std::string& program, const std::string& option, const Scene& scene) {
    std::signal(SIGPIPE, SIG_IGN);  // A peer that dies is an error with a name, not our end too.
    std::array<int, 2> down{};
    std::array<int, 2> up{};
    if (pipe2(down.data(), O_CLOEXEC) != 0 || pipe2(up.data(), O_CLOEXEC) != 0 ||
        (child_ = fork()) < 0) {
      throw std::runtime_error("cannot start " + program);
    }
    if (child_ == 0) {
      dup2(down[0], STDIN_FILENO);
      dup2(up[1], STDOUT_FILENO);
      execl(program.c_str(), program.c_str(), option.c_str(), nullptr);
      std::perror(program.c_str());
      _exit(1);
    }
    close(down[0]);
    close(up[1]);
    channel_ = std::make_unique<Channel>(up[0], down[1], program);
    channel_->send(scene.step, scene.friction, scene.bodies, scene.contacts);
  }
  ~Remote() override {
    channel_.reset();
    waitpid(child_, nullptr, 0);
  }

  Outcome run(const Request& request) override {
    Outcome result{};
    channel_->send(Call::run, request);
    channel_->receive(result);
    return result;
  }
  Answer answer() override {
    Answer result;
    channel_->send(Call::answer);
    channel_->receive(result.impulses, result.velocities);
    return result;
  }
  double bytes() override {
    double result = 0;
    channel_->send(Call::bytes);
    channel_->receive(result);
    return result;
  }

 private:
  pid_t child_ = -1;
  std::unique_ptr<Channel> channel_;
};

}  // namespace

double heap_in_use() {
  const auto heap = mallinfo2();
  return static_cast<double>(heap.uordblks + heap.hblkhd);
}

MakeSolver remote(const std::string& program, const std::string& option) {
  return [=](const Scene& scene) { return std::make_unique<Remote>(program, option, scene); };
}

int serve(const MakeSolver& make) try {
  Channel channel(STDIN_FILENO, dup(STDOUT_FILENO), "the benchmark");
  dup2(STDERR_FILENO, STDOUT_FILENO);  // Whatever the peer prints stays out of the pipe.
  Scene scene;
  channel.receive(scene.step, scene.friction, scene.bodies, scene.contacts);
  const auto solver = make(scene);
  while (!channel.ended()) {
    Call call{};
    channel.receive(call);
    if (call == Call::run) {
      Request request{};
      channel.receive(request);
      channel.send(solver->run(request));
    } else if (call == Call::answer) {
      const Answer answer = solver->answer();
      channel.send(answer.impulses, answer.velocities);
    } else {
      channel.send(solver->bytes());
    }
  }
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "error: %s\n", error.what());
  return 1;
}

}  // namespace bench
