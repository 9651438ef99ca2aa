// Runs the tests whose names contain the argument, or all of them.

#include <cstdio>
#include <cstring>
#include <map>

#include "testing.h"

static std::map<std::string, void (*)()>& tests() {
  static std::map<std::string, void (*)()> all;
  return all;
}

bool register_test(const char* name, void (*run)()) { return tests().emplace(name, run).second; }

int main(int count, char** arguments) {
  int passed = 0, failed = 0;
  for (const auto& [name, run] : tests()) {
    if (count > 1 && name.find(arguments[1]) == std::string::npos) continue;
    std::printf("%s: ", name.c_str());
    std::fflush(stdout);
    try {
      run();
      std::puts("ok");
      ++passed;
    } catch (const std::exception& error) {
      std::printf("FAILED: %s\n", error.what());
      ++failed;
    }
  }
  return failed > 0 || passed == 0;
}
