// An item is one element of the result, by its offset. Its result is the value in two parts, the error that
// it inherits, and the magnitude to which a kernel's own error is relative, or ROUNDED_ONCE.
// The host declares the modes, as mode_abs and so on. The allowances are those of
// src/numerics/reference/ops/pointwise.cpp, and tests/unit/opencl fails if the two drift apart.

#define ROUNDED_ONCE -1.0
#define LOGARITHM_SLACK 8.0
#define GELU_CUBIC 0.044715
#define ROOT_TWO_OVER_PI 0.79788456080286535588
#define ROOT_HALF 0.70710678118654752440

typedef struct {
    Layout out;
    long strides[3][16];  // They repeat each operand over the result's axes.
    long rank, inputs, mode;
    float low, high, slope, alpha, beta, unused;
} Pointwise;

typedef global const Pointwise* Op;

real sigmoid(real x) {
    return 1.0 / (1.0 + exp(-x));
}

real normal_cdf(real x) {
    return erfc(-x * ROOT_HALF) / 2.0;
}

real gelu_tanh(real x) {
    return tanh(ROOT_TWO_OVER_PI * (x + GELU_CUBIC * x * x * x));
}

real gelu_tanh_inner_slope(real x) {
    return ROOT_TWO_OVER_PI * (1.0 + 3.0 * GELU_CUBIC * x * x);
}

// In backward modes, a is the gradient and b the forward input.
real value_of(Op op, real a, real b, real c) {
    const real low = op->low, high = op->high, slope = op->slope, alpha = op->alpha, beta = op->beta;
    switch (op->mode) {
    case mode_abs: return fabs(a);
    case mode_ceil: return ceil(a);
    case mode_elu_fwd: return a > 0.0 ? a : alpha * expm1(a);
    case mode_erf: return erf(a);
    case mode_exp: return exp(a);
    case mode_floor: return floor(a);
    case mode_gelu_approx_tanh_fwd: return a / 2.0 * (1.0 + gelu_tanh(a));
    case mode_gelu_fwd: return a * normal_cdf(a);
    case mode_identity: return a;
    case mode_log: return log(a);
    case mode_logical_not: return a == 0.0;
    case mode_neg: return -a;
    case mode_reciprocal: return 1.0 / a;
    case mode_relu_fwd: return a <= low ? low + (slope == 0.0 ? 0.0 : slope * (a - low)) : fmin(a, high);
    case mode_rsqrt: return rsqrt(a);
    case mode_sigmoid_fwd: return sigmoid(a);
    case mode_sin: return sin(a);
    case mode_softplus_fwd: return (fmax(beta * a, (real)0) + log1p(exp(-fabs(beta * a)))) / beta;
    case mode_sqrt: return sqrt(a);
    case mode_swish_fwd: return a * sigmoid(beta * a);
    case mode_tan: return tan(a);
    case mode_tanh_fwd: return tanh(a);

    case mode_add: return a + b;
    case mode_add_square: return a + b * b;
    case mode_cmp_eq: return a == b;
    case mode_cmp_ge: return a >= b;
    case mode_cmp_gt: return a > b;
    case mode_cmp_le: return a <= b;
    case mode_cmp_lt: return a < b;
    case mode_cmp_neq: return a != b;
    case mode_div: return a / b;
    case mode_logical_and: return a != 0.0 && b != 0.0;
    case mode_logical_or: return a != 0.0 || b != 0.0;
    case mode_max_op: return fmax(a, b);
    case mode_min_op: return fmin(a, b);
    case mode_mul: return a * b;
    case mode_sub: return a - b;
    case mode_binary_select: return c != 0.0 ? a : b;

    case mode_elu_bwd: return a * (b > 0.0 ? 1.0 : alpha * exp(b));
    case mode_gelu_approx_tanh_bwd: {
        const real t = gelu_tanh(b);
        return a * (1.0 + t + b * (1.0 - t * t) * gelu_tanh_inner_slope(b)) / 2.0;
    }
    case mode_gelu_bwd: return a * (normal_cdf(b) + b * exp(-b * b / 2.0) * ROOT_TWO_OVER_PI / 2.0);
    case mode_relu_bwd: return a * (b <= low ? slope : (real)(b <= high));
    case mode_sigmoid_bwd: return a * sigmoid(b) * sigmoid(-b);
    case mode_softplus_bwd: return a * sigmoid(beta * b);
    case mode_swish_bwd: return a * sigmoid(beta * b) * (1.0 + beta * b * sigmoid(-beta * b));
    case mode_tanh_bwd: return a * 4.0 * sigmoid(2.0 * b) * sigmoid(-2.0 * b);
    default: return NAN;
    }
}

