#include "cuda/runtime/cubins.h"

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <future>
#include <mutex>
#include <thread>
#include <unordered_map>
#include <unordered_set>

#include "cuda/runtime/disk_cache.h"
#include "cuda/runtime/hash.h"
#include "cuda/runtime/once_map.h"
#include "cuda/runtime/queue.h"

// The disk cache has an entry for each cubin, under its id, and one for each kernel, which holds
// the id of its cubin. So a kernel is found again whichever others it was compiled with.

namespace jax_ops::cuda {
namespace {

// Kernels that are compiled together read the headers once. Larger batches save little more, and
// share the work between threads less evenly.
constexpr size_t kLargestBatch = 8;

// Each compilation takes memory, and a machine may run one process for each of its GPUs.
constexpr size_t kMostThreads = 16;

// A kernel for one compiler.
struct Job {
  Job(const Kernel& kernel, const Compiler& compiler)
      : source(kernel.write_source()), key(compiler.fingerprint() + "\n" + source.text) {}

  Source source;
  std::string key;
};

// These are never destroyed, since XLA's threads may still be running as the process exits.
OnceMap<Cubin>& cubins_by_id = *new OnceMap<Cubin>;
struct Progress {
  std::mutex mutex;
  std::condition_variable changed;
  std::unordered_set<std::string> claimed;  // The keys of the jobs that some thread is working on.
  std::unordered_map<std::string, const Cubin*> finished;
}& progress = *new Progress;

// The jobs that one caller works on, so that no other repeats them. It gives them up when it ends,
// finished or not. A caller waits only while it has no claim, so two cannot wait for each other.
class Claims {
 public:
  ~Claims() {
    const std::lock_guard lock(progress.mutex);
    for (const std::string& key : keys_) progress.claimed.erase(key);
    progress.changed.notify_all();
  }

  // Returns false if the job is finished, at once or by the thread that had claimed it.
  bool wait_and_claim(const Job& job) {
    std::unique_lock lock(progress.mutex);
    progress.changed.wait(lock, [&] { return !progress.claimed.contains(job.key); });
    return claim_if_free(job);
  }

  // Returns false if the job is finished or claimed.
  bool try_to_claim(const Job& job) {
    const std::lock_guard lock(progress.mutex);
    return claim_if_free(job);
  }

 private:
  bool claim_if_free(const Job& job) {
    if (progress.finished.contains(job.key) || progress.claimed.contains(job.key)) return false;
    progress.claimed.insert(keys_.emplace_back(job.key));
    return true;
  }

  std::vector<std::string> keys_;
};

void finish(const Job& job, const Cubin& cubin) {
  const std::lock_guard lock(progress.mutex);
  progress.finished[job.key] = &cubin;
}

// Returns null if the job is not finished.
const Cubin* result_of(const Job& job) {
  const std::lock_guard lock(progress.mutex);
  const auto found = progress.finished.find(job.key);
  return found == progress.finished.end() ? nullptr : found->second;
}

const Cubin& keep(const std::string& id, std::string image) {
  return cubins_by_id.get(id, [&] { return Cubin{id, std::move(image)}; });
}

bool finish_from_disk(const Job& job) {
  const std::optional<std::string> id = read_cached(job.key);
  if (!id) return false;
  std::optional<std::string> image = read_cached("cubin " + *id);
  if (!image) return false;
  finish(job, keep(*id, std::move(*image)));
  return true;
}

void compile_batch(std::span<const Job> jobs, const Compiler& compiler) {
  std::string text;
  for (const Job& job : jobs) text += job.source.text;
  std::string image = compiler.compile(text).cubin;
  const std::string id = hash_of(image);
  const Cubin& cubin = keep(id, std::move(image));
  write_cached("cubin " + id, cubin.image);
  for (const Job& job : jobs) {
    write_cached(job.key, id);
    finish(job, cubin);
  }
}

// A batch that fails is left unfinished. Its error belongs to the call whose kernel is at fault,
// which meets it again when it compiles that kernel alone.
void compile_in_parallel(const std::vector<Job>& jobs, const Compiler& compiler) {
  const size_t cores = std::clamp<size_t>(std::thread::hardware_concurrency(), 1, kMostThreads);
  const size_t thread_count = std::min(cores, jobs.size());
  const size_t rounds = (jobs.size() - 1) / (thread_count * kLargestBatch) + 1;
  // Dealing the jobs out in turn spreads a program's run of slow kernels over the batches.
  std::vector<std::vector<Job>> batches(rounds * thread_count);
  for (size_t i = 0; i < jobs.size(); ++i) batches[i % batches.size()].push_back(jobs[i]);

  std::atomic<size_t> next = 0;
  const auto work = [&] {
    for (size_t i = next++; i < batches.size(); i = next++) {
      try {
        compile_batch(batches[i], compiler);
      } catch (const std::runtime_error&) {
      }
    }
  };
  std::vector<std::future<void>> helpers;  // Destroying one waits for its thread.
  for (size_t i = 1; i < thread_count; ++i) helpers.push_back(std::async(std::launch::async, work));
  work();
}

}  // namespace

const Cubin& find_cubin(const Kernel& kernel, Target target) {
  const Compiler compiler(target);
  const Job wanted(kernel, compiler);
  Claims claims;
  if (!claims.wait_and_claim(wanted) || finish_from_disk(wanted)) return *result_of(wanted);

  const uint64_t size_limit = cache_size_limit();  // A bad setting fails before any work is done.
  std::vector<Job> jobs = {wanted};
  for (const Kernel& other : take_program_with(kernel)) {
    Job job(other, compiler);
    if (claims.try_to_claim(job) && !finish_from_disk(job)) jobs.push_back(std::move(job));
  }
  if (jobs.size() > 1) compile_in_parallel(jobs, compiler);
  if (!result_of(wanted)) compile_batch({&wanted, 1}, compiler);
  trim_cache(size_limit);
  return *result_of(wanted);
}

}  // namespace jax_ops::cuda
