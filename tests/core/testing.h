#pragma once

#include <stdexcept>
#include <string>

/// Returns true, so that it can initialise a constant.
bool register_test(const char* name, void (*run)());

#define TEST(name)                                                  \
  static void name();                                               \
  static const bool name##_registered = register_test(#name, name); \
  static void name()

#define CHECK(...)    \
  if (!(__VA_ARGS__)) \
  throw std::logic_error(__FILE__ ":" + std::to_string(__LINE__) + ": " #__VA_ARGS__)

/// Whether `work` throws a runtime error that says `words`.
template <class Work>
bool refuses(const char* words, const Work& work) {
  try {
    work();
  } catch (const std::runtime_error& error) {
    return std::string(error.what()).find(words) != std::string::npos;
  }
  return false;
}
