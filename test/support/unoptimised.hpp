// Under the sanitizers tests are built without optimisation, and take smaller scenes.
#pragma once

namespace test {

#ifdef __OPTIMIZE__
inline constexpr bool unoptimised = false;
#else
inline constexpr bool unoptimised = true;
#endif

}  // namespace test
