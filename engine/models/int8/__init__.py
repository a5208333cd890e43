"""Running models in 8 bits, on a processor that has VNNI.

oneDNN multiplies the matrices, and kernels that Numba compiles do all that lies between two
products. Everything here has a plain counterpart in torch, which the tests hold it to.
"""
