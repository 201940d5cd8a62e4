"""Numba compilation, its on-disk cache, and the SIMD code emitters.

This is the only package that imports Numba or llvmlite. Both are slow to load, so
import every module except `alignment` and `constants` lazily.
"""
