// What a Windows program includes before the library.
#pragma once

// MinGW's standard library defines NOMINMAX and does not survive min and max, so it comes first.
#include <bits/stdc++.h>
#undef NOMINMAX
#define NOGDI  // Its function Polygon would clash with the cone under `using namespace stiction`.
#include <windows.h>

#define small char  // Microsoft's rpcndr.h defines this, and MinGW's does not.
