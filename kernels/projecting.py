"""Project planar features by a matrix."""

import numpy as np

from fcmseg.kernels.arithmetic import minimum
from fcmseg.kernels.compiler import kernel
from fcmseg.kernels.views import View

F = np.float32
STRETCH = 512  # samples that are worked on together, within the L1 cache


@kernel
def multiply(matrix: View, planes: View, out: View) -> None:
    """`matrix @ planes`. Unlike BLAS, it gives a sample the same bits wherever that lies.

    Four planes go into two rows at a time, which spares most loads. Past the last, they repeat.
    """
    last_row, last = len(matrix) - 1, len(planes) - 1
    for first in range(0, planes.shape[1], STRETCH):
        n = minimum(STRETCH, planes.shape[1] - first)
        for row in range(0, last_row + 1, 2):
            other = minimum(row + 1, last_row)
            p, q, one, two = matrix[row], matrix[other], out[row][first:], out[other][first:]
            for k in range(n):
                one[k] = two[k] = 0
            for g in range(0, last + 1, 4):
                h, i, j = minimum(g + 1, last), minimum(g + 2, last), minimum(g + 3, last)
                a, b = planes[g][first:], planes[h][first:]
                c, d = planes[i][first:], planes[j][first:]
                p_a, p_b, p_c, p_d = p[g], p[h] * F(h > g), p[i] * F(i > h), p[j] * F(j > i)
                q_a, q_b, q_c, q_d = q[g], q[h] * F(h > g), q[i] * F(i > h), q[j] * F(j > i)
                for k in range(n):
                    one[k], two[k] = (
                        one[k] + p_a * a[k] + p_b * b[k] + p_c * c[k] + p_d * d[k],
                        two[k] + q_a * a[k] + q_b * b[k] + q_c * c[k] + q_d * d[k],
                    )
