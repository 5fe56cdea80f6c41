// c = a b, for row-major matrices of doubles. A work group takes a square of c, and walks the depth a square
// at a time, so that each operand is read from global memory once for SIDE sums.
#pragma OPENCL EXTENSION cl_khr_fp64 : enable

kernel void gemm(global const double* a, global const double* b, global double* c, int rows, int columns,
                 int depth) {
    local double of_a[SIDE][SIDE];
    local double of_b[SIDE][SIDE];
    const int x = get_local_id(0), y = get_local_id(1);
    const int column = get_global_id(0), row = get_global_id(1);
    double sum = 0;
    for (int first = 0; first < depth; first += SIDE) {
        of_a[y][x] = row < rows && first + x < depth ? a[(long)row * depth + first + x] : 0;
        of_b[y][x] = column < columns && first + y < depth ? b[(long)(first + y) * columns + column] : 0;
        barrier(CLK_LOCAL_MEM_FENCE);
        for (int k = 0; k < SIDE; ++k) {
            sum += of_a[y][k] * of_b[k][x];
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    if (row < rows && column < columns) {
        c[(long)row * columns + column] = sum;
    }
}
