// The target that owns precompiled.hpp needs a source file.
