#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <system_error>

#include "acclimate/error.h"
#include "acclimate/model_file.h"

namespace acclimate {
namespace {

constexpr uint64_t kMaxFileBytes = uint64_t{4} << 30;

/// Makes a system call, again if a signal interrupts it, and throws if it fails.
template <class Call>
auto checked(const char* doing, const Call& call) {
  for (;;) {
    if (const auto result = call(); result >= 0) return result;
    const int cause = errno;
    if (cause != EINTR) throw Error(doing + (": " + std::generic_category().message(cause)));
  }
}

struct File {
  File(const std::string& path, int flags)
      : number(checked("cannot open it",
                       [&] { return open(path.c_str(), flags | O_CLOEXEC | O_NONBLOCK, 0666); })) {}
  File(const File&) = delete;
  ~File() { close(number); }

  struct stat status() const {
    struct stat found;
    checked("cannot examine it", [&] { return fstat(number, &found); });
    return found;
  }

  int number;
};

std::string contents(const std::string& path) {
  const File file(path, O_RDONLY);
  const struct stat status = file.status();
  require(S_ISREG(status.st_mode), "not a plain file");
  std::string bytes;
  require(
      static_cast<uint64_t>(status.st_size) <= std::min<uint64_t>(kMaxFileBytes, bytes.max_size()),
      "over 4 GiB, the limit for a forest model");
  bytes.resize(static_cast<size_t>(status.st_size));
  for (size_t done = 0; done < bytes.size();) {
    const ssize_t count = checked(
        "cannot read it", [&] { return read(file.number, &bytes[done], bytes.size() - done); });
    done += static_cast<size_t>(count);
    if (count == 0) bytes.resize(done);
  }
  return bytes;
}

/// Waits for other writers. False if one of them has renamed or removed the file meanwhile.
bool claim(const File& file, const std::string& path) {
  checked("cannot lock it", [&] { return flock(file.number, LOCK_EX); });
  const struct stat held = file.status();
  struct stat named;
  return lstat(path.c_str(), &named) == 0 && named.st_dev == held.st_dev &&
         named.st_ino == held.st_ino;
}

void fill(const File& file, std::string_view bytes) {
  checked("cannot write it", [&] { return ftruncate(file.number, 0); });
  while (!bytes.empty()) {
    bytes.remove_prefix(static_cast<size_t>(checked(
        "cannot write it", [&] { return write(file.number, bytes.data(), bytes.size()); })));
  }
  checked("cannot write it", [&] { return fsync(file.number); });
}

// The temporary name is always the same, so that power losses do not fill a small disk.
void replace(const std::string& path, std::string_view bytes) {
  struct stat old;
  const bool exists = stat(path.c_str(), &old) == 0;
  require(!exists || S_ISREG(old.st_mode), "not a plain file");
  const std::string partial = path + ".partial";
  const File folder(path.substr(0, path.rfind('/') + 1) + ".", O_RDONLY | O_DIRECTORY);
  for (;;) {
    const File file(partial, O_WRONLY | O_CREAT | O_NOFOLLOW);
    if (!claim(file, partial)) continue;
    try {
      // A private model stays private. FAT has no modes, so failing here is no error.
      if (exists) fchmod(file.number, (old.st_mode & 0777) | S_IWUSR);
      fill(file, bytes);
      checked("cannot replace it", [&] { return std::rename(partial.c_str(), path.c_str()); });
    } catch (...) {
      unlink(partial.c_str());
      throw;
    }
    // Either name is whole by now. This only hastens the new one, and not every disk offers it.
    fsync(folder.number);
    return;
  }
}

}  // namespace

Detector load_detector(const std::string& path) try {
  return decode_detector(contents(path));
} catch (const Error& error) {
  throw Error(path + ": " + error.what());
}

void save(const Detector& detector, const std::string& path) try {
  replace(path, encode(detector));
} catch (const Error& error) {
  throw Error(path + ": " + error.what());
}

}  // namespace acclimate
