#pragma once

// Loading a shared library adds to every start, and most commands need none of libgit2, libarchive,
// Vectorscan and libidn2. So the program is not linked to those, and finds each of their functions at its
// first call. packaging/CMakeLists.txt must name them, since no tool sees the dependency.
namespace escrow {

inline constexpr const char* kLibarchive = "libarchive.so.13";
inline constexpr const char* kLibidn2 = "libidn2.so.0";
inline constexpr const char* kVectorscan = "libhs.so.5";

// Loads the library if need be. Throws if it is not installed, or lacks the function.
void* find_in_library(const char* library, const char* function);

template <const char* const& Library>
void* find_in(const char* function) {
  return find_in_library(Library, function);
}

template <typename Find, typename Function>
struct LateFunction;

template <typename Find, typename Result, typename... Arguments>
struct LateFunction<Find, Result(Arguments...)> {
  Result operator()(Arguments... arguments) const {
    static const auto function = reinterpret_cast<Result (*)(Arguments...)>(Find()());
    return function(arguments...);
  }
};

}  // namespace escrow

// Hides the library's own declaration of `name` with one that calls `find("name")` first. A call of a
// function that is not declared so fails to link.
#define ESCROW_LATE(find, name) \
  struct name##_finder {        \
    void* operator()() const {  \
      return find(#name);       \
    }                           \
  };                            \
  inline constexpr LateFunction<name##_finder, decltype(::name)> name
