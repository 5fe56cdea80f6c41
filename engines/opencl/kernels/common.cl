// Starts every program. `real` is double if the host defines WIDE, and otherwise float.
#pragma OPENCL FP_CONTRACT OFF

#ifdef WIDE
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
typedef double real;
typedef double2 real2;
typedef double4 real4;
#define TOO_SMALL_TO_SQUARE 1e-150
#else
typedef float real;
typedef float2 real2;
typedef float4 real4;
#define TOO_SMALL_TO_SQUARE 1e-15
#endif

// An element of an operand: x is its value, and y how far from that a correct kernel's may be.
typedef global const real2* Operand;

// Every kernel starts with these parameters, and works on one of `count` items from `first` on.
#define ITEMS long first, long count, global real4 *results
#define IS_SURPLUS ((long)get_global_id(0) >= count)
#define ITEM (first + (long)get_global_id(0))
#define RESULT results[get_global_id(0)]

typedef struct {
    long dims[16];
    long strides[16];
} Layout;

// Under strides with no gaps or overlaps.
long index_along(int axis, long offset, global const Layout* layout) {
    return offset / layout->strides[axis] % layout->dims[axis];
}

// A rounded result, and what the rounding lost.
real2 exact_sum(real a, real b) {
    const real sum = a + b;
    const real b_part = sum - a;
    return (real2)(sum, isfinite(sum) ? (a - (sum - b_part)) + (b - b_part) : 0.0);
}

real2 exact_product(real a, real b) {
    const real product = a * b;
    return (real2)(product, isfinite(product) ? fma(a, b, -product) : 0.0);
}

// A total is the sum of its two parts. In float, the second carries what the first cannot hold.
real2 add_product(real2 total, real a, real b) {
#ifdef WIDE
    return (real2)(total.x + a * b, 0.0);
#else
    const real2 product = exact_product(a, b);
    const real2 sum = exact_sum(total.x, product.x);
    return exact_sum(sum.x, sum.y + (total.y + product.y));
#endif
}