// Trial 0 is the operand itself. Then come the ends of its bound, and zero if that lies between them.
int trial_count(real2 x) {
    return x.y == 0.0 ? 1 : 3 + (fabs(x.x) < x.y);
}

real trial(real2 x, int number) {
#ifndef WIDE
    x.y += (fabs(x.x) + x.y) * FLT_EPSILON / 2.0;  // The ends are rounded.
#endif
    return number == 0 ? x.x : number == 1 ? x.x - x.y : number == 2 ? x.x + x.y : 0.0;
}

// The value, and how far it moves in the trials. Nearly all modes are monotonic on either side of zero.
real2 try_operands(Op op, real2 a, real2 b, real2 c) {
    const int of_a = trial_count(a), of_b = trial_count(b), of_c = trial_count(c);
    real2 result = 0.0;
    for (int i = 0; i < of_a * of_b * of_c; ++i) {
        const real value =
            value_of(op, trial(a, i % of_a), trial(b, i / of_a % of_b), trial(c, i / of_a / of_b));
        if (i == 0) {
            result.x = value;
        } else {
            result.y = isnan(value) ? INFINITY : fmax(result.y, fabs(value - result.x));
        }
    }
    return result;
}

real bend(real error) {
    return fmin(error * error, error);
}

// What the trials can miss: a turning point, a pole or a coincidence.
real between_trials(Op op, real2 a, real2 b) {
    const real beta = fabs(op->beta);
    switch (op->mode) {
    case mode_gelu_approx_tanh_fwd:
    case mode_gelu_fwd: return fabs(a.x) - a.y < 1.0 ? bend(a.y) : 0.0;
    case mode_sin: return bend(a.y);
    case mode_swish_fwd: return beta * (fabs(a.x) - a.y) < 2.0 ? bend(beta * a.y) : 0.0;
    case mode_gelu_approx_tanh_bwd:
    case mode_gelu_bwd:
    case mode_swish_bwd: return (fabs(a.x) + a.y) * bend(fmax(beta, (real)1) * b.y);
    case mode_relu_bwd: return 2.0 * b.y >= (real)op->high - op->low ? fabs(a.x) + a.y : 0.0;
    case mode_tan: return fabs(cos(a.x)) <= a.y ? INFINITY : 0.0;
    case mode_cmp_eq:
    case mode_cmp_neq: return fabs(a.x - b.x) <= a.y + b.y;
    default: return 0.0;
    }
}

