// Attention, in three steps over a block of rows. A row is one query of one head; `bands` gives each row
// the first key that it sees, and the one after the last.

typedef struct {
    Layout q, k, v, mask;  // The mask's strides repeat it over [batch, head, query, key].
    long has_mask, first_row;
} Attention;

typedef struct {
    long batch, head, query, first_key, end_key;
    global real* scores;
} Row;

Row row_at(long in_block, global const Attention* op, global const long2* bands, global real* scores) {
    const long number = op->first_row + in_block;
    const long heads = op->q.dims[1];
    const long queries = op->q.dims[2];
    const Row row = {number / queries / heads, number / queries % heads, number % queries,
                     bands[number].x,          bands[number].y,          scores + in_block * op->k.dims[2]};
    return row;
}

// Several heads of q may share one of k or v.
long head_at(Row row, global const Attention* op, global const Layout* layout) {
    return row.batch * layout->strides[0] + row.head / (op->q.dims[1] / layout->dims[1]) * layout->strides[1];
}

#define BLOCK global const Attention *op, global const long2 *bands, global real *scores

// An item is a row and a key.
kernel void score(ITEMS, BLOCK, Operand q, Operand k, Operand mask, Operand scale) {
    if (IS_SURPLUS) return;
    const Row row = row_at(ITEM / op->k.dims[2], op, bands, scores);
    const long key = ITEM % op->k.dims[2];
    if (key < row.first_key || key >= row.end_key) return;
    q += head_at(row, op, &op->q) + row.query * op->q.strides[2];
    k += head_at(row, op, &op->k) + key * op->k.strides[2];
    real2 total = 0.0;
    for (long feature = 0; feature < op->q.dims[3]; ++feature) {
        total = add_product(total, q[feature * op->q.strides[3]].x, k[feature * op->k.strides[3]].x);
    }
    const long4 at = (long4)(row.batch, row.head, row.query, key) * vload4(0, op->mask.strides);
    row.scores[key] = scale->x * total.x + (op->has_mask ? mask[at.x + at.y + at.z + at.w].x : 0.0);
}

// An item is a row, whose scores become exp(score - shift). Its result is their sum in two parts, the sum
// of their squares, and the shift.
kernel void exponentiate(ITEMS, BLOCK) {
    if (IS_SURPLUS) return;
    const Row row = row_at(ITEM, op, bands, scores);
    real shift = -INFINITY;
    for (long key = row.first_key; key < row.end_key; ++key) {
        shift = fmax(shift, row.scores[key]);
    }
    real2 total = 0.0;
    real2 squares = 0.0;
    for (long key = row.first_key; key < row.end_key; ++key) {
        const real weight = row.scores[key] = exp(row.scores[key] - (shift == -INFINITY ? 0.0 : shift));
        total = add_product(total, weight, 1.0);
        squares = add_product(squares, weight, weight);
    }
    RESULT = (real4)(total, squares.x, shift);
}

// An item is a row and a feature of v. Its result is the weighted sum, in two parts.
kernel void weigh(ITEMS, BLOCK, Operand v) {
    if (IS_SURPLUS) return;
    const Row row = row_at(ITEM / op->v.dims[3], op, bands, scores);
    v += head_at(row, op, &op->v) + ITEM % op->v.dims[3] * op->v.strides[3];
    real2 total = 0.0;
    for (long key = row.first_key; key < row.end_key; ++key) {
        total = add_product(total, row.scores[key], v[key * op->v.strides[2]].x);
    }
    RESULT = (real4)(total, 0.0, 0.0);
}
