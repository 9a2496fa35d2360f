// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

// Kernels are compiled for AVX-512, AVX2 and the compiler's baseline (SSE2 or NEON).
// This must come before any Highway header.
#define HWY_DISABLED_TARGETS (~(HWY_AVX3 | HWY_AVX2 | HWY_EMU128 | HWY_SCALAR))