// `size`, a and b are the largest magnitudes of the result and the operands.
real own_magnitude(Op op, real size, real a, real b, real least_a) {
    const real low = op->low, slope = fabs(op->slope), alpha = fabs(op->alpha), beta = fabs(op->beta);
    switch (op->mode) {
    case mode_add_square: return a + b * b;
    case mode_div:
    case mode_reciprocal:
    case mode_rsqrt:
    case mode_sqrt: return size;
    case mode_relu_fwd: return slope != 0.0 && least_a <= low ? fabs(low) + slope * (a + fabs(low)) : ROUNDED_ONCE;
    case mode_exp: return size * (1.0 + a / 8.0);
    case mode_erf:
    case mode_sigmoid_fwd:
    case mode_tanh_fwd: return 1.0;
    case mode_log: return LOGARITHM_SLACK + size;
    case mode_sin: return 1.0 + a / 8.0;
    case mode_tan: return (1.0 + size * size) * (1.0 + a / 8.0);
    case mode_elu_fwd: return size + alpha;
    case mode_softplus_fwd: return size + LOGARITHM_SLACK / beta;
    case mode_gelu_approx_tanh_fwd:
    case mode_gelu_fwd:
    case mode_swish_fwd:
    case mode_sigmoid_bwd:
    case mode_softplus_bwd: return a;
    case mode_elu_bwd: return a * fmax(alpha, (real)1);
    case mode_tanh_bwd: return 2.0 * a;
    case mode_gelu_bwd: return a * (1.0 + b);
    case mode_gelu_approx_tanh_bwd: return a * (1.0 + b * gelu_tanh_inner_slope(b));
    case mode_swish_bwd: return a * (1.0 + beta * b);
    default: return ROUNDED_ONCE;
    }
}

#ifndef WIDE
// Of the modes that round once: whether this element does, and is not just picked or compared.
bool adds(Op op) {
    return op->mode == mode_add || op->mode == mode_sub;
}

bool multiplies(Op op, real b) {
    return op->mode == mode_mul || (op->mode == mode_relu_bwd && b <= op->low);
}

// What that rounding lost, and what flushing the result to zero could have.
real2 lost_in_rounding(Op op, real a, real b) {
    if (adds(op)) {
        const real addend = op->mode == mode_add ? b : -b;
        const real2 sum = exact_sum(a, addend);
        return (real2)(sum.y, sum.x == 0.0 && a != -addend ? FLT_MIN : 0.0);
    }
    const real factor = op->mode == mode_mul ? b : op->slope;
    const real2 product = exact_product(a, factor);
    return (real2)(product.y, fabs(product.x) < FLT_MIN && a != 0.0 && factor != 0.0 ? FLT_MIN : 0.0);
}
#endif

real2 operand_at(long item, Op op, int port, Operand operand) {
    long offset = 0;
    for (int axis = 0; axis < op->rank; ++axis) {
        offset += index_along(axis, item, &op->out) * op->strides[port][axis];
    }
    return operand[offset];
}

kernel void pointwise(ITEMS, Op op, Operand in_0, Operand in_1, Operand in_2) {
    if (IS_SURPLUS) return;
    const real2 a = operand_at(ITEM, op, 0, in_0);
    const real2 b = op->inputs > 1 ? operand_at(ITEM, op, 1, in_1) : (real2)(0.0);
    const real2 c = op->inputs > 2 ? operand_at(ITEM, op, 2, in_2) : (real2)(0.0);
    const real2 tried = try_operands(op, a, b, c);
    const real errors = a.y + b.y + c.y;
    real inherited = errors == 0.0 ? 0.0 : tried.y + between_trials(op, a, b);
    if (isnan(a.x) || isnan(b.x) || isnan(c.x) || !isfinite(errors)) {
        inherited = INFINITY;
    }
    const real magnitude =
        own_magnitude(op, fabs(tried.x) + inherited, fabs(a.x) + a.y, fabs(b.x) + b.y, a.x - a.y);
    real2 lost = 0.0;
#ifndef WIDE
    const bool rounds_once = adds(op) || multiplies(op, b.x);
    lost = rounds_once ? lost_in_rounding(op, a.x, b.x) : lost;
    // Rounding can hide a move altogether, and the host allows for that only if some error is inherited.
    inherited += errors != 0.0 && (rounds_once || magnitude != ROUNDED_ONCE) ? FLT_MIN : lost.y;
#endif
    RESULT = (real4)(tried.x, lost.x, inherited, magnitude);
}
